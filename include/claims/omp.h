/* OpenMP on a claim's cores. Link with -lclaims-omp (pkg-config: claims-omp), for GCC or Clang.
 *
 * A parallel region inside an activity then has one pinned thread on each core of its place, and
 * omp_get_max_threads() tells how many to prepare for until the next reinvade. A num_threads clause
 * or omp_set_num_threads() still decides a team's size. Outside claims nothing changes.
 *
 * In an elastic claim, teams follow the cores from region to region. They keep the size that
 * omp_get_max_threads() tells instead once the program has asked for it in a claim, has used OpenMP
 * from code with thread-local variables, or has switched dynamic adjustment off.
 * omp_set_dynamic(1) or OMP_DYNAMIC=true lets them follow all the same. */
#pragma once

#include <claims.h>
#include <omp.h>

/** Whether parallel regions follow claims. They do not if OpenMP's library was linked first. */
CLAIM_API bool claim_omp_is_active(void);

/* Without the library a program would run, but with a whole team on one core. This fails the link.
 */
__attribute__((used)) static bool (*const claim_omp_needs_its_library)(void) = claim_omp_is_active;
