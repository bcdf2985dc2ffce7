/* Invade and retreat. */
#include "claims/lifetime.h"

#include "base/error.h"
#include "claims/announce.h"
#include "claims/change.h"
#include "runtime/hosts.h"
#include "runtime/schedule/yield.h"
#include "runtime/team/team_hosts.h"

#include <sched.h>
#include <stdlib.h>

static _Atomic unsigned live_claims;

static claim_status open_trunk(struct claim **out)
{
    const struct machine *machine = NULL;
    claim_status status = machine_of_process(&machine);
    if (status != CLAIM_OK)
        return status;
    struct claim *claim = create_claim();
    if (claim == NULL)
        return CLAIM_NO_MEMORY;
    status = handle_open(HANDLE_CLAIM, claim, &claim->trunk.id);
    if (status != CLAIM_OK) {
        recycle_claim(claim);
        return status;
    }
    claim->trunk.roll.count = 0;
    atomic_store(&claim->group.id, claim->trunk.id);
    *out = claim;
    return CLAIM_OK;
}

/* The handle goes first, so that listeners and branches have the claim to themselves. */
static void close_trunk(struct claim *claim)
{
    pthread_mutex_lock(&claim->group.lock);
    handle_close(atomic_exchange(&claim->group.id, 0));
    claim->trunk.change.phase = CHANGE_NONE;
    LIST_INIT(&claim->group.loans);
    unlock_claim(claim);
    trunk_end_loan(claim);
    announce_retreat(claim);
    trunk_begin(claim);
    trunk_tell(claim, STEP_DISSOLVE);
    negotiate_record(claim, false);
    span_forget(claim->trunk.id);
    recycle_claim(claim);
}

struct founding {
    struct claim *claim;
    const struct wish *wish;
    struct lease *lease;
};

static claim_status gather_cores(void *arg)
{
    const struct founding *founding = arg;
    struct claim *claim = founding->claim;
    const claim_status status =
        founding->lease != NULL ? negotiate_with_lease(claim, founding->wish->want, founding->lease)
                                : negotiate(claim, founding->wish);
    if (status != CLAIM_OK)
        return status;
    trunk_plan(claim);
    trunk_adopt_roll(claim);
    trunk_admit_and_keep(claim);
    return CLAIM_OK;
}

/* With a lease, which it takes over; or else with a wish. */
static claim_status establish(const struct wish *wish, struct lease *lease, claim_t *out)
{
    struct claim *claim = NULL;
    claim_status status = open_trunk(&claim);
    if (status != CLAIM_OK) {
        if (lease != NULL)
            lease_close(lease);
        return status;
    }
    status = host_run_unpaused(gather_cores, &(struct founding){claim, wish, lease});
    if (status != CLAIM_OK) {
        close_trunk(claim);
        return status;
    }
    negotiate_record(claim, true);
    trunk_lend_to_caller(claim);
    atomic_fetch_add(&live_claims, 1);
    out->id = claim->trunk.id;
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
    const bool aside = schedule_step_aside(self);
    claim_status status = lease_open(count, wants, leases);
    const size_t opened = status == CLAIM_OK ? count : 0;
    for (size_t i = 0; i < opened; i++) {
        if (status == CLAIM_OK)
            status = establish(&(struct wish){.want = wants[i]}, leases[i], &out[i]);
        else
            lease_close(leases[i]);
    }
    free(leases);
    if (aside)
        schedule_take_seat(self);
    return status;
}

/* No one manager sees all hosts. So the claims get their minimums, and then grow in rounds of equal
 * steps for as long as any of them does. */
