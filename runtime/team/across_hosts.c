#include "runtime/team/across_hosts.h"

#include "base/error.h"
#include "net/call.h"
#include "net/function.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/finish.h"
#include "runtime/team/fork_join.h"

#include <stdlib.h>

struct turn {
    uint64_t claim_id;
    uint32_t serial;
};

/* The caller's activity keeps the claim from retreating. */
static claim_status take_turn(void *arg)
{
    struct turn *turn = arg;
    turn->serial = group_take_turn(group_find(turn->claim_id));
    return CLAIM_OK;
}

static claim_status end_turn(void *arg)
{
    group_end_turn(group_find(((const struct turn *)arg)->claim_id));
    return CLAIM_OK;
}

claim_status span_take_turn(struct group *group, uint32_t *serial)
{
    if (host_self() == 0) {
        *serial = group_take_turn(group);
        return CLAIM_OK;
    }
    struct turn turn = {atomic_load(&group->id), 0};
    const claim_status status = host_run(0, take_turn, &turn, sizeof turn);
    *serial = turn.serial;
    return status;
}

void span_end_turn(struct group *group)
{
    struct turn turn = {atomic_load(&group->id), 0};
    (void)host_call(0, end_turn, &turn, sizeof turn);
}

/* The team's closure, followed by the places. */
struct summons {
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

static claim_place *places_of(const struct summons *summons)
{
    return (claim_place *)(summons->bytes + places_offset(summons->size));
}

/* Each host's first place, as an index. Returns how many hosts there are. */
static unsigned list_leaders(const struct summons *summons, unsigned *leaders)
{
    uint64_t seen[MOST_HOSTS / 64] = {0};
    unsigned count = 0;
    for (unsigned i = 0; i < summons->place_count; i++) {
        const unsigned host = handle_host(places_of(summons)[i].id);
        if (!(seen[host / 64] >> host % 64 & 1))
            leaders[count++] = i;
        seen[host / 64] |= UINT64_C(1) << host % 64;
    }
    return count;
}

static void lead(void *arg)
{
    const struct summons *summons = arg;
    struct group *group = atomic_load(&worker_place(this_worker)->group);
    unsigned hosts[MOST_HOSTS];
    struct span span = {
        .claim_id = atomic_load(&group->id),
        .serial = summons->serial,
        .may_pause = summons->may_pause,
        .place_count = summons->place_count,
        .host_count = list_leaders(summons, hosts),
        .places = places_of(summons),
        .first_ranks = calloc(summons->place_count + 1, sizeof *span.first_ranks),
        .hosts = hosts,
    };
    for (unsigned i = 0; i < span.host_count; i++) {
        hosts[i] = handle_host(span.places[hosts[i]].id);
        span.own_index = hosts[i] == host_self() ? i : span.own_index;
    }
    const struct closure closure = {(claim_fn *)function_import(summons->fn),
                                    summons->size > 0 ? summons->bytes : summons->pointer,
                                    summons->size, NULL};
    claim_status status = CLAIM_INVALID;
    if (closure.fn != NULL)
        status = span.first_ranks != NULL ? team_run_here(group, &closure, &span)
                                          : FAIL_NO_MEMORY("a team");
    finish_report(status);
    span_resign(&span, status);
    free(span.first_ranks);
}

static struct summons *draw_up(struct group *group, const struct closure *closure, size_t *size)
{
    pthread_mutex_lock(&group->lock);
    const unsigned count = atomic_load(&group->order_count);
    *size = sizeof(struct summons) + places_offset(closure->size) + count * sizeof(claim_place);
    struct summons *summons = calloc(1, *size);
    if (summons != NULL) {
        *summons = (struct summons){
            .place_count = count,
            .may_pause = atomic_load(&group->elasticity) == BACKGROUND,
            .fn = function_export((any_fn *)closure->fn),
            .pointer = closure->arg,
            .size = closure->size,
        };
        for (unsigned i = 0; i < count; i++)
            places_of(summons)[i].id = atomic_load(&group->order[i]);
        if (closure->size > 0)
            memcpy(summons->bytes, closure->arg, closure->size);
    }
    pthread_mutex_unlock(&group->lock);
    return summons;
}

/* A host that is not summoned would leave the others waiting, so nothing here may fail. That holds
 * because the summons stays until the finish ends, and so needs no copy. */
static void summon_all(struct group *group, struct scope *finish, struct summons *summons,
                       size_t size)
{
    unsigned leaders[MOST_HOSTS];
    const unsigned count = list_leaders(summons, leaders);
    for (unsigned i = 0; i < count; i++) {
        const claim_place place = places_of(summons)[leaders[i]];
        if (handle_host(place.id) != host_self())
            remote_start(finish, (struct destination){place, atomic_load(&group->id), ENTER_HELD},
                         &(struct closure){lead, summons, size, NULL});
    }
}

claim_status span_run_team(struct group *group, uint32_t serial, const struct closure *closure)
{
    if (remote_check(closure) != CLAIM_OK)
        return CLAIM_INVALID;
    size_t size = 0;
    struct summons *summons = draw_up(group, closure, &size);
    struct worker *self = this_worker;
    struct scope *finish = summons != NULL ? finish_open(self) : NULL;
    if (finish == NULL) {
        free(summons);
        return FAIL_NO_MEMORY("a team");
    }
    summons->serial = serial;
    finish->team = group;
    summon_all(group, finish, summons, size);
    lead(summons);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    free(summons);
    return status;
}
