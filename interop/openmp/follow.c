/* libclaims-omp: parallel regions inside an activity follow its place. */
#include "interop/openmp/fork.h"

#include <claims/region.h>
#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <threads.h>

/* <claims/omp.h> would make this library need an OpenMP compiler. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { PAUSE_SOFT = 1, SHORTEST_BLOCKTIME_MS = 1 };

static thread_local const struct openmp *last_openmp;
static thread_local bool size_is_chosen; /* by omp_set_num_threads() */

static bool is_libomp(const struct openmp *openmp)
{
    return openmp->calls[CALL_kmp_set_blocktime] != NULL;
}

/* libgomp's idle threads spin for milliseconds, and only ending them stops that. */
static void dismiss_team(void)
{
    if (last_openmp->calls[CALL_omp_pause_resource_all] != NULL)
        ((int (*)(int))last_openmp->calls[CALL_omp_pause_resource_all])(PAUSE_SOFT);
}

static void join(const struct fork *fork)
{
    claim_region_join(fork->state, (unsigned)openmp_ask(fork->openmp, CALL_omp_get_thread_num));
}

void fork_begins(struct fork *fork)
{
    const struct openmp *openmp = fork->openmp;
    const int usual = openmp_ask(openmp, CALL_omp_get_max_threads);
    const unsigned chosen = fork->threads > 0 || !size_is_chosen ? fork->threads : (unsigned)usual;
    if (chosen == 1)
        return;
    fork->thread_starts = join;
    fork->state = claim_region_begin(chosen, is_libomp(openmp) ? NULL : dismiss_team);
    if (fork->state == NULL)
        return;
    /* libomp's idle threads would spin for 200 ms. */
    if (last_openmp != openmp && is_libomp(openmp))
        openmp_set(openmp, CALL_kmp_set_blocktime, SHORTEST_BLOCKTIME_MS);
    last_openmp = openmp;
    const int threads = (int)claim_region_threads(fork->state);
    if (chosen == 0 && threads != usual) {
        fork->usual_threads = usual;
        openmp_set(openmp, CALL_omp_set_num_threads, threads);
    }
}

void fork_ends(const struct fork *fork)
{
    if (fork->usual_threads > 0)
        openmp_set(fork->openmp, CALL_omp_set_num_threads, fork->usual_threads);
    claim_region_end(fork->state);
}

static int max_threads(const void *caller)
{
    const struct openmp *openmp = openmp_of(caller);
    const unsigned limit = size_is_chosen ? 0 : claim_region_limit();
    return limit > 0 ? (int)limit : openmp_ask(openmp, CALL_omp_get_max_threads);
}

/* OpenBLAS asks for the size at every call, and sets what it was told whenever that has changed. */
static bool is_echo(const void *caller, int threads)
{
    Dl_info object;
    return !size_is_chosen && threads == max_threads(caller) && dladdr(caller, &object) != 0 &&
           strstr(basename(object.dli_fname), "openblas") != NULL;
}

static void choose_size(const void *caller, int threads)
{
    if (is_echo(caller, threads))
        return;
    size_is_chosen = true;
    openmp_set(openmp_of(caller), CALL_omp_set_num_threads, threads);
}

EXPORTED int omp_get_max_threads(void)
{
    return max_threads(__builtin_return_address(0));
}

EXPORTED void omp_set_num_threads(int threads)
{
    choose_size(__builtin_return_address(0), threads);
}

/* Fortran's. */
EXPORTED int omp_get_max_threads_(void) __attribute__((alias("omp_get_max_threads")));

EXPORTED void omp_set_num_threads_(const int *threads)
{
    choose_size(__builtin_return_address(0), *threads);
}

EXPORTED void omp_set_num_threads_8_(const int64_t *threads)
{
    choose_size(__builtin_return_address(0), *threads < INT_MAX ? (int)*threads : INT_MAX);
}

EXPORTED bool claim_omp_is_active(void)
{
    Dl_info first, own;
    static const char here;
    return dladdr(dlsym(RTLD_DEFAULT, "GOMP_parallel"), &first) != 0 && dladdr(&here, &own) != 0 &&
           first.dli_fbase == own.dli_fbase;
}

/* libomp counts the CPUs at its first call, which must not come from a pinned thread. */
__attribute__((constructor)) static void start_openmp(void)
{
    const struct openmp *openmp = openmp_of_program();
    if (openmp != NULL)
        (void)openmp_ask(openmp, CALL_omp_get_max_threads);
}
