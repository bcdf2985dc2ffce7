#include "os-shim/pages.h"
#include "tests/support/support.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <numaif.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

TestSuite(memory, .timeout = 10);

enum { HUGE_PAGE = 2 << 20 };

static bool is_mapped(char *address)
{
    return msync(address - (uintptr_t)address % (size_t)getpagesize(), 1, MS_ASYNC) == 0;
}

static void expect_usable(size_t size, unsigned node, size_t alignment)
{
    char *memory = memory_alloc(size, node);
    cr_assert_not_null(memory, "%s", claim_error());
    cr_expect_eq((uintptr_t)memory % alignment, 0);
    char *last = memory + (size > 0 ? size - 1 : 0);
    cr_expect(*memory == 0 && *last == 0);
    *memory = *last = 1;
    memory_free(memory, size);
    cr_expect(!is_mapped(memory) && !is_mapped(last));
}

Test(memory, is_zeroed_aligned_and_given_back)
{
    simulate_tiles(4, 1);
    expect_usable(0, 0, 4096);
    expect_usable(4097, 3, 4096);
    expect_usable(HUGE_PAGE, 3, HUGE_PAGE);
    expect_usable(3 * HUGE_PAGE + 1, 1, HUGE_PAGE);
}

Test(memory, too_much_gets_a_sentence)
{
    simulate_tiles(1, 1);
    cr_expect_null(memory_alloc(SIZE_MAX, 0));
    cr_expect_null(memory_alloc(PTRDIFF_MAX, 0));
    cr_expect_not_null(strstr(claim_error(), "no memory"));
}

static void expect_policy(int expected)
{
    void *memory = memory_alloc(1, 0);
    int policy = -1;
    long refused = get_mempolicy(&policy, NULL, 0, memory, MPOL_F_ADDR);
    memory_free(memory, 1);
    if (refused)
        cr_skip_test("this system forbids memory policies");
    cr_expect_eq(policy, expected);
}

Test(memory, prefers_a_real_node)
{
    simulate("");
    expect_policy(MPOL_PREFERRED);
}

Test(memory, is_not_bound_to_a_simulated_node)
{
    simulate_tiles(2, 1);
    expect_policy(MPOL_DEFAULT);
}

Test(memory, works_where_mbind_is_refused)
{
    simulate("");
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mbind, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
        cr_skip_test("this system has no seccomp filters");
    expect_usable(HUGE_PAGE, 0, HUGE_PAGE);
    void *memory = memory_alloc(1, 0);
    cr_expect_not(pages_prefer(memory, 1, 0));
    memory_free(memory, 1);
}
