/* Barriers and all-reduces. The members of a host meet by recursive doubling (doubling.h), and up
 * to 8 bytes of values go with them. A barrier is an all-reduce of nothing, so members that
 * disagree about which one they are in still meet, and find out. */
#include "runtime/team/collective.h"

#include "base/element.h"
#include "base/error.h"
#include "base/sanitizer.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/team/host_reduce.h"
#include "runtime/team/slices.h"

#include <claims/team.h>

/* A few microseconds of nothing but polling, which is how long most barriers take. */
enum { EAGER_POLLS = 128 };

struct collective {
    struct team_call call;
    uint32_t number; /* of the meeting */
    uint64_t value;  /* up to 8 bytes of elements */
    element_combiner *combine;
    size_t count;
};

struct meeting_side {
    const struct collective *collective;
    struct team_meeting *meeting;
    const struct team_member *partner;
    unsigned side; /* ours: 0 for the lower rank */
};

/* The round after the last is that of the pairs, whose members share a virtual rank. */
static struct meeting_side meeting_with(const struct collective *collective, unsigned partner,
                                        unsigned round)
{
    const struct team *team = collective->call.member->team;
    const unsigned rank = collective->call.member->rank;
    const unsigned virtual_rank =
        doubling_virtual_rank(team->shape, rank < partner ? rank : partner);
    return (struct meeting_side){collective,
                                 &team->meetings[round * team->shape.power + virtual_rank],
                                 &team->members[partner], rank > partner};
}

static void arrive(const struct meeting_side *at)
{
    const struct collective *collective = at->collective;
    struct team_meeting *meeting = at->meeting;
    meeting->purpose[at->side][collective->number % 2] = collective->call.purpose;
    meeting->value[at->side][collective->number % 2] = collective->value;
    note_release(&meeting->value[at->side][collective->number % 2]);
    atomic_store(&meeting->arrivals[at->side], collective->number);
    member_wake(at->partner);
}

static bool partner_has_arrived(const struct meeting_side *at)
{
    const uint32_t arrivals = atomic_load(&at->meeting->arrivals[!at->side]);
    return (int32_t)(arrivals - at->collective->number) >= 0;
}

/* For a partner that has not arrived: in a later call, it never will. */
static bool members_disagree(const struct meeting_side *at)
{
    struct member_mailbox *own = &at->collective->call.member->mailbox;
    return mailbox_has_stray(own) ||
           (int32_t)(atomic_load(&at->partner->mailbox.calls) - atomic_load(&own->calls)) > 0;
}

static bool wait_is_over(void *arg)
{
    const struct meeting_side *at = arg;
    const struct team_member *member = at->collective->call.member;
    return partner_has_arrived(at) || atomic_load(&member->team->broken) || members_disagree(at) ||
           (int32_t)(atomic_load(&at->partner->runs) - atomic_load(&member->runs)) > 0;
}

static claim_status break_team(const struct collective *collective, const char *why)
{
    return call_fail(&collective->call, FAIL(CLAIM_INVALID, "%s", why));
}

static claim_status await_partner(struct meeting_side *at, uint64_t *theirs)
{
    const struct collective *collective = at->collective;
    for (int polls = workers_spin ? EAGER_POLLS : 0; !partner_has_arrived(at); polls--) {
        if (polls > 0) {
            spin_pause();
            continue;
        }
        const struct local_claim *local = collective->call.member->team->finish->team;
        worker_wait(this_worker, wait_is_over, at, NULL,
                    wait_id_of_meeting(atomic_load(&local->id), collective->call.number));
        if (!partner_has_arrived(at))
            return break_team(collective,
                              members_disagree(at) ? TEAM_MEMBERS_DISAGREE : TEAM_MEMBER_RETURNED);
    }
    const unsigned parity = collective->number % 2;
    note_acquire(&at->meeting->value[!at->side][parity]);
    if (at->meeting->purpose[!at->side][parity] != collective->call.purpose)
        return break_team(collective, TEAM_MEMBERS_DISAGREE);
    *theirs = at->meeting->value[!at->side][parity];
    return CLAIM_OK;
}

static claim_status absorb(struct collective *collective, struct meeting_side *at)
{
    uint64_t values[2] = {collective->value, collective->value};
    const claim_status status = await_partner(at, &values[!at->side]);
    if (status == CLAIM_OK && collective->combine != NULL) {
        collective->combine(&values[0], &values[1], collective->count);
        collective->value = values[0];
    }
    return status;
}

static claim_status meet_all(struct collective *collective)
{
    struct team_member *member = collective->call.member;
    const struct team *team = member->team;
    collective->number = ++member->collectives;

    struct meeting_side in_pair = {0};
    claim_status status = CLAIM_OK;
    if (doubling_is_paired(team->shape, member->rank)) {
        in_pair = meeting_with(collective, member->rank ^ 1, team->shape.rounds);
        if (member->rank % 2 == 1) {
            arrive(&in_pair);
            return await_partner(&in_pair, &collective->value);
        }
        status = absorb(collective, &in_pair);
    }
    for (unsigned round = 0; status == CLAIM_OK && round < team->shape.rounds; round++) {
        struct meeting_side at = meeting_with(collective, member_partner_in(member, round), round);
        arrive(&at);
        status = absorb(collective, &at);
    }
    if (status == CLAIM_OK && in_pair.meeting != NULL)
        arrive(&in_pair);
    return status;
}

