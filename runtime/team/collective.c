/* Barriers and all-reduces, by recursive doubling: in round r, ranks that differ in bit r meet and
 * both form the same value. A rank past the largest power of two first hands its value to a lower
 * rank, and at the end gets the result from it. A barrier is an all-reduce of nothing, so members
 * that disagree about which one they are in still meet, and find out. */
#include "runtime/team/collective.h"

#include "base/element.h"
#include "base/error.h"
#include "base/sanitizer.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/activity.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/schedule/wake.h"
#include "runtime/team/host_reduce.h"
#include "runtime/team/large_reduce.h"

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

static struct meeting_side meeting_with(const struct collective *collective, unsigned partner,
                                        unsigned round)
{
    const struct team *team = collective->call.member->team;
    const unsigned rank = collective->call.member->rank;
    const unsigned lower = rank < partner ? rank : partner;
    return (struct meeting_side){collective, &team->meetings[round * team->paired + lower],
                                 &team->members[partner], rank > partner};
}

static void wake_member(const struct team_member *member)
{
    struct worker *worker = atomic_load(&member->worker);
    if (worker != NULL)
        worker_wake(worker);
}

static void arrive(const struct meeting_side *at)
{
    const struct collective *collective = at->collective;
    struct team_meeting *meeting = at->meeting;
    meeting->purpose[at->side][collective->number % 2] = collective->call.purpose;
    meeting->value[at->side][collective->number % 2] = collective->value;
    note_release(&meeting->value[at->side][collective->number % 2]);
    atomic_store(&meeting->arrivals[at->side], collective->number);
    wake_member(at->partner);
}

static bool partner_has_arrived(const struct meeting_side *at)
{
    const uint32_t arrivals = atomic_load(&at->meeting->arrivals[!at->side]);
    return (int32_t)(arrivals - at->collective->number) >= 0;
}

static bool wait_is_over(void *arg)
{
    const struct meeting_side *at = arg;
    const struct team_member *member = at->collective->call.member;
    return partner_has_arrived(at) || atomic_load(&member->team->broken) ||
           (int32_t)(atomic_load(&at->partner->runs) - atomic_load(&member->runs)) > 0;
}

static claim_status break_team(const struct collective *collective, const char *why)
{
    return call_fail(&collective->call, FAIL(CLAIM_INVALID, "%s", why));
}

static void expect_meeting(const struct collective *collective)
{
    const struct local_claim *local = collective->call.member->team->finish->team;
    wait_graph_expect(
        wait_id_of_meeting(atomic_load(&local->id), (uint32_t)collective->call.number));
}

