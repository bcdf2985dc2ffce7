/* Sharing a claim's cores with other runtimes: a parallel region of their threads, and a long wait.
 * libclaims-omp and libclaims-mpi are built on these calls, and most programs need only those.
 * claim_region_begin(), claim_region_end(), claim_block_end() and claim_take_back() may suspend. */
#pragma once

#include <claims/types.h>

typedef struct claim_region claim_region;

/**
 * Keep this place's cores for a team of threads that the calling activity is about to start.
 *
 * Until claim_region_end(), other activities here stop at their next boundary, and an elastic claim
 * keeps its cores. The place runs one region at a time; others wait. An activity that waits inside
 * its region, or a thread of it that enters a claim, lets the workers back in.
 * @param threads  The size of the team, or 0 for one thread on each core.
 * @param dismiss  Optional. Stops this thread's idle team from spinning. It is called between
 *                 regions, when this thread leaves that team no core but its own.
 * @return NULL outside any claim, inside a region, or without memory.
 */
CLAIM_API claim_region *claim_region_begin(unsigned threads, void (*dismiss)(void));

CLAIM_API unsigned claim_region_threads(const claim_region *region);

/**
 * Each thread of the team calls this first, the activity's own with @p index 0. It pins the thread
 * to a core, and moves it off again if the claim ever gives that core away.
 * With NULL, a thread that was pinned for an earlier region gets all the job's CPUs back.
 */
CLAIM_API void claim_region_join(claim_region *region, unsigned index);

/** Also the point at which an elastic claim gives up recalled cores. NULL is allowed. */
CLAIM_API void claim_region_end(claim_region *region);

/**
 * The most threads that a region of one thread on each core can have here before the next reinvade:
 * the place's cores, or in an elastic claim the most that its tile and the constraint allow. 0
 * outside any claim.
 */
CLAIM_API unsigned claim_region_limit(void);

/**
 * Before a call that blocks in the kernel or in another runtime: let the core run other activities
 * until claim_block_end(). Does nothing outside any claim, or if the core is already given up.
 */
CLAIM_API void claim_block_begin(void);

/** Wait until the caller has a core again. */
CLAIM_API void claim_block_end(void);

/** Whether the caller is an activity of an elastic claim, outside any team or region. */
CLAIM_API bool claim_can_lend(void);

/**
 * Before a long wait: lend all the claim's idle cores, the caller's too, to other elastic claims.
 * Its minimum stays booked, and comes back as soon as it has work.
 * @return True if so. The caller must then call claim_take_back() before anything else of Claims.
 */
CLAIM_API bool claim_lend(void);

/** Wait until the caller has a core again. */
CLAIM_API void claim_take_back(void);
