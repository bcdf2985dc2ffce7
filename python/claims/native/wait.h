/* Calling Claims from Python: the GIL, Ctrl-C and errors. */
#pragma once

#include <Python.h>
#include <claims.h>

typedef claim_status wait_fn(void *arg);

/* Call `fn` without the GIL, as an activity of `claim` unless its id is 0. Ctrl-C interrupts it.
 * Returns false if an exception has been set. */
bool wait_for(claim_t claim, wait_fn *fn, void *arg);

/* The same, for a function that returns None. */
PyObject *wait_then_none(claim_t claim, wait_fn *fn, void *arg);

/* Set the exception for a failed call, with claim_error() unless there is a `cause`. Gives NULL. */
PyObject *raise_status(claim_status status, const char *cause);

/* Where the calling thread's kernels and pipelines run: in the claim that it is an activity of, or
 * else in its own, which it has invaded last. Id 0 is none. */
claim_t usual_claim(void);

/* Set the thread's own claim. The main thread also leaves the last one, and enters this one if
 * `enters`, which makes each call 10 µs shorter. Returns as wait_then_none(). */
PyObject *set_own_claim(claim_t claim, bool enters);

bool main_is_entered(void);

/* Whether it is entered and in no wait, so that no other work can run on its core. */
bool main_keeps_core(void);

/* Whether the calling thread is the main one, or runs a function that was called for it. */
bool works_for_main(void);

/* What a called function must know of its caller. */
struct caller {
    bool is_main;  /* as works_for_main() */
    bool is_alone; /* No other Python code runs beside the call. */
};

struct caller this_caller(void);

/* A function that runs at a place may wait for other Python code, which may need its core. So it
 * lets other activities use the core, unless there is no such code. All of these need the GIL. */
struct called {
    struct caller caller;
    bool shares_core;
    struct called *outer;
};

void called_begin(struct called *function, struct caller caller);
void called_end(const struct called *function);

/* For a called function that is about to start a thread. Elsewhere it does nothing. */
void share_core(void);

/* Call a function of the package, such as "claims._calls" and "serve". `cache` keeps it. Consumes
 * `arguments`, which is a tuple or NULL after a failure. */
PyObject *call_package(PyObject **cache, const char *module, const char *name, PyObject *arguments);

/* Take the GIL on any thread, for PyGILState_Release(). */
PyGILState_STATE take_gil(void);

/* Report the pending exception to the enclosing finish, and clear it. */
void fail_with_exception(void);

bool wait_init(void);