static claim_status await_partner(struct meeting_side *at, uint64_t *theirs)
{
    const struct collective *collective = at->collective;
    for (int polls = workers_spin ? EAGER_POLLS : 0; !partner_has_arrived(at); polls--) {
        if (polls > 0) {
            spin_pause();
            continue;
        }
        expect_meeting(collective);
        worker_wait(this_worker, wait_is_over, at, NULL);
        wait_graph_expect(0);
        if (!partner_has_arrived(at))
            return break_team(collective, TEAM_MEMBER_RETURNED);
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

    const unsigned extra = member->rank ^ team->paired;
    if (member->rank >= team->paired) {
        struct meeting_side with_paired = meeting_with(collective, extra, team->rounds);
        arrive(&with_paired);
        return await_partner(&with_paired, &collective->value);
    }

    struct meeting_side with_extra = {0};
    claim_status status = CLAIM_OK;
    if (extra < team->count) {
        with_extra = meeting_with(collective, extra, team->rounds);
        status = absorb(collective, &with_extra);
    }
    for (unsigned round = 0; status == CLAIM_OK && round < team->rounds; round++) {
        struct meeting_side at = meeting_with(collective, member->rank ^ 1U << round, round);
        arrive(&at);
        status = absorb(collective, &at);
    }
    if (status == CLAIM_OK && with_extra.meeting != NULL)
        arrive(&with_extra);
    return status;
}

void collective_member_ends(struct team_member *member)
{
    const struct team *team = member->team;
    atomic_fetch_add(&member->runs, 1);
    mail_member_ends(member);
    for (unsigned round = 0; round <= team->rounds; round++)
        if ((member->rank ^ 1U << round) < team->count)
            wake_member(&team->members[member->rank ^ 1U << round]);
}

/* Between two local meetings, the root member exchanges this host's values with the other hosts. */
static claim_status meet_across_hosts(struct collective *collective,
                                      const struct host_reduction *reduction)
{
    struct team_member *member = collective->call.member;
    claim_status status = meet_all(collective);
    if (status == CLAIM_OK && member->rank == member->team->root) {
        expect_meeting(collective);
        status = reduce_across_hosts(member->team, collective->call.purpose, reduction);
        if (status != CLAIM_OK)
            status = call_fail(&collective->call, status);
        wait_graph_expect(0);
    }
    return status != CLAIM_OK ? status : meet_all(collective);
}

static claim_status meet_everywhere(struct collective *collective)
{
    return collective->call.member->team->across != NULL
               ? meet_across_hosts(collective, &(struct host_reduction){0})
               : meet_all(collective);
}

void claim_barrier(void)
{
    struct collective barrier = {0};
    claim_status status = call_begin(&barrier.call, "claim_barrier", 0);
    if (status == CLAIM_OK)
        status = meet_everywhere(&barrier);
    if (status != CLAIM_OK)
        finish_report(status);
}

/* Each member reduces one slice of everyone's values, in the order of ranks. */
static void reduce_slice(const struct team_member *member, element_combiner *combine, size_t size)
{
    const struct team *team = member->team;
    const size_t per_line = CACHE_LINE / size;
    const size_t each = (member->count / team->count + per_line) / per_line * per_line;
    const size_t first = each * member->rank;
    if (first >= member->count)
        return;
    const size_t count = member->count - first < each ? member->count - first : each;
    char *sum = (char *)team->members[0].values + first * size;
    for (unsigned rank = 1; rank < team->count; rank++)
        combine(sum, (char *)team->members[rank].values + first * size, count);
    for (unsigned rank = 1; rank < team->count; rank++)
        memmove((char *)team->members[rank].values + first * size, sum, count * size);
}

claim_status claim_all_reduce(void *values, size_t count, claim_type type, claim_op op)
{
    const uint32_t purpose = (uint32_t)(count ^ count >> 26) << 6 | (uint32_t)type << 2 | op;
    struct collective collective = {0};
    claim_status status = call_begin(&collective.call, "claim_all_reduce", purpose);
    if (status != CLAIM_OK)
        return status;
    element_combiner *combine = element_combiner_for(type, op);
    if (combine == NULL)
        return break_team(&collective, claim_error());
    if (values == NULL && count > 0)
        return break_team(&collective, "claim_all_reduce was given no values");

    struct team_member *member = collective.call.member;
    const size_t size = element_size(type);
    const bool small = count <= sizeof collective.value / size;
    member->values = values;
    member->count = count;
    if (member->team->across != NULL && count >= LARGE_REDUCE_BYTES / size) {
        status = meet_everywhere(&collective);
        if (status == CLAIM_OK)
            status = reduce_large(&collective.call, combine, size);
        return status == CLAIM_OK ? meet_everywhere(&collective) : status;
    }
    if (member->team->across != NULL) {
        const bool exact = type >= CLAIM_I8 && type <= CLAIM_U64;
        return meet_across_hosts(&collective,
                                 &(struct host_reduction){combine, size, count, small, exact});
    }
    if (small) {
        collective.combine = combine;
        collective.count = count;
        if (count > 0)
            memcpy(&collective.value, values, count * size);
        status = meet_all(&collective);
        if (status == CLAIM_OK && count > 0)
            memcpy(values, &collective.value, count * size);
        return status;
    }

    status = meet_all(&collective);
    if (status != CLAIM_OK)
        return status;
    reduce_slice(member, combine, size);
    return meet_all(&collective);
}
