#include "interop/openmp/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Every runtime has it, and this library does not. */
#define LANDMARK "omp_in_parallel"

/* The code in [start, end) calls `openmp`. The list only grows, so reading takes no lock. */
struct caller {
    struct openmp openmp;
    uintptr_t start, end;
    struct caller *next;
};

static struct caller *_Atomic callers;

void openmp_give_up(const char *why)
{
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, why);
    abort();
}

static const struct openmp *add_caller(void *library, uintptr_t start, uintptr_t end)
{
#define CALL_NAME(name) #name,
    static const char *const names[] = {OPENMP_CALLS(CALL_NAME)};
    struct caller *caller = malloc(sizeof *caller);
    if (caller == NULL)
        openmp_give_up("there is no memory for starting OpenMP");
    *caller = (struct caller){.start = start, .end = end, .next = atomic_load(&callers)};
    for (size_t i = 0; i < OPENMP_CALL_COUNT; i++)
        *(void **)&caller->openmp.calls[i] = dlsym(library, names[i]);
    (void)dlerror(); /* the program must not find our failures there */
    while (!atomic_compare_exchange_weak(&callers, &caller->next, caller))
        continue;
    return &caller->openmp;
}

static const struct openmp *find_caller(uintptr_t code)
{
    for (const struct caller *caller = atomic_load(&callers); caller; caller = caller->next)
        if (caller->start <= code && code < caller->end)
            return &caller->openmp;
    return NULL;
}

const struct openmp *openmp_of_program(void)
{
    const struct openmp *known = find_caller(0);
    if (known != NULL)
        return known;
    if (dlsym(RTLD_NEXT, LANDMARK) != NULL)
        return add_caller(RTLD_NEXT, 0, UINTPTR_MAX);
    (void)dlerror();
    return NULL;
}

struct segment {
    uintptr_t code, start, end;
    const char *object;
};

static int find_segment(struct dl_phdr_info *object, size_t size, void *arg)
{
    (void)size;
    struct segment *segment = arg;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        const uintptr_t end = start + object->dlpi_phdr[i].p_memsz;
        if (object->dlpi_phdr[i].p_type == PT_LOAD && start <= segment->code &&
            segment->code < end) {
            *segment = (struct segment){segment->code, start, end, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* Neither handle is ever closed, so the caller's addresses keep their meaning. */
static void *runtime_needed_by(const char *object)
{
    void *handle = object != NULL ? dlopen(object, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    const void *landmark = handle != NULL ? dlsym(handle, LANDMARK) : NULL;
    Dl_info runtime;
    if (landmark != NULL && dladdr(landmark, &runtime) != 0)
        return dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    /* --as-needed drops libgomp from a program that makes only calls which are defined here. */
    return dlopen("libgomp.so.1", RTLD_LAZY);
}

__attribute__((noinline)) static const struct openmp *meet_caller(uintptr_t code)
{
    const struct openmp *openmp = openmp_of_program();
    if (openmp != NULL)
        return openmp;
    struct segment segment = {code, code, code + 1, NULL};
    dl_iterate_phdr(find_segment, &segment);
    void *runtime = runtime_needed_by(segment.object);
    if (runtime == NULL)
        openmp_give_up("OpenMP is called, and no library for it is loaded");
    return add_caller(runtime, segment.start, segment.end);
}

const struct openmp *openmp_of(const void *code)
{
    const struct openmp *known = find_caller((uintptr_t)code);
    return known != NULL ? known : meet_caller((uintptr_t)code);
}
