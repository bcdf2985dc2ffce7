#include "runtime/team/across_hosts.h"

#include "base/error.h"
#include "net/call.h"
#include "net/function.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/finish.h"
#include "runtime/team/fork_join.h"

#include <stdlib.h>

struct turn_call {
    uint64_t claim_id;
    uint32_t serial;
};

/* The caller's activity keeps the claim from retreating. */
static claim_status take_turn(void *arg)
{
    struct turn_call *turn = arg;
    turn->serial = local_claim_take_turn(local_claim_find(turn->claim_id));
    return CLAIM_OK;
}

static claim_status end_turn(void *arg)
{
    local_claim_end_turn(local_claim_find(((const struct turn_call *)arg)->claim_id));
    return CLAIM_OK;
}

claim_status team_take_turn(struct local_claim *local, uint32_t *serial)
{
    if (host_self() == 0) {
        *serial = local_claim_take_turn(local);
        return CLAIM_OK;
    }
    struct turn_call turn = {atomic_load(&local->id), 0};
    const claim_status status = host_run(0, take_turn, &turn, sizeof turn);
    *serial = turn.serial;
    return status;
}

void team_end_turn(struct local_claim *local)
{
    struct turn_call turn = {atomic_load(&local->id), 0};
    (void)host_call(0, end_turn, &turn, sizeof turn);
}

/* A team starts along a tree, in which each host starts so many others. */
enum { CHILDREN = 4 };

/* The places of a team. Each host keeps those of its last, so that the next need not send them. */
struct team_roster {
    /* Set on the host that started that team, if it succeeded: all its hosts then have this. */
    bool is_shared;
    uint32_t serial;
    unsigned place_count, host_count, own_index;
    /* By the order of the hosts' first places. */
    unsigned *hosts, *leaders;
    unsigned *first_ranks;
    claim_place places[];
};

/* The team's closure, followed by the places. */
struct team_start {
    uint32_t serial;
    unsigned place_count; /* 0 for those of the last team */
    unsigned first_host;
    bool may_pause;
    uint64_t fn;
    const void *pointer; /* for a closure of size 0 */
    size_t size;
    _Alignas(max_align_t) unsigned char bytes[];
};

static size_t places_offset(size_t closure_size)
{
    return (closure_size + sizeof(claim_place) - 1) / sizeof(claim_place) * sizeof(claim_place);
}

static claim_place *places_of(const struct team_start *start)
{
    return (claim_place *)(start->bytes + places_offset(start->size));
}

static size_t start_size(size_t closure_size, unsigned place_count)
{
    return sizeof(struct team_start) + places_offset(closure_size) +
           place_count * sizeof(claim_place);
}

static struct team_roster *create_roster(const claim_place *places, unsigned count)
{
    struct team_roster *roster =
        calloc(1, sizeof *roster + count * sizeof *places + (3 * count + 1) * sizeof(unsigned));
    if (roster == NULL)
        return NULL;
    memcpy(roster->places, places, count * sizeof *places);
    roster->place_count = count;
    roster->hosts = (unsigned *)(roster->places + count);
    roster->leaders = roster->hosts + count;
    roster->first_ranks = roster->leaders + count;
    uint64_t seen[MOST_HOSTS / 64] = {0};
    for (unsigned i = 0; i < count; i++) {
        const unsigned host = handle_host(places[i].id);
        if (seen[host / 64] >> host % 64 & 1)
            continue;
        seen[host / 64] |= UINT64_C(1) << host % 64;
        if (host == host_self())
            roster->own_index = roster->host_count;
        roster->hosts[roster->host_count] = host;
        roster->leaders[roster->host_count++] = i;
    }
    return roster;
}

static void lead(void *start);

/* A host that is not started would leave the others waiting, so nothing here may fail. That holds
 * because `start` stays until the finish ends, and so needs no copy. */
