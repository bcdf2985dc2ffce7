/* Each wrapper first waits, in a way that can lend the rank's cores, until its call need not block.
 * Then it makes that call, or its two halves, so results and errors are MPI's own, and only then
 * takes the cores back: whoever borrowed them may be in the same call. */
#pragma once

#include <claims/region.h>
#include <mpi.h>

#define EXPORTED __attribute__((visibility("default")))

/* Each returns whether the cores have been lent. The first asks until it is told yes; the others
 * return at once if the rank cannot lend, except that a barrier must end. */
bool await(bool (*is_over)(void *arg), void *arg);
bool await_ranks(MPI_Comm comm);
bool await_message(int source, int tag, MPI_Comm comm);
bool await_request(MPI_Request request);

/* `nth` reads C's or Fortran's array of requests. */
struct requests {
    int count;
    const void *array;
    MPI_Request (*nth)(const void *array, int index);
};

bool await_all(struct requests requests);

static inline void take_back_if(bool lent)
{
    if (lent)
        claim_take_back();
}
