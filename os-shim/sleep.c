#include "os-shim/sleep.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int futex_flags(enum word_scope scope)
{
    return scope == WORD_PRIVATE ? FUTEX_PRIVATE_FLAG : 0;
}

bool sleep_on(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns, enum word_scope scope)
{
    const struct timespec timeout = {timeout_ns / SECONDS, timeout_ns % SECONDS};
    return syscall(SYS_futex, word, FUTEX_WAIT | futex_flags(scope), seen,
                   timeout_ns < 0 ? NULL : &timeout) == 0 ||
           errno != ETIMEDOUT;
}

void wake_sleepers(_Atomic uint32_t *word, int count, enum word_scope scope)
{
    syscall(SYS_futex, word, FUTEX_WAKE | futex_flags(scope), count);
}

/* Newer kernels give a process a hash table of sleepers that is sized by its CPUs, and each wake-up
 * walks one chain of it. Older ones refuse the call. */
void sleepers_expect(int threads)
{
    enum { FUTEX_HASH = 78, SET_SLOTS = 1, GET_SLOTS = 2, MANY_THREADS = 512 };
    if (threads < MANY_THREADS || (threads & (threads - 1)) != 0)
        return;
    const int slots = prctl(FUTEX_HASH, GET_SLOTS, 0UL, 0UL, 0UL);
    if (slots > 0 && slots < threads)
        (void)prctl(FUTEX_HASH, SET_SLOTS, 2UL * (unsigned)threads, 0UL, 0UL);
}

void sleep_for(int64_t duration_ns)
{
    struct timespec left = {duration_ns / SECONDS, duration_ns % SECONDS};
    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &left, &left) == EINTR)
        continue;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECONDS + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_coarse_ns(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}
