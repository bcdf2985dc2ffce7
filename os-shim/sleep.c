#include "os-shim/sleep.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000 };

static int futex_flags(enum word_scope scope)
{
    return scope == WORD_PRIVATE ? FUTEX_PRIVATE_FLAG : 0;
}

bool sleep_on(_Atomic uint32_t *word, uint32_t seen, int64_t timeout_ns, enum word_scope scope)
{
    const struct timespec timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND};
    return syscall(SYS_futex, word, FUTEX_WAIT | futex_flags(scope), seen,
                   timeout_ns < 0 ? NULL : &timeout) == 0 ||
           errno != ETIMEDOUT;
}

void wake_sleepers(_Atomic uint32_t *word, int count, enum word_scope scope)
{
    syscall(SYS_futex, word, FUTEX_WAKE | futex_flags(scope), count);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t clock_now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_coarse_ns(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}
