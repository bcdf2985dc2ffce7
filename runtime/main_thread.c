#include "runtime/main_thread.h"

#include "base/thread_key.h"
#include "base/timing.h"
#include "os-shim/linux.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/place/standstill.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static sigset_t main_mask;

/* An activity that nobody waits for counts as a thread of the program, even while it has no core.
 * No other thread may take signals then, so this one stands in for the main thread. */
static void exit_after_last_thread(void *unused)
{
    (void)unused;
    sigset_t all;
    sigfillset(&all);
    for (uint64_t last_look = 0;; sleep_for(POLL_NS)) {
        const bool is_alone = own_threads_are_alone();
        pthread_sigmask(SIG_SETMASK, is_alone ? &main_mask : &all, NULL);
        if (!is_alone)
            last_look = 0;
        else if (process_stands_still(&last_look))
            exit(EXIT_SUCCESS);
    }
}

static void at_main_thread_exit(void *unused)
{
    struct process_facts process;
    pthread_sigmask(SIG_SETMASK, NULL, &main_mask);
    if (process_read(getpid(), &process) && process.thread_count > 1)
        (void)service_start(exit_after_last_thread, unused);
}

void main_thread_watch(void)
{
    static struct thread_key key = {.at_exit = at_main_thread_exit};
    if (linux_gettid() == getpid())
        (void)thread_key_set(&key, &key);
}
