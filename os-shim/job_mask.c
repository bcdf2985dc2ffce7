#include "os-shim/job_mask.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static union cpu_mask at_load;

/* The shared library's constructors run before any other's, and so before libgomp's. They also
 * come before a sanitizer's, whose sched_getaffinity() would not work yet. */
__attribute__((constructor(101))) static void note_mask_at_load(void)
{
    syscall(SYS_sched_getaffinity, 0, sizeof at_load, &at_load.set);
}

static bool openmp_may_bind(void)
{
    const char *bind = getenv("OMP_PROC_BIND");
    return (bind != NULL && strcasecmp(bind, "false") != 0) || getenv("OMP_PLACES") != NULL ||
           getenv("GOMP_CPU_AFFINITY") != NULL || getenv("KMP_AFFINITY") != NULL;
}

/* Linked statically or loaded late, we come after libgomp's constructor, which binds the main
 * thread to the first of its places. It made those from the mask that it found. */
static void add_libgomp_places(union cpu_mask *mask)
{
    void *libgomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (libgomp == NULL)
        return;
    int (*count_places)(void), (*count_cpus)(int place);
    void (*list_cpus)(int place, int *cpus);
    *(void **)&count_places = dlsym(libgomp, "omp_get_num_places");
    *(void **)&count_cpus = dlsym(libgomp, "omp_get_place_num_procs");
    *(void **)&list_cpus = dlsym(libgomp, "omp_get_place_proc_ids");
    int *cpus = calloc(MACHINE_MAX_CPUS, sizeof *cpus);
    if (cpus != NULL && count_places != NULL && count_cpus != NULL && list_cpus != NULL) {
        for (int place = count_places(); place-- > 0;) {
            list_cpus(place, cpus);
            for (int i = count_cpus(place); i-- > 0;)
                CPU_SET_S((size_t)cpus[i], sizeof *mask, &mask->set);
        }
    }
    free(cpus);
    dlclose(libgomp);
}

/* Without OpenMP's binding, a mask that the program has chosen for itself counts. */
void job_mask_read(union cpu_mask *mask)
{
    if (openmp_may_bind() || !cpu_mask_of_thread(getpid(), mask)) {
        *mask = at_load;
        add_libgomp_places(mask);
    }
}
