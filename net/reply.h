/* The header of a remote call or transfer, and the replies that its caller waits for. */
#pragma once

#include "base/error.h"
#include "net/link.h"

enum call_flags { SHORT = 0, MAY_WAIT = 1, COPY_BACK = 2, READ = 4, WRITE = 8 };
/* What a caller waits on. */
struct call_replies {
    _Atomic unsigned missing;
    _Atomic claim_status status;
    void *into;
    uint32_t caller;                              /* a number of the thread that waits */
    void (*on_all)(struct call_replies *replies); /* if it is set, nobody waits */
    char why[ERROR_CAPACITY];
};

/* `replies` is an address on the calling host, which the called host only sends back. */
struct call_header {
    _Alignas(max_align_t) struct call_replies *replies;
    uint64_t fn;
    size_t bytes; /* to read, or of one closure */
    unsigned flags, from;
    size_t offset; /* of the reply's body, from `into` */
};

/* None is missing yet. The body of a successful reply goes to `into`. */
void replies_init(struct call_replies *replies, void *into);
void replies_count_one(struct call_replies *replies);

/* Keep a failure, with claim_error(), if it is the first. */
void replies_note(struct call_replies *replies, claim_status status);

/* The first failure, with its cause. */
claim_status replies_status(const struct call_replies *replies);

/* Wait until none is missing. Returns the first failure, with its cause. */
claim_status replies_wait(struct call_replies *replies);

/* On the called host. After a failure, claim_error() is sent instead of the body. */
void call_reply(const struct call_header *header, claim_status status, struct payload body);
