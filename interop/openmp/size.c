#include "interop/openmp/size.h"

#include "interop/openmp/team.h"

#include <limits.h>
#include <sys/param.h>
#include <threads.h>

/* <omp.h> would make this library need an OpenMP compiler. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* OpenMP keeps the setting for each task, so a setting that is not a usual one has been chosen.
 * This is the runtime in which the thread has chosen a usual one. */
static thread_local const struct openmp *usual_is_chosen_in;

/* libomp breaks up its team when the setting falls, so one that was raised for a region stays. */
static thread_local struct {
    const struct openmp *openmp;
    int setting;
} raised;

static thread_local int told_limit;

/* The setting that the thread's last region has had from the team source, or 0. */
static thread_local int given_setting;

/* The regions that the thread is in and the runtime does not know of. */
static thread_local int direct_depth;

static bool is_outside_regions(const struct openmp *openmp)
{
    return direct_depth == 0 && openmp_ask(openmp, CALL_omp_get_level) == 0;
}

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

void fork_begins(struct fork *fork, uintptr_t body, enum openmp_interface interface,
                 unsigned threads)
{
    const struct openmp_caller caller = openmp_caller_at(body, interface);
    const struct openmp *openmp = caller.openmp;
    *fork = (struct fork){.openmp = openmp};
    if (threads == 1 || openmp_ask(openmp, CALL_omp_in_parallel))
        return;
    const int setting = openmp_ask(openmp, CALL_omp_get_max_threads);
    const unsigned chosen =
        threads == 0 && is_chosen(openmp, setting) ? (unsigned)setting : threads;
    if (chosen == 1)
        return;
    fork->is_placed = true;
    /* OpenBLAS's threads wait for each other, so it must get the team that it has just been told
     * of. */
    const unsigned planned =
        chosen == 0 && caller.is_openblas && told_limit > 1 ? (unsigned)told_limit : 0;
    const int suitable = (int)team_source->begin(caller, body, MAX(chosen, planned), &fork->team);
    const int wanted = MAX(suitable > 0 ? suitable : openmp->usual_threads, (int)planned);
    fork->given_threads = chosen == 0 ? suitable : 0;
    /* libgomp spends a system call and an allocation on a team of one, and FFTW starts hundreds of
     * thousands a second once it has been told of two threads. */
    fork->is_direct = team_source->sizes_vary && suitable == 1 && interface == OPENMP_ANY &&
                      !caller.needs_team && openmp_ask(openmp, CALL_omp_get_level) == 0;
    if (fork->is_direct) {
        direct_depth++;
        fork->former_threads = setting;
        fork->given_threads = 0;
        return;
    }
    if (chosen == 0 && wanted != setting)
        change_setting(fork, setting, wanted);
    /* OpenMP would size the team by the CPUs of the pinned leader, less the machine's load. */
    fork->was_dynamic = fork->team != NULL && openmp_ask(openmp, CALL_omp_get_dynamic);
    if (fork->was_dynamic)
        openmp_set(openmp, CALL_omp_set_dynamic, false);
}

void fork_join(const struct fork *fork)
{
    given_setting = fork->given_threads;
    team_source->join(fork->team, (unsigned)openmp_ask(fork->openmp, CALL_omp_get_thread_num));
}

void fork_leave(const struct fork *fork)
{
    if (team_source->leave != NULL)
        team_source->leave(fork->team);
}

void fork_ends(const struct fork *fork)
{
    if (fork->is_placed)
        given_setting = 0;
    direct_depth -= fork->is_direct;
    if (fork->former_threads > 0 &&
        openmp_ask(fork->openmp, CALL_omp_get_max_threads) != fork->former_threads)
        openmp_set(fork->openmp, CALL_omp_set_num_threads, fork->former_threads);
    if (fork->was_dynamic)
        openmp_set(fork->openmp, CALL_omp_set_dynamic, true);
    if (fork->team != NULL)
        team_source->end(fork->team);
}

static int max_threads(struct openmp_caller caller)
{
    const int setting = openmp_ask(caller.openmp, CALL_omp_get_max_threads);
    if (team_source->sizes_vary && setting == given_setting && !caller.is_openblas)
        return MAX(setting, (int)team_source->limit(caller));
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
    if (team_source->sizes_vary && threads == told_limit && is_outside_regions(caller.openmp)) {
        const int setting = openmp_ask(caller.openmp, CALL_omp_get_max_threads);
        if (setting != threads && is_chosen(caller.openmp, setting)) {
            usual_is_chosen_in = NULL;
            openmp_set(caller.openmp, CALL_omp_set_num_threads, caller.openmp->usual_threads);
            return;
        }
    }
    given_setting = 0;
    if (is_usual(caller.openmp, threads) && is_outside_regions(caller.openmp))
        usual_is_chosen_in = caller.openmp;
    openmp_set(caller.openmp, CALL_omp_set_num_threads, threads);
}

static void allow_dynamic(struct openmp_caller caller, bool allowed)
{
    team_source->allow_dynamic(caller, allowed);
    openmp_set(caller.openmp, CALL_omp_set_dynamic, allowed);
}

EXPORTED int omp_get_max_threads(void)
{
    return max_threads(OPENMP_CALLER());
}

EXPORTED void omp_set_num_threads(int threads)
{
    choose_size(OPENMP_CALLER(), threads);
}

EXPORTED void omp_set_dynamic(int allowed)
{
    allow_dynamic(OPENMP_CALLER(), allowed);
}

/* Fortran's. */
EXPORTED int omp_get_max_threads_(void) __attribute__((alias("omp_get_max_threads")));

EXPORTED void omp_set_num_threads_(const int *threads)
{
    choose_size(OPENMP_CALLER(), *threads);
}

EXPORTED void omp_set_num_threads_8_(const int64_t *threads)
{
    choose_size(OPENMP_CALLER(), *threads < INT_MAX ? (int)*threads : INT_MAX);
}

EXPORTED void omp_set_dynamic_(const int *allowed)
{
    allow_dynamic(OPENMP_CALLER(), *allowed);
}

EXPORTED void omp_set_dynamic_8_(const int64_t *allowed)
{
    allow_dynamic(OPENMP_CALLER(), *allowed != 0);
}
