/* What `claims run --elastic` preloads. Teams keep their size, and OpenMP sees a steady machine. */
#include "interop/elastic/tenant.h"
#include "interop/openmp/fork.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* A team of one is part of a serial phase. */
static bool counts(const struct fork *fork)
{
    return fork->threads != 1 && tenant_threads() > 0;
}

static void spread(const struct fork *fork)
{
    tenant_spread((unsigned)openmp_ask(fork->openmp, CALL_omp_get_thread_num));
}

void fork_begins(struct fork *fork)
{
    if (counts(fork) && tenant_region_begins())
        fork->thread_starts = spread;
}

void fork_ends(const struct fork *fork)
{
    if (counts(fork))
        tenant_region_ends();
}

/* A shell or an interpreter needs no claim of its own, until it comes to a region. */
__attribute__((constructor)) static void claim_at_start(void)
{
    if (tenant_threads() > 0 && openmp_of_program() != NULL)
        tenant_move_in();
}

static int count_processors(const void *caller)
{
    return tenant_threads() > 0 ? (int)tenant_threads()
                                : openmp_ask(openmp_of(caller), CALL_omp_get_num_procs);
}

EXPORTED int omp_get_num_procs(void)
{
    return count_processors(__builtin_return_address(0));
}

EXPORTED int omp_get_num_procs_(void) __attribute__((alias("omp_get_num_procs")));

/* libgomp counts the CPUs once, when it is loaded. If it found fewer than it has threads, it would
 * sleep at every barrier for the rest of the run. It binds no threads here, so any CPUs will do. */
EXPORTED int pthread_getaffinity_np(pthread_t th, size_t cpusetsize, cpu_set_t *cpuset)
{
    __typeof__(&pthread_getaffinity_np) real;
    *(void **)&real = dlsym(RTLD_NEXT, "pthread_getaffinity_np");
    const int error = real(th, cpusetsize, cpuset);
    Dl_info caller;
    if (error == 0 && dladdr(__builtin_return_address(0), &caller) != 0 &&
        strstr(caller.dli_fname, "/libgomp") != NULL)
        for (size_t cpu = 0;
             cpu < 8 * cpusetsize && CPU_COUNT_S(cpusetsize, cpuset) < (int)tenant_threads(); cpu++)
            CPU_SET_S(cpu, cpusetsize, cpuset);
    return error;
}
