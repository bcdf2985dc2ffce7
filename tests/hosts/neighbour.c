/* Large copies between ranks of one machine where the system forbids them to reach each other's
 * memory, as Yama and the seccomp filters of containers do. */
#include "runtime/hosts.h"
#include "tests/runtime/expect.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>

enum { RANKS = 4, BYTES = (1 << 20) + 77, PLENTY = INT_MAX };

static SHARED atomic_int calls_left[RANKS];
static SHARED atomic_uint refusals;
static unsigned char memory[BYTES];

typedef ssize_t copy_fn(pid_t pid, const struct iovec *ours, unsigned long our_count,
                        const struct iovec *theirs, unsigned long their_count, unsigned long flags);
copy_fn real_read __asm__("__real_process_vm_readv"), wrap_read __asm__("__wrap_process_vm_readv");
copy_fn real_write __asm__("__real_process_vm_writev"), wrap_write
    __asm__("__wrap_process_vm_writev");

static bool is_refused(void)
{
    if (calls_left[host_self()]-- > 0)
        return false;
    refusals++;
    errno = EPERM;
    return true;
}

ssize_t wrap_read(pid_t pid, const struct iovec *ours, unsigned long our_count,
                  const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    return is_refused() ? -1 : real_read(pid, ours, our_count, theirs, their_count, flags);
}

ssize_t wrap_write(pid_t pid, const struct iovec *ours, unsigned long our_count,
                   const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    return is_refused() ? -1 : real_write(pid, ours, our_count, theirs, their_count, flags);
}

static claim_status locate(void *arg, void **found)
{
    (void)arg;
    *found = memory;
    return CLAIM_OK;
}

/* In each direction, the two ranks may make so many calls before the rest are refused. */
static void expect_round_trip(unsigned host, int own_calls, int their_calls)
{
    static uint64_t seed = 1;
    static unsigned char sent[BYTES];
    for (size_t i = 0; i < BYTES; i += 19)
        sent[i] = (unsigned char)random_next(&seed);
    calls_left[0] = own_calls;
    calls_left[host] = their_calls;
    OK(host_write(host, locate, &seed, sizeof seed, sent, BYTES));
    calls_left[0] = own_calls;
    calls_left[host] = their_calls;
    OK(host_read(host, locate, &seed, sizeof seed, memory, BYTES));
    cr_expect(memcmp(memory, sent, BYTES) == 0, "with %d and %d calls", own_calls, their_calls);
}

Test(neighbour, copies_arrive_whole_whichever_side_is_refused_and_whenever, .timeout = 10)
{
    simulate_tiles(RANKS, 1);
    claim_t claim;
    OK(invade("cores(1)", &claim));

    expect_round_trip(1, 0, 0);
    cr_expect_eq(refusals, 1, "a rank that is out of reach is tried once");
    expect_round_trip(2, PLENTY, 0);
    expect_round_trip(3, PLENTY, PLENTY);
    for (int calls = 0; calls < 6; calls++) {
        expect_round_trip(3, calls, PLENTY);
        expect_round_trip(3, PLENTY, calls);
        expect_round_trip(3, calls, calls);
    }
    OK(claim_retreat(claim));
}
