/* Who is in a team: the caller, one member for each other slot, and one for a place with none. */
#include "runtime/team/members.h"

#include "base/error.h"

#include <limits.h>
#include <stdlib.h>

void team_free(struct team *team)
{
    if (team == NULL)
        return;
    for (unsigned rank = 0; rank < team->count; rank++)
        mailbox_reset(&team->members[rank].mailbox);
    free(atomic_load(&team->directory));
    free(team->sums.list);
    free(team->spare_letter);
    free(team->blocks);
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
    member->rank = team->count++;
}

static void add_members_at(struct team *team, struct place *place, bool elastic, unsigned most)
{
    const unsigned first = team->count;
    const unsigned slots = atomic_load(&place->scheduler.slot_count);
    team->partial |= slots > most;
    most = slots < most ? slots : most;
    if (place == team->root_place) {
        team->root = first;
        add_member(team, place, NULL);
    }
    for (unsigned i = 0; i < slots && team->count - first < most; i++) {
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

/* Leaving places too: array elements stay there until the change commits. */
static void add_members(struct team *team, const struct local_claim *local)
{
    const bool elastic = atomic_load(&local->elasticity) != PLAIN;
    const struct team_roster *roster = team->across;
    if (roster == NULL) {
        for (unsigned i = 0; i < team->place_count; i++)
            add_members_at(team, atomic_load(&local->places[i]), elastic, UINT_MAX);
        return;
    }
    /* Unless the team is renumbered, a slot that a change has just added waits for the next. */
    for (unsigned i = roster_first_own_place(roster); i < roster->place_count;
         i = roster->places[i].next_on_host)
        add_members_at(team, place_find(roster->places[i].place), elastic,
                       roster->renumbers ? UINT_MAX : roster->places[i].size);
}

struct team *team_create(const struct local_claim *local, const struct worker *caller,
                         struct team_roster *across)
{
    const unsigned places = atomic_load(&local->place_count);
    /* A roster may have places that this host has not admitted yet. */
    const unsigned most =
        atomic_load(&local->cores) + (across != NULL ? local->machine->tile_count : places);
    struct team *team = zeroed_lines(sizeof *team);
    if (team == NULL)
        goto no_memory;
    team->members = zeroed_lines(most * sizeof *team->members);
    if (team->members == NULL)
        goto no_memory;
    team->version = atomic_load(&local->version);
    team->root_slot = caller->slot;
    team->root_place = worker_place(caller);
    team->across = across;
    team->place_count = across != NULL ? across->place_count : places;
    add_members(team, local);

    team->shape = doubling_of(team->count);
    team->meetings =
        zeroed_lines(sizeof *team->meetings * team->shape.power * (team->shape.rounds + 1));
    team->blocks = malloc(team->count * sizeof *team->blocks);
    if (team->meetings != NULL && team->blocks != NULL)
        return team;

no_memory:
    team_free(team);
    error_record("there is no memory for a team");
    return NULL;
}

static void add_leaf(struct team *team, unsigned public_rank)
{
    struct tree_block block = block_of_leaf(team->public_shape, public_rank);
    while (team->block_count > 0 && blocks_are_siblings(team->blocks[team->block_count - 1], block))
        block = (struct tree_block){team->blocks[--team->block_count].begin, 2 * block.length};
    team->blocks[team->block_count++] = block;
}

void team_take_ranks(struct team *team)
{
    const struct team_roster *roster = team->across;
    team->public_count = roster != NULL ? roster->member_count : team->count;
    team->public_shape = doubling_of(team->public_count);
    team->block_count = 0;
    unsigned place = roster != NULL ? roster_first_own_place(roster) : 0;
    for (unsigned rank = 0; rank < team->count; rank++) {
        struct team_member *member = &team->members[rank];
        if (roster != NULL && rank > 0 && member->place_rank == 0)
            place = roster->places[place].next_on_host;
        member->public_rank =
            roster != NULL ? roster->places[place].first_rank + member->place_rank : rank;
        add_leaf(team, member->public_rank);
    }
    free(atomic_exchange(&team->directory, NULL));
    team->has_ranks = true;
}

static int compare_places(const void *left, const void *right)
{
    const uint64_t a = ((const struct place_ranks *)left)->place.id;
    const uint64_t b = ((const struct place_ranks *)right)->place.id;
    return (a > b) - (a < b);
}

static const struct place_ranks *directory_of(struct team *team)
{
    struct place_ranks *known = atomic_load(&team->directory);
    if (known != NULL)
        return known;
    struct place_ranks *made = calloc(team->place_count, sizeof *made);
    if (made == NULL)
        return NULL;
    for (unsigned i = 0, rank = 0; i < team->place_count; rank += made[i++].count)
        made[i] = team->across != NULL
                      ? (struct place_ranks){team->across->places[i].place, rank,
                                             team->across->places[i].size}
                      : (struct place_ranks){place_handle(team->members[rank].message.place), rank,
                                             team->members[rank].place_size};
    qsort(made, team->place_count, sizeof *made, compare_places);
    if (atomic_compare_exchange_strong(&team->directory, &known, made))
        return made;
    free(made);
    return known;
}

claim_status team_ranks_at(struct team *team, claim_place place, struct place_ranks *out)
{
    const struct place_ranks *directory = directory_of(team);
    if (directory == NULL)
        return FAIL_NO_MEMORY("the list of a team's places");
    const struct place_ranks *found = bsearch(&(struct place_ranks){.place = place}, directory,
                                              team->place_count, sizeof *found, compare_places);
    if (found == NULL)
        return FAIL(CLAIM_NO_SUCH_PLACE, "a place has no member in this team");
    *out = *found;
    return CLAIM_OK;
}

void team_break(struct team *team)
{
    atomic_store(&team->broken, true);
    for (unsigned rank = 0; rank < team->count; rank++)
        member_wake(&team->members[rank]);
}

void member_wake_partners(const struct team_member *member)
{
    const struct team *team = member->team;
    if (doubling_is_paired(team->shape, member->rank))
        member_wake(&team->members[member->rank ^ 1]);
    for (unsigned round = 0; round < team->shape.rounds; round++)
        member_wake(&team->members[member_partner_in(member, round)]);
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
