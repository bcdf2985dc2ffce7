/* Who is in a team: the caller, one member for each other seat, and one for a place with none. */
#include "runtime/team/members.h"

#include "base/error.h"

#include <stdlib.h>

void team_free(struct team *team)
{
    if (team == NULL)
        return;
    free(team->members);
    free(team->meetings);
    free(team);
}

static void *zeroed_lines(size_t size)
{
    const size_t rounded = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    void *lines = aligned_alloc(CACHE_LINE, rounded);
    return lines != NULL ? memset(lines, 0, rounded) : NULL;
}

static void enlist(struct team *team, struct place *place, struct seat *seat)
{
    struct member *member = &team->members[team->count];
    member->message.place = place;
    member->message.urgent = true;
    member->team = team;
    member->seat = seat;
    member->rank = member->public_rank = team->count++;
}

static void enlist_place(struct team *team, struct place *place, bool elastic)
{
    const unsigned first = team->count;
    const unsigned seats = atomic_load(&place->crew.seat_count);
    if (place == team->root_place) {
        team->root = first;
        enlist(team, place, NULL);
    }
    for (unsigned i = 0; i < seats && team->count - first < seats; i++) {
        struct seat *seat = atomic_load(&place->crew.seats[i]);
        if (elastic && !atomic_load(&seat->in_team))
            team->partial = true;
        else if (seat != team->root_seat || place != team->root_place)
            enlist(team, place, seat);
    }
    if (team->count == first)
        enlist(team, place, NULL);
    for (unsigned rank = first; rank < team->count; rank++) {
        team->members[rank].place_rank = rank - first;
        team->members[rank].place_size = team->count - first;
    }
}

struct team *team_create(const struct group *group, const struct worker *caller, struct span *span)
{
    const unsigned places = atomic_load(&group->place_count);
    struct team *team = zeroed_lines(sizeof *team);
    if (team == NULL)
        goto no_memory;
    team->members = zeroed_lines((atomic_load(&group->cores) + places) * sizeof *team->members);
    if (team->members == NULL)
        goto no_memory;
    team->version = atomic_load(&group->version);
    team->root_seat = caller->seat;
    team->root_place = worker_place(caller);

    /* Leaving places too: array elements stay there until the change commits. */
    for (unsigned i = 0; i < places; i++) {
        struct place *place = atomic_load(&group->places[i]);
        if (span == NULL || span_index_of(span, place) < span->place_count)
            enlist_place(team, place, atomic_load(&group->elasticity) != PLAIN);
    }
    team->public_count = team->count;
    team->span = span;
    team->partial |= span != NULL;

    for (team->paired = 1; team->paired * 2 <= team->count; team->paired *= 2)
        team->rounds++;
    team->meetings = zeroed_lines(sizeof *team->meetings * team->paired * (team->rounds + 1));
    if (team->meetings != NULL)
        return team;

no_memory:
    team_free(team);
    error_record("there is no memory for a team");
    return NULL;
}

claim_status team_number_members(struct team *team)
{
    struct span *span = team->span;
    unsigned *sizes = span->first_ranks + 1;
    for (const struct member *member = team->members; member < team->members + team->count;
         member++)
        sizes[span_index_of(span, member->message.place)] = member->place_size;
    const claim_status status = span_merge(span, 0, sizes, span->place_count * sizeof *sizes);
    for (unsigned i = 0; i < span->place_count; i++)
        span->first_ranks[i + 1] += span->first_ranks[i];
    for (struct member *member = team->members; member < team->members + team->count; member++)
        member->public_rank =
            span->first_ranks[span_index_of(span, member->message.place)] + member->place_rank;
    team->public_count = span->first_ranks[span->place_count];
    return status;
}

struct member *team_member(const struct worker *self)
{
    struct member *member = self->member;
    if (member == NULL)
        return NULL;
    /* Another activity gets onto a member's stack only inside a finish that is being ended. */
    for (const struct scope *scope = self->scope; scope != member->base; scope = scope->parent)
        if (scope->waiter != self || scope->token == NULL)
            return NULL;
    return member;
}
