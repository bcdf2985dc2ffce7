#include "interop/mpi/progress.h"

#include "base/timing.h"
#include "interop/loader.h"
#include "interop/mpi/waiting.h"
#include "os-shim/sleep.h"

#include <stdatomic.h>
#include <stddef.h>
#include <sys/resource.h>
#include <threads.h>

/* A look is this many polls, so that it covers the channels that MPI polls only now and then. A
 * call that ends within one look never reads the clock. */
enum { LOOK_POLLS = 16 };

enum { MPICH_STREAM_NULL = 0x3c000000 };

static thread_local struct {
    unsigned depth, polls;
    bool was_idle;
    long preemptions;
    struct idle_wait wait;
} call;

static atomic_bool is_hooked;

/* Open MPI yields after each poll that finds nothing, if its ranks outnumber its slots. */
static bool has_lost_cpu(void)
{
    struct rusage usage;
    const long before = call.preemptions;
    if (getrusage(RUSAGE_THREAD, &usage) == 0)
        call.preemptions = usage.ru_nivcsw;
    return call.preemptions != before;
}

static void end_look(void)
{
    struct idle_wait *wait = &call.wait;
    const int64_t look_began = wait->now_ns;
    wait->now_ns = clock_now_ns();
    if (call.polls == LOOK_POLLS) {
        wait->began_ns = wait->now_ns;
    } else if (wait->now_ns - look_began < 2 * THREAD_SWITCH_NS || has_lost_cpu()) {
        /* A longer look has moved data, and there is likely to be more. */
        call.was_idle = true;
        waiting_idle(wait);
        wait->now_ns = clock_now_ns();
    }
    call.polls = LOOK_POLLS;
}

/* Returns how many events it has handled, as Open MPI wants. */
static int on_poll(void)
{
    if (call.depth > 0 && ++call.polls % LOOK_POLLS == 0)
        end_look();
    return 0;
}

/* MPI_Finalize() waits until this says that it is done, so it does outside the blocking calls. */
static int on_mpich_poll(void *thing)
{
    enum { ASYNC_PENDING, ASYNC_DONE };
    (void)thing;
    if (call.depth == 0) {
        atomic_store(&is_hooked, false);
        return ASYNC_DONE;
    }
    (void)on_poll();
    return ASYNC_PENDING;
}

static struct {
    int (*initialized)(int *), (*finalized)(int *);
    int (*open_mpi_register)(int (*)(void));
    int (*mpich_start)(int (*)(void *), void *state, int stream);
} mpi;

static void find_calls(void)
{
    mpi.initialized = (int (*)(int *))loader_hidden_function("PMPI_Initialized");
    mpi.finalized = (int (*)(int *))loader_hidden_function("PMPI_Finalized");
    void *library = loader_keep_library((uintptr_t)mpi.initialized);
    if (library == NULL || mpi.finalized == NULL)
        return;
    mpi.open_mpi_register =
        (__typeof__(mpi.open_mpi_register))loader_function(library, "opal_progress_register");
    mpi.mpich_start = (__typeof__(mpi.mpich_start))loader_function(library, "PMPIX_Async_start");
}

bool progress_is_visible(void)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, find_calls);
    return mpi.open_mpi_register != NULL || mpi.mpich_start != NULL;
}

static bool says_yes(int (*ask)(int *))
{
    int answer = 0;
    (void)ask(&answer);
    return answer != 0;
}

__attribute__((noinline)) static void hook(void)
{
    if (progress_is_visible() && (!says_yes(mpi.initialized) || says_yes(mpi.finalized)))
        return;
    if (atomic_exchange(&is_hooked, true))
        return;
    if (mpi.open_mpi_register != NULL)
        (void)mpi.open_mpi_register(on_poll);
    else if (mpi.mpich_start != NULL)
        (void)mpi.mpich_start(on_mpich_poll, NULL, MPICH_STREAM_NULL);
}

void progress_enter(void)
{
    if (call.depth++ > 0)
        return;
    if (!atomic_load_explicit(&is_hooked, memory_order_relaxed))
        hook();
    call.polls = 0;
    call.was_idle = false;
    waiting_call_begins();
}

void progress_leave(void)
{
    if (--call.depth == 0)
        waiting_call_ends(call.was_idle ? &call.wait : NULL);
}
