#include "runtime/team/mail.h"

#include "base/handle.h"
#include "base/spin.h"
#include "net/host.h"
#include "net/link.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/wait.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/team/delivery.h"

#include <stdlib.h>

/* A few microseconds of nothing but polling, which is how long most letters take. */
enum { EAGER_POLLS = 64 };

/* Tags from here on are those of mail_meet_place(). */
enum { FIRST_PLACE_TAG = 1 << 30, TAGS_OF_A_PHASE = 32 };

claim_status call_fail(const struct team_call *call, claim_status status)
{
    struct team *team = call->member->team;
    const char *why = claim_error();
    team_fail(team, status, why);
    atomic_store(&team->broken, true); /* the first to fail may not have got so far */
    first_failure_peek(&team->failure.of_calls, &status, &why);
    scope_fail(team->finish, status, why);
    return FAIL(status, "%s", why);
}

claim_status call_begin(struct team_call *call, const char *name, uint32_t purpose)
{
    struct team_member *member = running_member(this_worker);
    if (member == NULL)
        return FAIL(CLAIM_INVALID, "%s was called by an activity that is no member of a team",
                    name);
    const uint32_t number = atomic_load_explicit(&member->mailbox.calls, memory_order_relaxed) + 1;
    *call = (struct team_call){.member = member, .number = number, .purpose = purpose};
    if (atomic_load_explicit(&member->team->broken, memory_order_relaxed))
        return call_fail(
            call, FAIL(CLAIM_INVALID, "an earlier barrier or all-reduce of this team failed"));
    if (!mailbox_begin_call(&member->mailbox, number, purpose))
        return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE));
    return CLAIM_OK;
}

void mail_member_ends(struct team_member *member)
{
    if (!mailbox_reset(&member->mailbox))
        team_fail(member->team, CLAIM_INVALID, TEAM_MEMBER_RETURNED);
}

claim_status mail_ranks_at(const struct team_call *call, claim_place place, struct place_ranks *out)
{
    const claim_status status = team_ranks_at(call->member->team, place, out);
    return status == CLAIM_OK ? status : call_fail(call, status);
}

struct letter_route {
    unsigned host, index;
    struct letter_address address;
};

static struct letter_route find_route(const struct team_call *call, unsigned to, unsigned tag)
{
    const struct team_roster *roster = call->member->team->across;
    struct letter_address address = {call->number, call->purpose, call->member->public_rank, tag};
    if (roster == NULL)
        return (struct letter_route){host_self(), to, address};
    if (to >= FIRST_OF_HOST) {
        address.from = FIRST_OF_HOST + roster->own_index;
        return (struct letter_route){roster->hosts[to - FIRST_OF_HOST].host, 0, address};
    }
    const struct roster_place *at = roster_place_of(roster, to);
    return (struct letter_route){handle_host(at->place.id), at->first_member + to - at->first_rank,
                                 address};
}

/* If `body` has something to free, that is a letter with its bytes. */
static claim_status dispatch(const struct team_call *call, unsigned to, unsigned tag,
                             struct payload body, bool is_lent)
{
    const struct team_member *self = call->member;
    const struct letter_route route = find_route(call, to, tag);
    if (route.host != host_self()) {
        if (!is_lent && !payload_keep(&body, LETTER_HEAD_BYTES))
            return call_fail(call, CLAIM_NO_MEMORY);
        deliver_to_host(self->team, route.host, route.index, &route.address, body);
        return CLAIM_OK;
    }
    struct letter *letter = body.to_free != NULL ? body.to_free : letter_create(body.size);
    if (letter == NULL)
        return call_fail(call, CLAIM_NO_MEMORY);
    if (body.to_free == NULL && body.size > 0)
        memcpy(letter->bytes, body.bytes, body.size);
    letter->address = route.address;
    deliver_here(&self->team->members[route.index],
                 atomic_load_explicit(&self->runs, memory_order_relaxed), letter);
    return CLAIM_OK;
}

claim_status mail_send(const struct team_call *call, unsigned to, unsigned tag,
                       struct letter *letter)
{
    if (letter == NULL)
        return call_fail(call, CLAIM_NO_MEMORY);
    return dispatch(call, to, tag, (struct payload){letter->bytes, letter->size, letter}, false);
}

