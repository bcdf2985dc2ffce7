#include "wait.h"

#include "ctrl_c.h"
#include "interruptible.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* Too short for a person to notice. */
static const struct timespec look_period = {.tv_nsec = 50000000};

static LIST_HEAD(, interruptible) running; /* under the GIL */

/* Twice the number running, plus WATCHED while there is a watcher. It ends only from WATCHED alone,
 * so code that finds the bit set is looked after. */
enum { WATCHED = 1, ONE_RUNNING = 2 };
static atomic_uint state;

static void raise_in_all(void)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    struct interruptible *code = NULL;
    LIST_FOREACH (code, &running, link) {
        const bool must_end = claim_interrupted() || (code->is_for_main && ctrl_c_was_pressed());
        if (code->was_raised || !must_end)
            continue;
        PyThreadState_SetAsyncExc(code->thread, PyExc_KeyboardInterrupt);
        code->was_raised = true;
    }
    PyGILState_Release(gil);
}

static void *watch(void *Py_UNUSED(nothing))
{
    for (;;) {
        nanosleep(&look_period, NULL);
        unsigned idle = WATCHED;
        if (atomic_compare_exchange_strong(&state, &idle, 0))
            return NULL;
        if (claim_interrupted() || ctrl_c_was_pressed())
            raise_in_all();
    }
}

static void forget_parent(void)
{
    state &= ~(unsigned)WATCHED;
}

static void start_watcher(void)
{
    static bool follows_forks;
    if (!follows_forks)
        follows_forks = pthread_atfork(NULL, NULL, forget_parent) == 0;
    pthread_t thread;
    state |= WATCHED;
    if (pthread_create(&thread, NULL, watch, NULL) == 0)
        pthread_detach(thread);
    else
        state &= ~(unsigned)WATCHED;
}

void interruptible_begin(struct interruptible *code, bool is_for_main)
{
    *code =
        (struct interruptible){.thread = (unsigned long)pthread_self(), .is_for_main = is_for_main};
    LIST_INSERT_HEAD(&running, code, link);
    if ((atomic_fetch_add(&state, ONE_RUNNING) & WATCHED) == 0)
        start_watcher();
}

void interruptible_end(struct interruptible *code)
{
    LIST_REMOVE(code, link);
    state -= ONE_RUNNING;
    if (code->was_raised) /* It must not hit the next code on this thread. */
        PyThreadState_SetAsyncExc(code->thread, NULL);
}
