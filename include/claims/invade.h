/* Claims: getting cores, running on them, changing them and giving them back.
 * Every call here is thread-safe, and returns CLAIM_INVALID for a claim that has retreated.
 * Only claim_current() never suspends. The other queries do so only to ask another rank. */
#pragma once

#include <claims/constraint.h>
#include <claims/types.h>

/**
 * Run @p app on the calling thread, in a claim of one core, and retreat when all its activities
 * have ended.
 * @return What @p app returned. If there is no claim to be had, or an activity fails outside any
 *         finish, the cause goes to standard error and the result is not 0.
 */
CLAIM_API int claim_main(int argc, char **argv, int (*app)(int argc, char **argv));

/** As claim_main(), in a claim that satisfies @p want. */
CLAIM_API int claim_main_with(const claim_constraint *want, int argc, char **argv,
                              int (*app)(int argc, char **argv));

/**
 * As claim_main(), but @p app starts outside any claim, as main() does: it can read its options
 * without waiting for a core, and then invade or call claim_main(). Under an MPI launcher only
 * rank 0 runs it, and its claims span the job.
 */
CLAIM_API int claim_job_main(int argc, char **argv, int (*app)(int argc, char **argv));

/**
 * Reserve cores that satisfy @p want.
 *
 * A process that holds no cores waits its turn; any other returns promptly, unless @p want says
 * `wait`.
 * @param[out] out  The new claim, yours until claim_retreat().
 * @retval CLAIM_NOT_ENOUGH_RESOURCES  The minimum cannot be met; nothing is reserved.
 * @retval CLAIM_INVALID               @p want is NULL, or a CLAIMS_* variable is wrong.
 */
CLAIM_API claim_status claim_invade(const claim_constraint *want, claim_t *out);

/** Make @p count claims in one decision: all of them, or none. */
CLAIM_API claim_status claim_invade_all(size_t count, claim_constraint *const *wants, claim_t *out);

/**
 * Run a closure at the home place of @p claim, and wait for it and all that it spawns.
 *
 * A thread outside any claim runs the closure itself and gets its affinity mask back afterwards.
 * An activity of another claim leaves it to this claim's workers, while its own core goes on
 * working. On success the closure's bytes are copied back to @p arg.
 * @return The first failure among the activities.
 */
CLAIM_API claim_status claim_infect(claim_t claim, claim_fn *fn, void *arg, size_t size);

/**
 * Start a closure at the home place of @p claim. The enclosing finish waits for it and reports
 * its failure; a thread outside any claim opens one with claim_finish_begin().
 */
CLAIM_API void claim_infect_async(claim_t claim, claim_fn *fn, const void *arg, size_t size);

/**
 * As claim_infect() without a closure: the calling thread is an activity at the home place of
 * @p claim until claim_leave(). It may run on all the place's cores, and threads that it starts
 * inherit that mask. Waits for a core of the place.
 * @retval CLAIM_INVALID  The thread is in a claim already, or the home is on another rank.
 */
CLAIM_API claim_status claim_enter(claim_t claim);

/**
 * End the activity that claim_enter() began, wait for all that it spawned, and give the thread its
 * own affinity mask back. A thread that ends without this call leaves by itself.
 * @return The first failure among the activities; the thread has left all the same.
 * @retval CLAIM_INVALID  Also if the caller is not that activity, and then nothing has changed.
 */
CLAIM_API claim_status claim_leave(void);

/**
 * Give the cores back, and destroy the claim's arrays and place-local storage.
 * @retval CLAIM_BUSY  The claim has activities, or a change is under way.
 */
CLAIM_API claim_status claim_retreat(claim_t claim);

/**
 * Change the claim to satisfy @p want. Sticky: every place keeps a core, even above the maximum.
 *
 * When nothing has to change it costs tens of nanoseconds, so call it in each time step: this is
 * where a program gives way to newcomers. Otherwise it waits for a running team to end.
 * @retval CLAIM_NOT_ENOUGH_RESOURCES  The minimum cannot be met; the claim is as it was.
 * @retval CLAIM_BUSY                  Another change of this claim is under way.
 * @retval CLAIM_INVALID               The caller is inside one of the claim's teams.
 */
CLAIM_API claim_status claim_reinvade(claim_t claim, const claim_constraint *want);

/** A change that may remove places. It lives until it is confirmed or cancelled. */
typedef struct claim_change claim_change;
typedef claim_status claim_change_fn(const claim_change *change, void *arg);

/**
 * Start a change after which the claim has both its old and its new places.
 *
 * The home place never leaves, nor does one that holds the caller or an activity that waits for
 * the caller. Fails as claim_reinvade() does.
 */
CLAIM_API claim_status claim_reinvade_request(claim_t claim, const claim_constraint *want,
                                              claim_change **out);

/**
 * Wait for the activities at the leaving places, move array elements off them and release their
 * cores. New work sent there fails with CLAIM_NO_SUCH_PLACE.
 *
 * If a move fails, the change is cancelled.
 * @retval CLAIM_BUSY     The caller is in a team, or at a place that arrives or leaves. The change
 *                        stays open.
 * @retval CLAIM_INVALID  The change has already ended.
 */
CLAIM_API claim_status claim_reinvade_confirm(claim_change *change);

/** Go back to the old places, with all data. The arriving places leave as in a confirm. */
CLAIM_API claim_status claim_reinvade_cancel(claim_change *change);

/**
 * Request, call @p fn (which may be NULL) if places arrive or leave, and confirm.
 * If @p fn fails, the change is cancelled and its status is returned.
 */
CLAIM_API claim_status claim_reinvade_with(claim_t claim, const claim_constraint *want,
                                           claim_change_fn *fn, void *arg);

/** The places that arrive and leave. An index out of range gives id 0. */
CLAIM_API unsigned claim_change_arriving(const claim_change *change);
CLAIM_API unsigned claim_change_leaving(const claim_change *change);
CLAIM_API claim_place claim_change_nth_arriving(const claim_change *change, unsigned index);
CLAIM_API claim_place claim_change_nth_leaving(const claim_change *change, unsigned index);

/** The claim of the running activity; id 0 outside any. */
CLAIM_API claim_t claim_current(void);

/** How many cores the claim holds now; 0 if it is paused or has retreated. */
CLAIM_API unsigned claim_cores(claim_t claim);

/** Which alternative of its constraint the claim was granted, counted from 0. */
CLAIM_API unsigned claim_alternative(claim_t claim);

/** Write what the claim holds, such as "3 cores in 2 places: CPUs 0-1 | 4", as snprintf() would. */
CLAIM_API size_t claim_describe(claim_t claim, char *text, size_t size);
