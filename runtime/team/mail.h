/* Letters between the members of a team, on any hosts. Sending never waits.
 *
 * Members number their collective calls, and a letter belongs to one call. Within a call, whoever
 * waits for a member has first sent a letter to it, or to one that waits for it in turn. So if a
 * member has returned, or makes another call, a letter finds that out and the team fails. It also
 * keeps a sender from running ahead without bound. */
#pragma once

#include "runtime/team/members.h"

struct team_call {
    struct team_member *member;
    uint64_t number;
    uint32_t purpose; /* the same for members that make the same call */
};

/* A purpose from a name and two of the call's arguments. */
uint32_t call_purpose(const char *name, uint64_t first, uint64_t second);

/* Fails outside a team, and in one that has failed. `name` is for the error message. */
claim_status call_begin(struct team_call *call, const char *name, uint32_t purpose);

/* Fail the team on all hosts with `status` and claim_error(). Returns the team's first failure. */
claim_status call_fail(const struct team_call *call, claim_status status);

/* NULL, with the cause, if there is no memory. */
struct letter *letter_create(size_t size);

/* A failure of any call below has failed the team. This one takes the letter, which may be NULL. */
claim_status mail_send(const struct team_call *call, unsigned to, unsigned tag,
                       struct letter *letter);
claim_status mail_send_copy(const struct team_call *call, unsigned to, unsigned tag,
                            const void *bytes, size_t size);

/* With no copy: the bytes must stay until the recipient has answered. */
claim_status mail_lend(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                       size_t size);

/* Likewise, but they land at `offset` in the recipient's `values`, and the letter is empty. */
claim_status mail_put(const struct team_call *call, unsigned to, unsigned tag, const void *bytes,
                      size_t size, size_t offset);

claim_status mail_receive(const struct team_call *call, unsigned from, unsigned tag,
                          struct letter **out);

/* For a letter whose size is known. `into` may be NULL if that is 0. */
claim_status mail_receive_into(const struct team_call *call, unsigned from, unsigned tag,
                               void *into, size_t size);

/* Wait for the members at the caller's place. Each `phase` may be used once in a call. */
claim_status mail_meet_place(const struct team_call *call, unsigned phase);

struct place_ranks {
    claim_place place;
    unsigned first, count;
};

/* The members at a place. */
claim_status mail_ranks_at(const struct team_call *call, claim_place place,
                           struct place_ranks *out);

/* Around each run of a team across hosts, once its members have their ranks. */
void mail_open(struct team *team);
void mail_close(struct team *team);

/* After the member's count of runs has grown. */
void mail_member_ends(struct team_member *member);
