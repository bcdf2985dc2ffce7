#include "runtime/team/across_hosts.h"

#include "base/error.h"
#include "net/call.h"
#include "net/function.h"
#include "runtime/place/remote_spawn.h"
#include "runtime/schedule/finish.h"
#include "runtime/team/delivery.h"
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

/* The team's closure, followed by the places. */
struct team_start {
    uint32_t serial;
    unsigned place_count; /* 0 for those of the last team */
    unsigned first_host;  /* its index in the roster */
    bool renumbers;
    bool may_pause; /* a background claim's */
    uint64_t fn;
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

/* A host and those that it starts, while `finish` waits for them. */
struct team_subtree {
    struct start_observer observer;
    uint64_t claim_id;
    const struct team_start *start;
    struct scope *finish;
};

/* A host that does not start would leave the others waiting. */
static void fail_to_start(const struct team_subtree *subtree, claim_status status, const char *why)
{
    team_fail_to_start(subtree->claim_id, subtree->start->serial, status, why);
}

static void on_refusal(struct start_observer *observer, claim_status status, const char *why)
{
    fail_to_start((const struct team_subtree *)observer, status, why);
}

static void lead(void *start);

static void start_host(const struct team_roster *roster, unsigned index,
                       struct team_subtree *subtree)
{
    const claim_place place = roster->places[roster->hosts[index].first_place].place;
    const struct team_start *start = subtree->start;
    remote_start(subtree->finish, (struct destination){place, roster->claim_id, ENTER_HELD},
                 &(struct closure){lead, start, start_size(start->size, start->place_count), NULL},
                 &subtree->observer);
}

static void start_children(const struct team_roster *roster, struct team_subtree *subtree)
{
    const struct team_start *start = subtree->start;
    const unsigned count = roster->host_count;
    const unsigned node = (roster->own_index + count - start->first_host) % count;
    for (unsigned child = CHILDREN * node + 1; child <= CHILDREN * (node + 1) && child < count;
         child++)
        start_host(roster, (start->first_host + child) % count, subtree);
}

/* A team keeps its cores, so two that may be paused could each wait for a host that the other has.
 * They take the hosts in rising order instead of along the tree. */
static void run_here_and_below(struct local_claim *local, struct team_subtree *subtree)
{
    const struct team_start *start = subtree->start;
    struct team_roster *roster = local->roster;
    if (!start->may_pause)
        start_children(roster, subtree);
    const struct closure closure = {(claim_fn *)function_import(start->fn),
                                    start->size > 0 ? start->bytes : NULL, start->size, NULL};
    struct team *team = closure.fn != NULL ? team_prepare(local, roster) : NULL;
    if (team == NULL) {
        const claim_status status = closure.fn != NULL ? CLAIM_NO_MEMORY : CLAIM_INVALID;
        finish_report(status);
        fail_to_start(subtree, status, claim_error());
        return;
    }
    roster->is_new = false;
    if (start->may_pause && roster->higher_index < roster->host_count)
        start_host(roster, roster->higher_index, subtree);
    finish_report(team_run(local, team, &closure));
}

static claim_status run_subtree(struct local_claim *local, struct team_start *start, bool is_first)
{
    if (start->place_count > 0) {
        free(local->roster);
        local->roster =
            roster_create(atomic_load(&local->id), places_of(start), start->place_count);
    }
    struct team_roster *roster = local->roster;
    struct worker *self = this_worker;
    struct scope *finish = roster != NULL ? finish_open(self) : NULL;
    struct team_subtree subtree = {{on_refusal}, atomic_load(&local->id), start, finish};
    if (finish == NULL) {
        const claim_status status = FAIL_NO_MEMORY("a team");
        fail_to_start(&subtree, status, claim_error());
        return status;
    }
    roster->serial = start->serial;
    roster->renumbers = start->renumbers;
    roster->is_shared = false;
    if (is_first)
        start->first_host = roster->own_index;
    finish->team = local;
    if (is_first && start->may_pause && roster->own_index != roster->lowest_index)
        start_host(roster, roster->lowest_index, &subtree);
    else
        run_here_and_below(local, &subtree);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    return status;
}

static void lead(void *start)
{
    finish_report(run_subtree(atomic_load(&worker_place(this_worker)->claim), start, false));
}

/* If the last turn was that team's, no host can have had another since, nor lost a slot of a plain
 * claim. A change that adds slots raises the version on every host, also when it ends. */
static bool hosts_have_roster(const struct team_roster *roster, uint32_t serial)
{
    return roster != NULL && roster->is_shared && roster->serial + 1 == serial;
}

/* Under the lock. */
static bool has_same_places(const struct local_claim *local, const struct team_roster *roster)
{
    if (roster->version == atomic_load(&local->version))
        return true;
    if (roster->place_count != atomic_load(&local->order_count))
        return false;
    for (unsigned i = 0; i < roster->place_count; i++)
        if (roster->places[i].place.id != atomic_load(&local->order[i]))
            return false;
    return true;
}

/* Under the lock. */
static struct team_start *create_start(const struct local_claim *local, uint32_t serial,
                                       const struct closure *closure)
{
    const struct team_roster *roster = local->roster;
    const bool is_known = hosts_have_roster(roster, serial) && has_same_places(local, roster);
    const unsigned count = is_known ? 0 : atomic_load(&local->order_count);
    const enum elasticity elasticity = atomic_load(&local->elasticity);
    struct team_start *start = malloc(start_size(closure->size, count));
    if (start == NULL)
        return NULL;
    *start = (struct team_start){
        .serial = serial,
        .place_count = count,
        .renumbers =
            !is_known || elasticity != PLAIN || roster->version != atomic_load(&local->version),
        .may_pause = elasticity == BACKGROUND,
        .fn = function_export((any_fn *)closure->fn),
        .size = closure->size,
    };
    for (unsigned i = 0; i < count; i++)
        places_of(start)[i].id = atomic_load(&local->order[i]);
    if (closure->size > 0) {
        memset(places_of(start) - 1, 0, sizeof(claim_place)); /* the padding is sent too */
        memcpy(start->bytes, closure->arg, closure->size);
    }
    return start;
}

claim_status team_run_across_hosts(struct local_claim *local, uint32_t serial,
                                   const struct closure *closure)
{
    if (remote_check(closure) != CLAIM_OK)
        return CLAIM_INVALID;
    pthread_mutex_lock(&local->lock);
    const uint64_t version = atomic_load(&local->version);
    struct team_start *start = create_start(local, serial, closure);
    pthread_mutex_unlock(&local->lock);
    const claim_status status =
        start != NULL ? run_subtree(local, start, true) : FAIL_NO_MEMORY("a team");
    if (status == CLAIM_OK) {
        local->roster->is_shared = true;
        local->roster->version = version;
    }
    free(start);
    return status;
}