claim_status mail_send_copy(const struct team_call *call, unsigned to, unsigned tag,
                            const void *bytes, size_t size)
{
    return dispatch(call, to, tag, (struct payload){bytes, size, NULL}, false);
}

claim_status mail_lend(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                       size_t size)
{
    return dispatch(call, to, tag, (struct payload){bytes, size, NULL}, true);
}

void mail_await_lent(void)
{
    link_await_lent();
}

static void look_in_mailbox(struct awaited_letter *awaited)
{
    awaited->letter = mailbox_take(&awaited->member->mailbox, &awaited->address);
    awaited->has_come = awaited->letter != NULL;
}

static bool wait_is_over(void *arg)
{
    struct awaited_letter *awaited = arg;
    const struct team_member *member = awaited->member;
    if (!awaited->has_come && atomic_load(&member->mailbox.arrived) != NULL)
        look_in_mailbox(awaited);
    return awaited->has_come || member->mailbox.has_stray || atomic_load(&member->team->broken);
}

static claim_status await_letter(const struct team_call *call, struct awaited_letter *awaited)
{
    struct awaited_letter *outer = awaited_by_thread;
    awaited_by_thread = awaited;
    look_in_mailbox(awaited);
    for (int polls = workers_spin ? EAGER_POLLS : 0; polls > 0 && !wait_is_over(awaited); polls--)
        if (call->member->team->across != NULL)
            link_poll();
        else
            spin_pause();
    if (!awaited->has_come) {
        const struct local_claim *local = call->member->team->finish->team;
        /* A partner may be in a meeting that this member has left out. It says that it sleeps and
         * then reads `calls`, so this writes `calls` again, in order, before it looks who sleeps.
         */
        atomic_fetch_add(&call->member->mailbox.calls, 0);
        member_wake_partners(call->member);
        worker_wait(this_worker, wait_is_over, awaited, NULL,
                    wait_id_of_meeting(atomic_load(&local->id), call->number));
    }
    awaited_by_thread = outer;
    const bool agrees = !call->member->mailbox.has_stray;
    if (agrees && !awaited->has_come)
        return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBER_RETURNED));
    const struct letter *letter = awaited->letter;
    if (agrees && (letter == NULL || !awaited->has_room || letter->size == awaited->size))
        return CLAIM_OK;
    free(awaited->letter);
    awaited->letter = NULL;
    return call_fail(call, FAIL(CLAIM_INVALID, "%s", TEAM_MEMBERS_DISAGREE));
}

claim_status mail_receive(const struct team_call *call, unsigned from, unsigned tag,
                          struct letter **out)
{
    struct awaited_letter awaited = {.member = call->member,
                                     .address = {call->number, call->purpose, from, tag}};
    const claim_status status = await_letter(call, &awaited);
    *out = awaited.letter;
    return status;
}

claim_status mail_receive_into(const struct team_call *call, unsigned from, unsigned tag,
                               void *into, size_t size)
{
    struct awaited_letter awaited = {.member = call->member,
                                     .address = {call->number, call->purpose, from, tag},
                                     .has_room = true,
                                     .into = into,
                                     .size = size};
    const claim_status status = await_letter(call, &awaited);
    if (awaited.letter != NULL && size > 0)
        memcpy(into, awaited.letter->bytes, size);
    free(awaited.letter);
    return status;
}

/* A dissemination barrier: in round r, a member hears from the one 2^r before it. */
claim_status mail_meet_place(const struct team_call *call, unsigned phase)
{
    const struct team_member *self = call->member;
    const unsigned own = self->place_rank, size = self->place_size;
    const unsigned first = self->public_rank - own;
    unsigned tag = FIRST_PLACE_TAG + phase * TAGS_OF_A_PHASE;
    claim_status status = CLAIM_OK;
    for (unsigned distance = 1; distance < size && status == CLAIM_OK; distance *= 2, tag++) {
        status = mail_send_copy(call, first + (own + distance) % size, tag, NULL, 0);
        if (status == CLAIM_OK)
            status = mail_receive_into(call, first + (own + size - distance) % size, tag, NULL, 0);
    }
    return status;
}
