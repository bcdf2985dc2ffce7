#include "net/direct_copy.h"

#include "base/error.h"
#include "net/call.h"
#include "net/function.h"
#include "os-shim/pages.h"
#include "os-shim/process.h"
#include "os-shim/process_memory.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

enum { LEAST_BYTES = 512 << 10, SMALL_PIECE = 128 << 10, FEW_PIECES = 32, FIRST_PIECES = 3 };
enum { UNKNOWN = 0, UNREACHABLE = -1 };

static _Atomic pid_t pids[MOST_HOSTS];

static pid_t verified_pid(unsigned host, const struct process_identity *identity)
{
    if (atomic_load(&pids[host]) == UNKNOWN)
        atomic_store(&pids[host], process_is_reachable(identity) ? identity->pid : UNREACHABLE);
    return atomic_load(&pids[host]);
}

/* Each side publishes how many pieces it has taken before it copies one, and stops when the two
 * counts cover all. A race thus copies a piece twice, and never leaves one out. The counts are in
 * the caller's memory, and are single bytes, which the kernel cannot tear. */
struct joint_copy {
    unsigned caller;
    int cpu;                          /* the caller's */
    struct process_identity identity; /* the caller's */
    char *near, *far;                 /* as the caller sees it */
    bool writes;                      /* likewise */
    size_t bytes, piece; /* pieces are aligned in the target, so the two fault on different pages */
    atomic_uchar *taken; /* by the caller, and by the helper */
    pid_t helper;
};

static size_t skew(const struct joint_copy *copy)
{
    return (uintptr_t)(copy->writes ? copy->far : copy->near) % copy->piece;
}

static size_t count_pieces(const struct joint_copy *copy)
{
    return (skew(copy) + copy->bytes + copy->piece - 1) / copy->piece;
}

static bool copy_piece(const struct joint_copy *copy, pid_t other, size_t index)
{
    const size_t begin = index == 0 ? 0 : index * copy->piece - skew(copy);
    const size_t end = (index + 1) * copy->piece - skew(copy);
    const size_t bytes = (end < copy->bytes ? end : copy->bytes) - begin;
    if (host_self() == copy->caller)
        return process_copy(other, copy->near + begin, copy->far + begin, bytes, copy->writes);
    return process_copy(other, copy->far + begin, copy->near + begin, bytes, !copy->writes);
}

static bool copy_from_front(const struct joint_copy *copy)
{
    for (unsigned char own = 0; own + copy->taken[1] < (int)count_pieces(copy); own++) {
        /* Polling threads that have woken on this CPU, such as the helper, get to start. No more
         * than that: a yield to a thread that computes lasts for its whole time slice. */
        if (own < FIRST_PIECES && count_pieces(copy) > FEW_PIECES / 2)
            yield_cpu();
        copy->taken[0] = own + 1;
        if (!copy_piece(copy, copy->helper, own))
            return false;
    }
    return true;
}

/* A helper that is not allowed to access the caller's memory leaves all the work to the caller. */
static bool copy_from_back(const struct joint_copy *copy)
{
    const pid_t caller = verified_pid(copy->caller, &copy->identity);
    for (unsigned char own = 0, other = 0; caller != UNREACHABLE;) {
        service_avoid_cpu(copy->cpu);
        if (!process_copy(caller, &other, &copy->taken[0], 1, false) ||
            own + other >= (int)count_pieces(copy))
            break;
        own++;
        if (!process_copy(caller, &own, &copy->taken[1], 1, true))
            break;
        if (!copy_piece(copy, caller, count_pieces(copy) - own))
            return false;
    }
    return true;
}

static claim_status take_part(void *arg)
{
    const struct joint_copy *copy = arg;
    if (host_self() == copy->caller ? copy_from_front(copy) : copy_from_back(copy))
        return CLAIM_OK;
    return FAIL(CLAIM_SYSTEM, "the memory of another process cannot be reached");
}

struct locate_call {
    uint64_t locate;
    void *memory;
    struct process_identity identity;
    _Alignas(max_align_t) unsigned char arg[HOST_LOCATOR_BYTES];
};

static claim_status answer_locate(void *arg)
{
    struct locate_call *call = arg;
    host_locate_fn *locate = (host_locate_fn *)function_import(call->locate);
    call->identity = *process_identity_of_self();
    return locate != NULL ? locate(call->arg, &call->memory) : CLAIM_INVALID;
}

bool direct_copy(unsigned host, host_locate_fn *locate, const void *arg, size_t size, void *own,
                 size_t bytes, bool writes)
{
    if (bytes < LEAST_BYTES || atomic_load(&pids[host]) == UNREACHABLE)
        return false;
    struct locate_call call = {.locate = function_export((any_fn *)locate)};
    memcpy(call.arg, arg, size);
    if (host_call(host, answer_locate, &call, offsetof(struct locate_call, arg) + size) != CLAIM_OK)
        return false;
    atomic_uchar taken[2] = {0, 0};
    struct joint_copy copy = {
        .caller = host_self(),
        .cpu = process_current_cpu(),
        .identity = *process_identity_of_self(),
        .near = own,
        .far = call.memory,
        .writes = writes,
        .bytes = bytes,
        .piece = SMALL_PIECE,
        .taken = taken,
        .helper = verified_pid(host, &call.identity),
    };
    while (bytes / copy.piece > (copy.piece < PAGES_HUGE ? FEW_PIECES : UCHAR_MAX - 2))
        copy.piece *= 2;
    const unsigned both[] = {host, host_self()};
    return copy.helper != UNREACHABLE &&
           host_call_each(both, 2, take_part, &copy, sizeof copy) == CLAIM_OK;
}