void collective_member_ends(struct team_member *member)
{
    atomic_fetch_add(&member->runs, 1);
    mail_member_ends(member);
    member_wake_partners(member);
}

typedef claim_status reduction_step(const struct team_call *call,
                                    const struct reduction *reduction);

/* A member whose call fails must not return while another is at work on its values. It sets
 * `broken` and then reads `borrows`, and this does the reverse. */
static claim_status borrow_values(const struct collective *collective, reduction_step *step,
                                  const struct reduction *reduction)
{
    struct team_member *member = collective->call.member;
    atomic_store(&member->borrows, true);
    const claim_status status = atomic_load(&member->team->broken)
                                    ? break_team(collective, TEAM_MEMBER_RETURNED)
                                    : step(&collective->call, reduction);
    atomic_store(&member->borrows, false);
    if (atomic_load(&member->team->broken))
        team_break(member->team);
    return status;
}

static bool nobody_borrows(void *arg)
{
    const struct team *team = arg;
    for (unsigned rank = 0; rank < team->count; rank++)
        if (atomic_load(&team->members[rank].borrows))
            return false;
    return true;
}

static claim_status reduce_on_one_host(const struct team_call *call,
                                       const struct reduction *reduction)
{
    slice_fold(call, reduction);
    return slice_spread(call, reduction);
}

static claim_status reduce_alone(const struct team_call *call, const struct reduction *reduction)
{
    slice_fold(call, reduction);
    const claim_status status = reduce_across_hosts(call, reduction);
    return status == CLAIM_OK ? slice_spread(call, reduction) : status;
}

static claim_status reduce_together(struct collective *collective,
                                    const struct reduction *reduction)
{
    claim_status status = borrow_values(collective, slice_fold, reduction);
    if (status == CLAIM_OK)
        status = meet_all(collective);
    if (status == CLAIM_OK && collective->call.member->rank == 0)
        status = borrow_values(collective, reduce_across_hosts, reduction);
    if (status == CLAIM_OK)
        status = meet_all(collective);
    return status == CLAIM_OK ? borrow_values(collective, slice_spread, reduction) : status;
}

/* The members' values stay where they are, between two meetings. */
static claim_status reduce_in_place(struct collective *collective,
                                    const struct reduction *reduction)
{
    const struct team_member *member = collective->call.member;
    struct team *team = member->team;
    if (team->count == 1)
        return team->across != NULL ? reduce_across_hosts(&collective->call, reduction) : CLAIM_OK;
    claim_status status = meet_all(collective);
    if (status == CLAIM_OK) {
        if (team->across == NULL)
            status = borrow_values(collective, reduce_on_one_host, reduction);
        else if (!is_one_slice(reduction))
            status = reduce_together(collective, reduction);
        else if (member->rank == 0)
            status = borrow_values(collective, reduce_alone, reduction);
    }
    if (status == CLAIM_OK)
        status = meet_all(collective);
    if (status != CLAIM_OK)
        worker_wait(this_worker, nobody_borrows, team, NULL, 0);
    return status;
}

void claim_barrier(void)
{
    struct collective barrier = {0};
    claim_status status = call_begin(&barrier.call, "claim_barrier", 0);
    if (status == CLAIM_OK)
        status = barrier.call.member->team->across != NULL
                     ? reduce_in_place(&barrier, &(struct reduction){0})
                     : meet_all(&barrier);
    if (status != CLAIM_OK)
        finish_report(status);
}

static claim_status all_reduce(const struct team_call *call, void *values,
                               const struct reduction *reduction)
{
    struct collective collective = {.call = *call};
    const size_t bytes = reduction->count * reduction->size;
    if (call->member->team->across != NULL || bytes > sizeof collective.value) {
        call->member->values = values;
        return reduce_in_place(&collective, reduction);
    }
    collective.combine = reduction->combine;
    collective.count = reduction->count;
    if (bytes > 0)
        memcpy(&collective.value, values, bytes);
    const claim_status status = meet_all(&collective);
    if (status == CLAIM_OK && bytes > 0)
        memcpy(values, &collective.value, bytes);
    return status;
}

claim_status call_all_reduce(const struct team_call *call, void *values, size_t count, size_t size,
                             element_combiner *combine)
{
    return all_reduce(call, values, &(struct reduction){combine, size, count, false});
}

claim_status claim_all_reduce(void *values, size_t count, claim_type type, claim_op op)
{
    struct team_call call;
    const claim_status status =
        call_begin(&call, "claim_all_reduce", call_purpose("", count, type * 16U + op));
    if (status != CLAIM_OK)
        return status;
    element_combiner *combine = element_combiner_for(type, op);
    if (combine == NULL)
        return call_fail(&call, CLAIM_INVALID);
    if (values == NULL && count > 0)
        return call_fail(&call, FAIL(CLAIM_INVALID, "claim_all_reduce was given no values"));
    const size_t size = element_size(type);
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX)
        return call_fail(&call,
                         FAIL(CLAIM_INVALID, "claim_all_reduce was given %zu values", count));
    return all_reduce(&call, values, &(struct reduction){combine, size, count, op == CLAIM_SUM});
}
