/* Letters between the members of a team, on any hosts. Sending never waits.
 *
 * Members number their collective calls, and a letter belongs to one call. Within a call, whoever
 * waits for a member has first sent a letter to it, or to one that waits for it in turn. So if a
 * member has returned, or makes another call, a letter finds that out (mailbox.h) and the team
 * fails. It also keeps a sender from running ahead without bound. */
#pragma once

#include "runtime/team/members.h"

struct team_call {
    struct team_member *member;
    uint32_t number;
    uint32_t purpose; /* the same for members that make the same call */
    struct kept_call kept;
};

/* A purpose from a name and two of the call's arguments. */
static inline uint32_t call_purpose(const char *name, uint64_t first, uint64_t second)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = 0;
    for (; *name != 0; name++)
        hash = hash * 31 + (unsigned char)*name;
    hash = (hash ^ first ^ first >> 32) * odd;
    hash = (hash ^ hash >> 29 ^ second ^ second >> 32) * odd;
    return (uint32_t)(hash >> 32);
}

/* Fails outside a team, and in one that has failed. `name` is for the error message. */
claim_status call_begin(struct team_call *call, const char *name, uint32_t purpose);

/* For a call that receives letters after the member has begun another. The first comes before that
 * happens, and the second after the last letter or a failure. */
static inline void call_keep_open(struct team_call *call)
{
    mailbox_keep_call(&call->member->mailbox, &call->kept);
}

static inline void call_close(const struct team_call *call)
{
    mailbox_close_call(&call->member->mailbox, &call->kept);
}

/* Fail the team on all hosts with `status` and claim_error(). Returns the team's first failure. */
claim_status call_fail(const struct team_call *call, claim_status status);

/* Members are named by their ranks. The first members of the hosts can also name each other by this
 * plus the host's index in the roster, even before there are ranks. */
#define FIRST_OF_HOST (1U << 31)

/* A failure of any call below has failed the team. This one takes the letter, which may be NULL. */
claim_status mail_send(const struct team_call *call, unsigned to, unsigned tag,
                       struct letter *letter);
claim_status mail_send_copy(const struct team_call *call, unsigned to, unsigned tag,
                            const void *bytes, size_t size);

/* With no copy if it goes to another host. The bytes must stay until the recipient has answered, or
 * mail_await_lent() has returned. Call that after a failure too; it waits for no member. */
claim_status mail_lend(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                       size_t size);
void mail_await_lent(void);

claim_status mail_receive(const struct team_call *call, unsigned from, unsigned tag,
                          struct letter **out);

/* For a letter whose size is known. `into` may be NULL if that is 0. */
claim_status mail_receive_into(const struct team_call *call, unsigned from, unsigned tag,
                               void *into, size_t size);

/* Wait for the members at the caller's place. Each `phase` may be used once in a call. */
claim_status mail_meet_place(const struct team_call *call, unsigned phase);

/* The members at a place. */
claim_status mail_ranks_at(const struct team_call *call, claim_place place,
                           struct place_ranks *out);

/* After the member's count of runs has grown. */
void mail_member_ends(struct team_member *member);
