/* Finishing a system call that a ptrace stop has cut short.
 *
 * The kernel starts most calls again by itself. But some waits fail with EINTR, and a transfer
 * returns the count that it has reached. Such a wait is started again here, and such a transfer is
 * continued in its own thread, which then gets the whole count. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* arm64 shows a tracer neither which call has ended nor its first argument. */
#ifdef __x86_64__
#define CUT_CALLS_ARE_MENDED 1
#else
#define CUT_CALLS_ARE_MENDED 0
#endif

struct cut_call;

/* For a thread that is stopped, before it is detached. Unless this returns NULL, the thread now
 * runs the rest of a transfer, and dies if this process does. The caller frees the result. */
struct cut_call *cut_call_mend(pid_t thread);

/* At each later stop of that thread. Returns false, and leaves it stopped, once it can be detached.
 * As without a tracer, a signal that stops the thread or has a handler ends the transfer early. */
bool cut_call_go_on(struct cut_call *call, const siginfo_t *stop);

/* End the transfer as soon as the thread is outside a call, with the count so far. It stops soon.
 */
void cut_call_abandon(struct cut_call *call);

/* The signal that a thread was about to take at that stop, or 0. */
int cut_call_signal_of(const siginfo_t *stop);
