#include "interop/openmp/size.h"

#include "interop/openmp/team.h"

#include <limits.h>
#include <sys/param.h>
#include <threads.h>

/* <omp.h> would make this library need an OpenMP compiler. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define CALLER() openmp_caller_at((uintptr_t)__builtin_return_address(0), OPENMP_ANY)

/* OpenMP keeps the setting for each task, so a setting that is not a usual one has been chosen.
 * This is the runtime in which the thread has chosen a usual one. */
static thread_local const struct openmp *usual_is_chosen_in;

/* libomp breaks up its team when the setting falls, so one that was raised for a region stays. */
static thread_local struct {
    const struct openmp *openmp;
    int setting;
} raised;

static thread_local int told_limit;

static bool is_usual(const struct openmp *openmp, int setting)
{
    return setting == openmp->usual_threads ||
           (raised.openmp == openmp && setting > openmp->usual_threads &&
            setting <= raised.setting);
}

static bool is_chosen(const struct openmp *openmp, int setting)
{
    return !is_usual(openmp, setting) || usual_is_chosen_in == openmp;
}

static void change_setting(struct fork *fork, int setting, int wanted)
{
    const struct openmp *openmp = fork->openmp;
    openmp_set(openmp, CALL_omp_set_num_threads, wanted);
    if (wanted < setting || !openmp_is_libomp(openmp) ||
        (raised.openmp != NULL && raised.openmp != openmp)) {
        fork->former_threads = setting;
        return;
    }
    raised.openmp = openmp;
    raised.setting = MAX(raised.setting, wanted);
}

void fork_begins(struct fork *fork, unsigned threads)
{
    const struct openmp *openmp = fork->openmp;
    if (threads == 1 || openmp_ask(openmp, CALL_omp_in_parallel))
        return;
    const int setting = openmp_ask(openmp, CALL_omp_get_max_threads);
    const unsigned chosen =
        threads == 0 && is_chosen(openmp, setting) ? (unsigned)setting : threads;
    if (chosen == 1)
        return;
    fork->is_placed = true;
    const int suitable = (int)team_source->begin(openmp, chosen, &fork->team);
    const int wanted = suitable > 0 ? suitable : openmp->usual_threads;
    if (chosen == 0 && wanted != setting)
        change_setting(fork, setting, wanted);
}

void fork_join(const struct fork *fork)
{
    team_source->join(fork->team, (unsigned)openmp_ask(fork->openmp, CALL_omp_get_thread_num));
}

void fork_ends(const struct fork *fork)
{
    if (fork->former_threads > 0)
        openmp_set(fork->openmp, CALL_omp_set_num_threads, fork->former_threads);
    if (fork->team != NULL)
        team_source->end(fork->team);
}

static int max_threads(struct openmp_caller caller)
{
    const int setting = openmp_ask(caller.openmp, CALL_omp_get_max_threads);
    if (is_chosen(caller.openmp, setting) || openmp_ask(caller.openmp, CALL_omp_in_parallel))
        return setting;
    const int limit = (int)team_source->limit(caller);
    told_limit = limit;
    return limit > 0 ? limit : caller.openmp->usual_threads;
}

static void choose_size(struct openmp_caller caller, int threads)
{
    /* OpenBLAS asks for the size at every call, and sets what it was told if that has changed. */
    if (caller.is_openblas && threads == told_limit)
        return;
    if (team_source->limit_restores && threads == told_limit &&
        openmp_ask(caller.openmp, CALL_omp_get_level) == 0) {
        const int setting = openmp_ask(caller.openmp, CALL_omp_get_max_threads);
        if (setting != threads && is_chosen(caller.openmp, setting)) {
            usual_is_chosen_in = NULL;
            openmp_set(caller.openmp, CALL_omp_set_num_threads, caller.openmp->usual_threads);
            return;
        }
    }
    if (is_usual(caller.openmp, threads) && openmp_ask(caller.openmp, CALL_omp_get_level) == 0)
        usual_is_chosen_in = caller.openmp;
    openmp_set(caller.openmp, CALL_omp_set_num_threads, threads);
}

static void allow_dynamic(struct openmp_caller caller, bool allowed)
{
    const int fixed = allowed ? 0 : (int)team_source->fixed_size();
    if (fixed > 0 && !is_chosen(caller.openmp, openmp_ask(caller.openmp, CALL_omp_get_max_threads)))
        choose_size(caller, fixed);
    openmp_set(caller.openmp, CALL_omp_set_dynamic, allowed);
}

EXPORTED int omp_get_max_threads(void)
{
    return max_threads(CALLER());
}

EXPORTED void omp_set_num_threads(int threads)
{
    choose_size(CALLER(), threads);
}

EXPORTED void omp_set_dynamic(int allowed)
{
    allow_dynamic(CALLER(), allowed);
}

/* Fortran's. */
EXPORTED int omp_get_max_threads_(void) __attribute__((alias("omp_get_max_threads")));

EXPORTED void omp_set_num_threads_(const int *threads)
{
    choose_size(CALLER(), *threads);
}

EXPORTED void omp_set_num_threads_8_(const int64_t *threads)
{
    choose_size(CALLER(), *threads < INT_MAX ? (int)*threads : INT_MAX);
}

EXPORTED void omp_set_dynamic_(const int *allowed)
{
    allow_dynamic(CALLER(), *allowed);
}
