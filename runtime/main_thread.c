#include "runtime/main_thread.h"

#include "base/thread_key.h"
#include "base/timing.h"
#include "os-shim/linux.h"
#include "os-shim/own_threads.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/schedule/worker.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* An activity that nobody waits for counts as a thread of the program. Workers rest for a moment
 * while work passes between them, so it takes two looks with no change. */
static void exit_after_last_thread(void *unused)
{
    (void)unused;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (uint64_t rests = 0;; sleep_for(POLL_NS)) {
        const uint64_t before = rests;
        rests = own_threads_are_alone() ? workers_count_rests() : 0;
        if (rests != 0 && rests == before)
            exit(EXIT_SUCCESS);
    }
}

static void at_main_thread_exit(void *unused)
{
    struct process_facts process;
    if (process_read(getpid(), &process) && process.thread_count > 1)
        (void)service_start(exit_after_last_thread, unused);
}

void main_thread_watch(void)
{
    static struct thread_key key = {.at_exit = at_main_thread_exit};
    if (linux_gettid() == getpid())
        (void)thread_key_set(&key, &key);
}
