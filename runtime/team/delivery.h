/* Getting letters, and a team's failure, to members on any host. */
#pragma once

#include "net/transport.h"
#include "runtime/team/members.h"

/* To a member of this host, for the run of it that `run` counts. Fails the team if the member has
 * returned. */
void deliver_here(struct team_member *to, uint32_t run, struct letter *letter);

enum { LETTER_HEAD_BYTES = 32 };

/* To the member with this index on another host. */
void deliver_to_host(const struct team *team, unsigned host, unsigned to,
                     const struct letter_address *address, struct payload body);

/* Fail the members' collective calls on all hosts, unless they fail already. */
void team_fail(struct team *team, claim_status status, const char *why);

/* The same if the team cannot start on some host, whether or not it has started on this one. */
void team_fail_to_start(uint64_t claim_id, uint32_t serial, claim_status status, const char *why);

/* A claim has its inbox from the start, so that a host without memory still hears of a failure.
 * NULL if there is no memory; free() ends it. */
struct claim_inbox *delivery_create_inbox(void);

/* Around each run of a team across hosts. A letter that comes earlier is kept, and one that comes
 * later fails the team. */
void delivery_open(struct claim_inbox *inbox, struct team *team);
void delivery_close(struct claim_inbox *inbox);

/* Once the claim's handle is closed on this host. */
void delivery_forget(struct claim_inbox *inbox);

struct awaited_letter {
    struct team_member *member;
    struct letter_address address;
    bool has_room; /* `size` bytes at `into` */
    void *into;
    size_t size;

    bool has_come;
    struct letter *letter; /* NULL if its bytes have gone to `into` */
};

/* What the calling thread waits for, or NULL. If that thread is the one to receive the packet, the
 * letter does not pass through the mailbox. */
extern _Thread_local struct awaited_letter *awaited_by_thread
    __attribute__((tls_model("initial-exec")));
