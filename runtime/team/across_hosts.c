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

/* The team's closure, followed by the places. */
struct team_start {
    uint32_t serial;
    unsigned place_count;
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

/* Each host's first place, as an index. Returns how many hosts there are. */
static unsigned list_leaders(const struct team_start *start, unsigned *leaders)
{
    uint64_t seen[MOST_HOSTS / 64] = {0};
    unsigned count = 0;
    for (unsigned i = 0; i < start->place_count; i++) {
        const unsigned host = handle_host(places_of(start)[i].id);
        if (!(seen[host / 64] >> host % 64 & 1))
            leaders[count++] = i;
        seen[host / 64] |= UINT64_C(1) << host % 64;
    }
    return count;
}

static void lead(void *arg)
{
    const struct team_start *start = arg;
    struct local_claim *local = atomic_load(&worker_place(this_worker)->claim);
    unsigned hosts[MOST_HOSTS];
    struct team_hosts across = {
        .claim_id = atomic_load(&local->id),
        .serial = start->serial,
        .may_pause = start->may_pause,
        .place_count = start->place_count,
        .host_count = list_leaders(start, hosts),
        .places = places_of(start),
        .first_ranks = calloc(start->place_count + 1, sizeof *across.first_ranks),
        .hosts = hosts,
    };
    for (unsigned i = 0; i < across.host_count; i++) {
        hosts[i] = handle_host(across.places[hosts[i]].id);
        across.own_index = hosts[i] == host_self() ? i : across.own_index;
    }
    const struct closure closure = {(claim_fn *)function_import(start->fn),
                                    start->size > 0 ? start->bytes : start->pointer, start->size,
                                    NULL};
    claim_status status = CLAIM_INVALID;
    if (closure.fn != NULL)
        status = across.first_ranks != NULL ? team_run_here(local, &closure, &across)
                                            : FAIL_NO_MEMORY("a team");
    finish_report(status);
    team_hosts_leave(&across, status);
    free(across.first_ranks);
}

static struct team_start *create_start(struct local_claim *local, const struct closure *closure,
                                       size_t *size)
{
    pthread_mutex_lock(&local->lock);
    const unsigned count = atomic_load(&local->order_count);
    *size = sizeof(struct team_start) + places_offset(closure->size) + count * sizeof(claim_place);
    struct team_start *start = calloc(1, *size);
    if (start != NULL) {
        *start = (struct team_start){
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

/* A host that is not started would leave the others waiting, so nothing here may fail. That holds
 * because `start` stays until the finish ends, and so needs no copy. */
static void start_other_hosts(struct local_claim *local, struct scope *finish,
                              struct team_start *start, size_t size)
{
    unsigned leaders[MOST_HOSTS];
    const unsigned count = list_leaders(start, leaders);
    for (unsigned i = 0; i < count; i++) {
        const claim_place place = places_of(start)[leaders[i]];
        if (handle_host(place.id) != host_self())
            remote_start(finish, (struct destination){place, atomic_load(&local->id), ENTER_HELD},
                         &(struct closure){lead, start, size, NULL});
    }
}

claim_status team_run_across_hosts(struct local_claim *local, uint32_t serial,
                                   const struct closure *closure)
{
    if (remote_check(closure) != CLAIM_OK)
        return CLAIM_INVALID;
    size_t size = 0;
    struct team_start *start = create_start(local, closure, &size);
    struct worker *self = this_worker;
    struct scope *finish = start != NULL ? finish_open(self) : NULL;
    if (finish == NULL) {
        free(start);
        return FAIL_NO_MEMORY("a team");
    }
    start->serial = serial;
    finish->team = local;
    start_other_hosts(local, finish, start, size);
    lead(start);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    free(start);
    return status;
}
