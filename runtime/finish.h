/* Spawning and finishing, for the rest of the runtime. */
#pragma once

#include "runtime/worker.h"

/* NULL, with the cause, if there is no memory. */
struct scope *finish_open(struct worker *self);
claim_status finish_close(struct worker *self, struct scope *finish);

/* Call `fn` inside the current scope, and end any finish that it leaves open. */
void finish_call(struct worker *self, claim_fn *fn, void *arg);

/* Run an activity that holds a count of `scope`, then what it left in the deque, and give the
 * count up. */
void finish_run_counted(struct worker *self, struct scope *scope, struct place *place, claim_fn *fn,
                        void *arg);

/* For calls that return nothing: pass the failure in claim_error() to the enclosing finish. */
void finish_report(claim_status status);

/* The calling worker if it runs an activity; otherwise NULL, with a sentence about `call`. */
struct worker *activity_worker(const char *call);

/* From an activity: call this once, as the last thing that the outermost activity on the thread
 * does. For releasing what an activity should not have left behind. */
void activity_tidy_up_with(void (*tidy_up)(void));

/* CLAIM_INVALID, with a sentence about `call`, unless this is a closure. */
claim_status closure_check(const char *call, claim_fn *fn, const void *arg, size_t size);