static void grow_together(size_t count, const claim_constraint *const *wants, const claim_t *claims)
{
    struct requester nobody_inside = {.core = NO_CORE};
    unsigned total = 0;
    for (unsigned before = UINT_MAX, most = 1; total != before || most <= total;) {
        before = total;
        total = 0;
        most += 1 + most / 8;
        for (size_t i = 0; i < count; i++) {
            (void)change_request(claims[i],
                                 &(struct wish){.want = wants[i],
                                                .requester = &nobody_inside,
                                                .sticky = true,
                                                .most_cores = most},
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
        /* The program's first claim is where it goes on running, with its pointers. */
        const bool is_first = atomic_load(&live_claims) == 0;
        status = establish(&(struct wish){.want = wants[i],
                                          .home_here = home_here || is_first,
                                          .waits_in_line = is_first,
                                          .most_cores = count == 1 ? CLAIM_ALL : 1},
                           NULL, &out[i]);
    }
    if (status == CLAIM_OK && count > 1)
        grow_together(count, wants, out);
    return status;
}

static claim_status invade_on_trunk(size_t count, const claim_constraint *const *wants,
                                    claim_t *out, bool home_here)
{
    const claim_status status = host_count() == 1
                                    ? invade_alone(count, wants, out)
                                    : invade_across_hosts(count, wants, out, home_here);
    if (status != CLAIM_OK)
        retreat_all(count, out);
    return status;
}

/* The claims are followed by the constraints' texts. */
struct mailed_invade {
    size_t count;
    claim_t claims[];
};

static claim_status invade_mailed(void *arg)
{
    struct mailed_invade *mail = arg;
    claim_constraint **wants = calloc(mail->count, sizeof *wants);
    if (wants == NULL)
        return FAIL_NO_MEMORY("a claim");
    const char *text = (const char *)(mail->claims + mail->count);
    for (size_t i = 0; i < mail->count; i++, text += strlen(text) + 1)
        wants[i] = claim_constraint_parse(text);
    const claim_status status = claim_invade_all(mail->count, wants, mail->claims);
    for (size_t i = 0; i < mail->count; i++)
        claim_constraint_free(wants[i]);
    free(wants);
    return status;
}

static claim_status mail_invade(size_t count, const claim_constraint *const *wants, claim_t *out)
{
    size_t size = sizeof(struct mailed_invade) + count * sizeof *out;
    for (size_t i = 0; i < count; i++)
        size += claim_constraint_print(wants[i], NULL, 0) + 1;
    struct mailed_invade *mail = calloc(1, size);
    if (mail == NULL)
        return FAIL_NO_MEMORY("a claim");
    mail->count = count;
    char *text = (char *)(mail->claims + count);
    for (size_t i = 0; i < count; i++)
        text += claim_constraint_print(wants[i], text, (size_t)((char *)mail + size - text)) + 1;
    const claim_status status = host_run(0, invade_mailed, mail, size);
    memcpy(out, mail->claims, count * sizeof *out);
    free(mail);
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
    return host_self() == 0 ? invade_on_trunk(count, wants, out, home_here)
                            : mail_invade(count, wants, out);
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

/* Every activity of a claim descends from a visitor of its home. */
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
    struct change *change = &claim->trunk.change;
    const bool changing = change->phase != CHANGE_NONE;
    claim_place home = claim->trunk.roll.shares[0].place;
    const bool home_is_here = handle_host(home.id) == host_self();
    /* Under the lock where it can be, so that a refusal gets in no reinvade's way. */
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
        close_trunk(claim);
        atomic_fetch_sub(&live_claims, 1);
        return CLAIM_OK;
    }
    pthread_mutex_lock(&claim->group.lock);
    change->phase = CHANGE_NONE;
    unlock_claim(claim);
    return status;
}

claim_status claim_retreat(claim_t claim)
{
    const claim_status status = host_run(0, retreat, &claim, sizeof claim);
    schedule_yield(this_worker); /* we may have been running on its cores */
    return status;
}

void retreat_when_idle(claim_t handle)
{
    const struct claim *claim = find_claim(handle);
    while (claim != NULL && claim_retreat(handle) == CLAIM_BUSY) {
        (void)change_end(atomic_load(&claim->trunk.change.id), &(struct requester){0}, false);
        place_drain(group_first_place(&claim->group));
        sched_yield(); /* for another thread's change that is still at work */
    }
}
