#include <Python.h>

#include "ctrl_c.h"

#include <claims.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* Short beside the handling of a Ctrl-C, which is all that a thread waits for here. */
static const struct timespec look_period = {.tv_nsec = 1000000};

/* One word, so that the handler never interrupts a call that is just beginning. */
enum { MAIN_WAITS = 1, PRESSED = 2, PRESSED_AGAIN = 4, ONE_OTHER = 8 };
static atomic_uint state;
static struct sigaction python_action;

static void on_sigint(int number)
{
    python_action.sa_handler(number);
    unsigned old = atomic_load(&state);
    do {
        if ((old & MAIN_WAITS) == 0)
            return;
    } while (!atomic_compare_exchange_weak(&state, &old,
                                           old | ((old & PRESSED) != 0 ? PRESSED_AGAIN : PRESSED)));
    if (old < ONE_OTHER || (old & PRESSED) != 0)
        claim_interrupt();
}

/* signal.signal() removes our handler, and notebooks call it for each cell. A look costs as much as
 * a small kernel, so there is one in each tick of the coarse clock. A handler of the program's own
 * is left alone: it may not want the work to be cut short. */
static void chain_sigint(bool (*sigint_raises)(void))
{
    static struct timespec last_look;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec == last_look.tv_nsec && now.tv_sec == last_look.tv_sec)
        return;
    last_look = now;
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) != 0 || action.sa_handler == on_sigint ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        (action.sa_flags & SA_SIGINFO) != 0 || !sigint_raises())
        return;
    python_action = action;
    action.sa_handler = on_sigint;
    sigaction(SIGINT, &action, NULL);
}

void ctrl_c_main_begin(bool (*sigint_raises)(void))
{
    chain_sigint(sigint_raises);
    state |= MAIN_WAITS;
}

void ctrl_c_main_end(void)
{
    const unsigned old = atomic_fetch_and(&state, ~(unsigned)MAIN_WAITS);
    if (claim_interrupted()) {
        PyThreadState *thread = PyEval_SaveThread();
        (void)claim_resume();
        PyEval_RestoreThread(thread);
    }
    if ((old & PRESSED) != 0)
        state &= ~(unsigned)(PRESSED | PRESSED_AGAIN);
}

void ctrl_c_other_begin(void)
{
    for (;;) {
        unsigned old = atomic_load(&state);
        if ((old & (PRESSED | PRESSED_AGAIN)) == PRESSED) {
            PyThreadState *thread = PyEval_SaveThread();
            nanosleep(&look_period, NULL);
            PyEval_RestoreThread(thread);
        } else if (atomic_compare_exchange_strong(&state, &old, old + ONE_OTHER)) {
            return;
        }
    }
}

void ctrl_c_other_end(void)
{
    if (atomic_fetch_sub(&state, ONE_OTHER) == (ONE_OTHER | PRESSED | MAIN_WAITS))
        claim_interrupt();
}

bool ctrl_c_was_pressed(void)
{
    return (atomic_load(&state) & PRESSED) != 0;
}

void ctrl_c_forget_parent(void)
{
    state = 0;
}
