/* Who is in a team: the caller, one member for each other slot, and one for a place with none. */
#include "runtime/team/members.h"

#include "base/error.h"

#include <stdlib.h>

void team_free(struct team *team)
{
    if (team == NULL)
        return;
    for (unsigned rank = 0; rank < team->count; rank++)
        mailbox_clear(&team->members[rank].mailbox);
    free(atomic_load(&team->mail.directory));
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

static void add_member(struct team *team, struct place *place, struct core_slot *slot)
{
    struct team_member *member = &team->members[team->count];
    member->message.place = place;
    member->message.urgent = true;
    member->team = team;
    member->slot = slot;
    member->rank = member->public_rank = team->count++;
}

static void add_members_at(struct team *team, struct place *place, bool elastic)
{
    const unsigned first = team->count;
    const unsigned slots = atomic_load(&place->scheduler.slot_count);
    if (place == team->root_place) {
        team->root = first;
        add_member(team, place, NULL);
    }
    for (unsigned i = 0; i < slots && team->count - first < slots; i++) {
        struct core_slot *slot = atomic_load(&place->scheduler.slots[i]);
        if (elastic && !atomic_load(&slot->in_team))
            team->partial = true;
        else if (slot != team->root_slot || place != team->root_place)
            add_member(team, place, slot);
    }
    if (team->count == first)
        add_member(team, place, NULL);
    for (unsigned rank = first; rank < team->count; rank++) {
        team->members[rank].place_rank = rank - first;
        team->members[rank].place_size = team->count - first;
    }
}

struct team *team_create(const struct local_claim *local, const struct worker *caller,
                         struct team_hosts *across)
{
    const unsigned places = atomic_load(&local->place_count);
    struct team *team = zeroed_lines(sizeof *team);
    if (team == NULL)
        goto no_memory;
    team->members = zeroed_lines((atomic_load(&local->cores) + places) * sizeof *team->members);
    if (team->members == NULL)
        goto no_memory;
    team->version = atomic_load(&local->version);
    team->root_slot = caller->slot;
    team->root_place = worker_place(caller);

    /* Leaving places too: array elements stay there until the change commits. */
    for (unsigned i = 0; i < places; i++) {
        struct place *place = atomic_load(&local->places[i]);
        if (across == NULL || team_hosts_index_of(across, place) < across->place_count)
            add_members_at(team, place, atomic_load(&local->elasticity) != PLAIN);
    }
    team->public_count = team->count;
    team->across = across;
    team->partial |= across != NULL;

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
    struct team_hosts *across = team->across;
    unsigned *sizes = across->first_ranks + 1;
    for (const struct team_member *member = team->members; member < team->members + team->count;
         member++)
        sizes[team_hosts_index_of(across, member->message.place)] = member->place_size;
    const claim_status status =
        team_hosts_merge(across, 0, sizes, across->place_count * sizeof *sizes);
    for (unsigned i = 0; i < across->place_count; i++)
        across->first_ranks[i + 1] += across->first_ranks[i];
    for (struct team_member *member = team->members; member < team->members + team->count; member++)
        member->public_rank =
            across->first_ranks[team_hosts_index_of(across, member->message.place)] +
            member->place_rank;
    team->public_count = across->first_ranks[across->place_count];
    return status;
}

struct team_member *running_member(const struct worker *self)
{
    struct team_member *member = self->member;
    if (member == NULL)
        return NULL;
    /* Another activity gets onto a member's stack only inside a finish that is being ended. */
    for (const struct scope *scope = self->scope; scope != member->base; scope = scope->parent)
        if (scope->waiter != self || scope->token == NULL)
            return NULL;
    return member;
}
