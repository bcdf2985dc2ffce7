/* Invade and retreat. */
#include "claims/lifetime.h"
#include "os-shim/sleep.h"
#include "runtime/observe/observe.h"

#include "base/error.h"
#include "claims/announce.h"
#include "claims/change.h"
#include "runtime/hosts.h"
#include "runtime/schedule/yield.h"
#include "runtime/start.h"
#include "runtime/team/delivery.h"

#include <stdlib.h>

static _Atomic unsigned live_claims;

static claim_status open_coordinator(struct claim **out)
{
    const struct machine *machine = NULL;
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    struct claim *claim = create_claim();
    if (claim == NULL)
        return CLAIM_NO_MEMORY;
    status = handle_open(HANDLE_CLAIM, claim, &claim->coordinator.id);
    if (status != CLAIM_OK) {
        recycle_claim(claim);
        return status;
    }
    claim->coordinator.places.count = 0;
    atomic_store(&claim->local.id, claim->coordinator.id);
    *out = claim;
    return CLAIM_OK;
}

/* The handle is ended first, so that no other thread uses the claim while it is taken apart. */
static void close_coordinator(struct claim *claim)
{
    pthread_mutex_lock(&claim->local.lock);
    handle_end(atomic_exchange(&claim->local.id, 0));
    claim->coordinator.change.phase = CHANGE_NONE;
    LIST_INIT(&claim->local.loans);
    unlock_claim(claim);
    coordinator_end_loan(claim);
    announce_retreat(claim);
    coordinator_begin(claim);
    coordinator_send_step(claim, STEP_RETREAT);
    negotiate_record(claim, false);
    delivery_forget(claim->local.inbox);
    handle_free_slot(claim->coordinator.id);
    recycle_claim(claim);
}

/* Takes the request's lease over, even if it fails. */
static claim_status establish(const struct change_request *request, claim_t *out)
{
    struct claim *claim = NULL;
    claim_status status = open_coordinator(&claim);
    if (status != CLAIM_OK) {
        if (request->lease != NULL)
            lease_close(request->lease);
        return status;
    }
    status = change_ask(claim, request);
    if (status != CLAIM_OK) {
        close_coordinator(claim);
        return status;
    }
    coordinator_lend_to_caller(claim);
    atomic_fetch_add(&live_claims, 1);
    out->id = claim->coordinator.id;
    return CLAIM_OK;
}

static void retreat_all(size_t count, claim_t *claims)
{
    for (size_t i = 0; i < count && claims[i].id != 0; i++) {
        claim_retreat(claims[i]);
        claims[i].id = 0;
    }
}

static claim_status invade_alone(size_t count, const claim_constraint *const *wants, claim_t *out)
{
    struct lease **leases = calloc(count, sizeof *leases);
    if (leases == NULL)
        return FAIL_NO_MEMORY("a claim");
    /* The manager may keep us waiting, even for the core that we are on. */
    struct worker *self = this_worker;
    const bool aside = worker_step_aside(self);
    claim_status status = lease_open(count, wants, leases);
    const size_t opened = status == CLAIM_OK ? count : 0;
    for (size_t i = 0; i < opened; i++) {
        if (status == CLAIM_OK)
            status =
                establish(&(struct change_request){.want = wants[i], .lease = leases[i]}, &out[i]);
        else
            lease_close(leases[i]);
    }
    free(leases);
    if (aside)
        worker_take_slot(self);
    return status;
}

/* No one manager sees all hosts. So the claims get their minimums, and then grow in rounds of equal
 * steps for as long as any of them does. */
static void grow_together(size_t count, const claim_constraint *const *wants, const claim_t *claims)
{
    struct requester outside = {.core = NO_CORE};
    unsigned total = 0;
    for (unsigned before = UINT_MAX, most = 1; total != before || most <= total;) {
        before = total;
        total = 0;
        most += 1 + most / 8;
        for (size_t i = 0; i < count; i++) {
            (void)change_start(
                claims[i],
                &(struct change_request){
                    .want = wants[i], .requester = &outside, .sticky = true, .most_cores = most},
                NULL);
            total += claim_cores(claims[i]);
        }
    }
}

static claim_status invade_across_hosts(size_t count, const claim_constraint *const *wants,
                                        claim_t *out, bool home_here)
{
    claim_status status = CLAIM_OK;
    for (size_t i = 0; status == CLAIM_OK && i < count; i++) {
        /* The program goes on running in its first claim, where its pointers must stay valid. */
        const bool is_first = atomic_load(&live_claims) == 0;
        status = establish(&(struct change_request){.want = wants[i],
                                                    .home_here = home_here || is_first,
                                                    .waits = is_first,
                                                    .most_cores = count == 1 ? CLAIM_ALL : 1},
                           &out[i]);
    }
    if (status == CLAIM_OK && count > 1)
        grow_together(count, wants, out);
    return status;
}

