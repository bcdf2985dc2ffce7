/* Sharing a range of indices among the cores of one place. */
#pragma once

#include "runtime/schedule/worker.h"

typedef void loop_body(size_t begin, size_t end, void *arg);

struct loop_spec {
    loop_body *body;
    void *arg;
    size_t begin, end; /* not empty */
    bool interruptible;
    uintptr_t key; /* names the user's loop, whose time is remembered */
    size_t size;   /* how many of the user's indices the range stands for */
};

claim_status loop_run(struct worker *self, const struct loop_spec *spec);

/* As claim_for(), but claim_interrupt() does not end it: for copies that must not stop halfway. */
claim_status loop_run_to_end(size_t begin, size_t end, loop_body *body, void *arg);

/* Call `fn` as a finish. */
claim_status loop_run_as_finish(struct worker *self, claim_fn *fn, void *arg);

/* Whether no other core can come to take a part of the worker's loop. */
bool loop_is_alone_for_good(const struct worker *self);