static void start_children(struct local_claim *local, struct scope *finish,
                           struct team_start *start)
{
    const struct team_roster *roster = local->roster;
    const unsigned count = roster->host_count;
    const unsigned node = (roster->own_index + count - start->first_host) % count;
    const struct closure closure = {lead, start, start_size(start->size, start->place_count), NULL};
    for (unsigned child = CHILDREN * node + 1; child <= CHILDREN * (node + 1) && child < count;
         child++) {
        const claim_place place =
            roster->places[roster->leaders[(start->first_host + child) % count]];
        remote_start(finish, (struct destination){place, atomic_load(&local->id), ENTER_HELD},
                     &closure);
    }
}

static claim_status run_members(struct local_claim *local, const struct team_start *start)
{
    struct team_roster *roster = local->roster;
    memset(roster->first_ranks, 0, (roster->place_count + 1) * sizeof *roster->first_ranks);
    struct team_hosts across = {
        .claim_id = atomic_load(&local->id),
        .serial = start->serial,
        .may_pause = start->may_pause,
        .place_count = roster->place_count,
        .host_count = roster->host_count,
        .own_index = roster->own_index,
        .places = roster->places,
        .first_ranks = roster->first_ranks,
        .hosts = roster->hosts,
    };
    const struct closure closure = {(claim_fn *)function_import(start->fn),
                                    start->size > 0 ? start->bytes : start->pointer, start->size,
                                    NULL};
    const claim_status status =
        closure.fn != NULL ? team_run_here(local, &closure, &across) : CLAIM_INVALID;
    team_hosts_leave(&across, status);
    return status;
}

/* This host's members, and all hosts below it in the tree. */
static claim_status run_subtree(struct local_claim *local, struct team_start *start, bool is_first)
{
    if (start->place_count > 0) {
        free(local->roster);
        local->roster = create_roster(places_of(start), start->place_count);
    }
    struct worker *self = this_worker;
    struct scope *finish = local->roster != NULL ? finish_open(self) : NULL;
    if (finish == NULL)
        return FAIL_NO_MEMORY("a team");
    if (is_first)
        start->first_host = local->roster->own_index;
    finish->team = local;
    start_children(local, finish, start);
    finish_report(run_members(local, start));
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    local->roster->is_shared = is_first && status == CLAIM_OK;
    local->roster->serial = start->serial;
    return status;
}

static void lead(void *start)
{
    finish_report(run_subtree(atomic_load(&worker_place(this_worker)->claim), start, false));
}

/* Under the lock. If the last turn was that team's, no host can have had another since. */
static bool hosts_have_roster(const struct local_claim *local, uint32_t serial)
{
    const struct team_roster *roster = local->roster;
    if (roster == NULL || !roster->is_shared || roster->serial + 1 != serial ||
        roster->place_count != atomic_load(&local->order_count))
        return false;
    for (unsigned i = 0; i < roster->place_count; i++)
        if (roster->places[i].id != atomic_load(&local->order[i]))
            return false;
    return true;
}

static struct team_start *create_start(struct local_claim *local, uint32_t serial,
                                       const struct closure *closure)
{
    pthread_mutex_lock(&local->lock);
    const unsigned count = hosts_have_roster(local, serial) ? 0 : atomic_load(&local->order_count);
    struct team_start *start = calloc(1, start_size(closure->size, count));
    if (start != NULL) {
        *start = (struct team_start){
            .serial = serial,
            .place_count = count,
            .may_pause = atomic_load(&local->elasticity) == BACKGROUND,
            .fn = function_export((any_fn *)closure->fn),
            .pointer = closure->arg,
            .size = closure->size,
        };
        for (unsigned i = 0; i < count; i++)
            places_of(start)[i].id = atomic_load(&local->order[i]);
        if (closure->size > 0)
            memcpy(start->bytes, closure->arg, closure->size);
    }
    pthread_mutex_unlock(&local->lock);
    return start;
}

claim_status team_run_across_hosts(struct local_claim *local, uint32_t serial,
                                   const struct closure *closure)
{
    if (remote_check(closure) != CLAIM_OK)
        return CLAIM_INVALID;
    struct team_start *start = create_start(local, serial, closure);
    const claim_status status =
        start != NULL ? run_subtree(local, start, true) : FAIL_NO_MEMORY("a team");
    free(start);
    return status;
}
