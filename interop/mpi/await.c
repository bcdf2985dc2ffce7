#include "interop/mpi/await.h"

#include <claims/activity.h>
#include <time.h>

/* Lending and taking back cost a few hundred microseconds together. A rank that has lent its cores
 * looks ever less often, as each look interrupts the borrower. */
enum { PATIENCE_NS = 1500000, NAP_FRACTION = 16, LONGEST_NAP_NS = 400000 };

/* A longer look has moved data, and there is likely to be more. */
enum { IDLE_LOOK_NS = 15000 };

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

bool await(bool (*is_over)(void *arg), void *arg)
{
    if (is_over(arg))
        return false;
    bool lent = false;
    for (const int64_t began = now_ns();;) {
        const int64_t now = now_ns(), nap = (now - began) / NAP_FRACTION;
        /* Twice before a nap, as a look can finish the work and yet not report it. */
        if (is_over(arg) || (lent && is_over(arg)))
            break;
        if (!lent && now - began >= PATIENCE_NS)
            lent = claim_lend();
        else if (!lent)
            claim_yield(); /* the rank that we wait for may be waiting for this core */
        else if (now_ns() - now < IDLE_LOOK_NS)
            nanosleep(&(struct timespec){0, nap < LONGEST_NAP_NS ? nap : LONGEST_NAP_NS}, NULL);
    }
    return lent;
}

/* A failure ends the wait too, and the call itself then reports it. */
static bool is_complete(MPI_Request request)
{
    int complete = 0;
    return PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
           complete;
}

struct exchange {
    MPI_Request request;
    int source, tag;
    MPI_Comm comm;
};

static bool has_completed(void *arg)
{
    return is_complete(((struct exchange *)arg)->request);
}

static bool has_arrived(void *arg)
{
    const struct exchange *exchange = arg;
    int arrived = 0;
    return PMPI_Iprobe(exchange->source, exchange->tag, exchange->comm, &arrived,
                       MPI_STATUS_IGNORE) != MPI_SUCCESS ||
           arrived;
}

bool await_request(MPI_Request request)
{
    return claim_can_lend() && await(has_completed, &(struct exchange){.request = request});
}

bool await_message(int source, int tag, MPI_Comm comm)
{
    return claim_can_lend() &&
           await(has_arrived, &(struct exchange){MPI_REQUEST_NULL, source, tag, comm});
}

/* Every rank must take part in the barrier, whether or not it has cores to lend. */
bool await_ranks(MPI_Comm comm)
{
    MPI_Request barrier;
    if (PMPI_Ibarrier(comm, &barrier) != MPI_SUCCESS)
        return false;
    const bool lent = await_request(barrier);
    PMPI_Wait(&barrier, MPI_STATUS_IGNORE);
    return lent;
}

struct progress {
    struct requests requests;
    int completed;
};

/* In the order in which requests tend to complete, so that one look lasts while they do. */
static bool all_have_completed(void *arg)
{
    struct progress *it = arg;
    while (it->completed < it->requests.count &&
           is_complete(it->requests.nth(it->requests.array, it->completed)))
        it->completed++;
    return it->completed >= it->requests.count;
}

bool await_all(struct requests requests)
{
    return requests.array != NULL && claim_can_lend() &&
           await(all_have_completed, &(struct progress){requests, 0});
}
