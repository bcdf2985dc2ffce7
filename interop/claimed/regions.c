/* libclaims-omp: parallel regions inside an activity follow its place. */
#include "interop/openmp/team.h"
#include "runtime/schedule/timing.h"

#include <claims/region.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <threads.h>

/* <claims/omp.h> would make this library need an OpenMP compiler. */
EXPORTED bool claim_omp_is_active(void);

enum { PAUSE_SOFT = 1 };

static thread_local const struct openmp *last_openmp;

/* What the program may rely on while dynamic adjustment is off. Both hold for the whole process,
 * since a smaller team in one library would end the threads of another. */
static atomic_bool needs_size, needs_threads;

static void keep_threads(void)
{
    if (!needs_threads)
        needs_threads = needs_size = true;
}

static bool is_dynamic(const struct openmp *openmp)
{
    return openmp_ask(openmp, CALL_omp_get_dynamic);
}

/* libgomp's idle threads spin for milliseconds, and only ending them stops that. */
static void dismiss_team(void)
{
    if (needs_threads && !is_dynamic(last_openmp))
        return;
    if (last_openmp->calls[CALL_omp_pause_resource_all] != NULL)
        ((int (*)(int))last_openmp->calls[CALL_omp_pause_resource_all])(PAUSE_SOFT);
}

static unsigned team_limit(struct openmp_caller caller)
{
    const unsigned limit = claim_region_limit();
    /* OpenBLAS asks before each call, and relies on the answer for that call only. */
    if (limit > 0 && !caller.is_openblas && !needs_size)
        needs_size = true;
    return limit;
}

static void team_allow_dynamic(struct openmp_caller caller, bool allowed)
{
    (void)caller;
    if (!allowed)
        keep_threads();
}

static unsigned team_begin(struct openmp_caller caller, uintptr_t body, unsigned chosen,
                           void **state)
{
    (void)body;
    const struct openmp *openmp = caller.openmp;
    if (caller.has_thread_data)
        keep_threads();
    /* The limit changes only at a reinvade, and the team shares whatever cores the place has. */
    if (chosen == 0 && needs_size && !is_dynamic(openmp))
        chosen = claim_region_limit();
    *state = claim_region_begin(chosen, openmp_is_libomp(openmp) ? NULL : dismiss_team);
    if (*state == NULL)
        return 0;
    /* libomp's idle threads would spin for 200 ms. It takes whole milliseconds. */
    if (last_openmp != openmp && openmp_is_libomp(openmp))
        openmp_set(openmp, CALL_kmp_set_blocktime, howmany(IDLE_SPIN_NS, MILLISECONDS));
    last_openmp = openmp;
    return claim_region_threads(*state);
}

static void team_join(void *state, unsigned index)
{
    claim_region_join(state, index);
}

static void team_end(void *state)
{
    claim_region_end(state);
}

const struct team_source claim_omp_team_source = {.limit = team_limit,
                                                  .allow_dynamic = team_allow_dynamic,
                                                  .begin = team_begin,
                                                  .join = team_join,
                                                  .end = team_end};
const struct team_source *team_source = &claim_omp_team_source;

/* Every runtime has both calls, and a library that stands in for one has only the first. */
static bool find_runtime_in_front(struct mapped_object *first)
{
    const uintptr_t landmark = (uintptr_t)loader_function(RTLD_DEFAULT, "omp_in_parallel");
    return loader_find_object((uintptr_t)loader_function(RTLD_DEFAULT, "GOMP_parallel"), first) &&
           first->start <= landmark && landmark < first->end;
}

bool claim_omp_is_active(void)
{
    struct mapped_object runtime;
    return !find_runtime_in_front(&runtime);
}

__attribute__((constructor)) static void start_openmp(void)
{
    struct mapped_object runtime;
    if (find_runtime_in_front(&runtime))
        (void)fprintf(stderr,
                      "%s: %s was loaded before libclaims-omp, so each OpenMP team inside a claim "
                      "will share one core; link -lclaims-omp first\n",
                      program_invocation_short_name, runtime.path);
    if (openmp_variable_initial("OMP_DYNAMIC") == 'f')
        keep_threads();
    /* libomp counts the CPUs at its first call, which must not come from a pinned thread. */
    any_function *ask = loader_function(RTLD_NEXT, "omp_get_max_threads");
    if (ask != NULL)
        (void)((int (*)(void))ask)();
}