static claim_status invade_on_coordinator(size_t count, const claim_constraint *const *wants,
                                          claim_t *out, bool home_here)
{
    runtime_start();
    claim_status status = observe_check();
    if (status != CLAIM_OK)
        return status;
    status = host_count() == 1 ? invade_alone(count, wants, out)
                               : invade_across_hosts(count, wants, out, home_here);
    if (status != CLAIM_OK)
        retreat_all(count, out);
    return status;
}

/* The claims are followed by the constraints' texts. */
struct remote_invade {
    size_t count;
    claim_t claims[];
};

static claim_status run_remote_invade(void *arg)
{
    struct remote_invade *remote = arg;
    claim_constraint **wants = calloc(remote->count, sizeof *wants);
    if (wants == NULL)
        return FAIL_NO_MEMORY("a claim");
    const char *text = (const char *)(remote->claims + remote->count);
    for (size_t i = 0; i < remote->count; i++, text += strlen(text) + 1)
        wants[i] = claim_constraint_parse(text);
    const claim_status status = claim_invade_all(remote->count, wants, remote->claims);
    for (size_t i = 0; i < remote->count; i++)
        claim_constraint_free(wants[i]);
    free(wants);
    return status;
}

static claim_status send_invade(size_t count, const claim_constraint *const *wants, claim_t *out)
{
    size_t size = sizeof(struct remote_invade) + count * sizeof *out;
    for (size_t i = 0; i < count; i++)
        size += claim_constraint_print(wants[i], NULL, 0) + 1;
    struct remote_invade *remote = calloc(1, size);
    if (remote == NULL)
        return FAIL_NO_MEMORY("a claim");
    remote->count = count;
    char *text = (char *)(remote->claims + count);
    for (size_t i = 0; i < count; i++)
        text += claim_constraint_print(wants[i], text, (size_t)((char *)remote + size - text)) + 1;
    const claim_status status = host_run(0, run_remote_invade, remote, size);
    memcpy(out, remote->claims, count * sizeof *out);
    free(remote);
    return status;
}

static claim_status invade(size_t count, const claim_constraint *const *wants, claim_t *out,
                           bool home_here)
{
    if (count == 0)
        return CLAIM_OK;
    if (wants == NULL || out == NULL)
        return FAIL(CLAIM_INVALID, "an invade needs constraints, and somewhere to put the claims");
    memset(out, 0, count * sizeof *out);
    for (size_t i = 0; i < count; i++)
        if (wants[i] == NULL)
            return constraint_check(NULL);
    return host_self() == 0 ? invade_on_coordinator(count, wants, out, home_here)
                            : send_invade(count, wants, out);
}

claim_status invade_here(const claim_constraint *want, claim_t *out)
{
    return invade(1, &want, out, true);
}

claim_status claim_invade(const claim_constraint *want, claim_t *out)
{
    return invade(1, &want, out, false);
}

claim_status claim_invade_all(size_t count, claim_constraint *const *wants, claim_t *out)
{
    return invade(count, (const claim_constraint *const *)wants, out, false);
}

/* Every activity of a claim descends from one that holds an entry to its home. */
static claim_status close_home(void *home)
{
    if (!place_close_if_empty(place_find(*(const claim_place *)home)))
        return FAIL(CLAIM_BUSY, "the claim cannot retreat while it has activities");
    return CLAIM_OK;
}

static claim_status retreat(void *handle)
{
    struct claim *claim = lock_claim(*(const claim_t *)handle);
    if (claim == NULL)
        return CLAIM_INVALID;
    struct change *change = &claim->coordinator.change;
    const bool changing = change->phase != CHANGE_NONE;
    claim_place home = claim->coordinator.places.shares[0].place;
    const bool home_is_here = handle_host(home.id) == host_self();
    /* Close the home under the lock if it is here, so that a refused retreat makes no reinvade fail
     * as busy. */
    claim_status status = !changing && home_is_here ? close_home(&home) : CLAIM_OK;
    if (!changing && status == CLAIM_OK)
        change->phase = CHANGE_AT_WORK;
    unlock_claim(claim);
    if (status != CLAIM_OK)
        return status;
    if (changing)
        return FAIL(CLAIM_BUSY, "the claim cannot retreat while a change of it is under way");

    if (!home_is_here)
        status = host_call(handle_host(home.id), close_home, &home, sizeof home);
    if (status == CLAIM_OK) {
        close_coordinator(claim);
        atomic_fetch_sub(&live_claims, 1);
        return CLAIM_OK;
    }
    pthread_mutex_lock(&claim->local.lock);
    change->phase = CHANGE_NONE;
    unlock_claim(claim);
    return status;
}

claim_status claim_retreat(claim_t claim)
{
    const claim_status status = host_run(0, retreat, &claim, sizeof claim);
    worker_yield(this_worker); /* we may have been running on its cores */
    return status;
}

void retreat_when_idle(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    while (claim != NULL && claim_retreat(handle) == CLAIM_BUSY) {
        (void)change_end(atomic_load(&claim->coordinator.change.id), &(struct requester){0}, false);
        place_drain(local_claim_first_place(&claim->local));
        yield_cpu(); /* for another thread's change that is still at work */
    }
}
