/* The header of a remote call or transfer, and the replies that its caller waits for. */
#pragma once

#include "base/error.h"
#include "net/link.h"

enum manner { SHORT = 0, MAY_WAIT = 1, COPY_BACK = 2, READ = 4, WRITE = 8 };
/* What a caller waits on. */
struct answers {
    _Atomic unsigned missing;
    _Atomic claim_status status;
    void *into;
    char why[ERROR_CAPACITY];
};

/* Its pointer is the caller's, and only handed back. */
struct question {
    _Alignas(max_align_t) struct answers *answers;
    uint64_t fn;
    size_t bytes; /* to read */
    unsigned manner, from;
};

/* None is missing yet. The body of a successful reply goes to `into`. */
void replies_init(struct answers *answers, void *into);
void replies_count_one(struct answers *answers);

/* Wait until none is missing. Returns the first failure, with its cause. */
claim_status replies_wait(struct answers *answers);

/* On the called host. After a failure, claim_error() is sent instead of the body. */
void call_reply(const struct question *question, claim_status status, struct payload body);
