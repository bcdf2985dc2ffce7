#include "interop/openmp/runtime.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* What is known of the object at [start, end). */
struct binding {
    uintptr_t start, end;
    enum openmp_interface interface;
    const struct openmp *_Atomic openmp; /* NULL if the object may have been unloaded */
    atomic_bool is_openblas, has_thread_data, needs_team;
    struct binding *next;
};

/* Both lists only grow, so reading takes no lock. */
static struct binding *_Atomic bindings;
static struct openmp *_Atomic runtimes;

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        loader_give_up("OpenMP", "cannot be started, for lack of memory");
    return memory;
}

static const struct openmp *runtime_in(void *library)
{
    for (const struct openmp *known = atomic_load(&runtimes); known != NULL; known = known->next)
        if (known->library == library)
            return known;
#define CALL_NAME(name) #name,
    static const char *const names[] = {OPENMP_CALLS(CALL_NAME)};
    struct openmp *openmp = allocate(sizeof *openmp);
    openmp->library = library;
    for (size_t i = 0; i < OPENMP_CALL_COUNT; i++)
        openmp->calls[i] = loader_function(library, names[i]);
    if (openmp->calls[CALL_omp_get_max_threads] != NULL)
        openmp->usual_threads = openmp_ask(openmp, CALL_omp_get_max_threads);
    while (!atomic_compare_exchange_weak(&runtimes, &openmp->next, openmp))
        continue;
    return openmp;
}

static bool is_kmp_call(const char *name)
{
    return strncmp(name, "__kmpc_", strlen("__kmpc_")) == 0;
}

static bool is_openmp_call(const char *name)
{
    static const char *const landmarks[] = {"omp_get_", "omp_set_", "omp_in_", "GOMP_"};
    for (size_t i = 0; i < sizeof landmarks / sizeof *landmarks; i++)
        if (strncmp(name, landmarks[i], strlen(landmarks[i])) == 0)
            return true;
    return false;
}

static bool needs_team(const char *name)
{
    static const char *const harmless[] = {"GOMP_parallel", "GOMP_barrier", "omp_get_thread_num",
                                           "omp_get_num_threads", "omp_get_max_threads"};
    for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++)
        if (strcmp(name, harmless[i]) == 0)
            return false;
    return is_openmp_call(name);
}

static bool is_openblas_call(const char *name)
{
    return strcmp(name, "goto_set_num_threads") == 0;
}

/* Debian puts the functions that ask for the size in a libblas and a liblapack beside it. */
static bool is_openblas(const struct mapped_object *object)
{
    return strstr(basename(object->path), "openblas") != NULL ||
           loader_find_import(object, is_openblas_call) != 0;
}

static void *find_library(const struct mapped_object *object, enum openmp_interface interface)
{
    const bool is_kmp = interface == OPENMP_KMP;
    uintptr_t address = loader_find_import(object, is_kmp ? is_kmp_call : is_openmp_call);
    if (address == 0)
        address = (uintptr_t)loader_hidden_function(is_kmp ? "__kmpc_barrier" : "omp_in_parallel");
    /* --as-needed drops the runtime from a program that makes only calls which are defined here. */
    void *library = address != 0 ? loader_keep_library(address)
                                 : dlopen(is_kmp ? "libomp.so.5" : "libgomp.so.1", RTLD_LAZY);
    if (library == NULL)
        loader_give_up("OpenMP", "is called, and no library for it is loaded");
    return library;
}

static struct binding *binding_for(const struct mapped_object *object,
                                   enum openmp_interface interface)
{
    struct binding *binding = atomic_load(&bindings);
    for (; binding != NULL; binding = binding->next)
        if (binding->start == object->start && binding->end == object->end &&
            binding->interface == interface)
            return binding;
    binding = allocate(sizeof *binding);
    *binding = (struct binding){.start = object->start, .end = object->end, .interface = interface};
    while (!atomic_compare_exchange_weak(&bindings, &binding->next, binding))
        continue;
    return binding;
}

static uint16_t hash_of(uintptr_t start)
{
    return (uint16_t)(start / 4096);
}

__attribute__((noinline)) static struct openmp_caller meet_caller(uintptr_t code,
                                                                  enum openmp_interface interface)
{
    struct mapped_object object;
    if (!loader_find_object(code, &object)) /* it was compiled at run time */
        object = (struct mapped_object){.start = code, .end = code + 1, .path = ""};
    const bool openblas = is_openblas(&object);
    const struct openmp_caller caller = {runtime_in(find_library(&object, interface)), openblas,
                                         !openblas && loader_uses_thread_data(&object),
                                         object.dynamic == NULL ||
                                             loader_find_import(&object, needs_team) != 0,
                                         hash_of(object.start)};
    struct binding *binding = binding_for(&object, interface);
    atomic_store(&binding->is_openblas, caller.is_openblas);
    atomic_store(&binding->has_thread_data, caller.has_thread_data);
    atomic_store(&binding->needs_team, caller.needs_team);
    atomic_store(&binding->openmp, caller.openmp);
    return caller;
}

struct openmp_caller openmp_caller_at(uintptr_t code, enum openmp_interface interface)
{
    for (const struct binding *each = atomic_load(&bindings); each != NULL; each = each->next) {
        if (code < each->start || code >= each->end || each->interface != interface)
            continue;
        const struct openmp *openmp = atomic_load(&each->openmp);
        if (openmp != NULL)
            return (struct openmp_caller){openmp, each->is_openblas, each->has_thread_data,
                                          each->needs_team, hash_of(each->start)};
    }
    return meet_caller(code, interface);
}

int openmp_variable_initial(const char *variable)
{
    const char *text = getenv(variable);
    while (text != NULL && isspace((unsigned char)*text))
        text++;
    return text != NULL ? tolower((unsigned char)*text) : '\0';
}

/* Another object, bound to another runtime, may come to lie where this one was. */
EXPORTED int dlclose(void *handle)
{
    const uint64_t before = loader_unloaded_count();
    const int result = loader_close(handle);
    if (loader_unloaded_count() != before)
        for (struct binding *each = atomic_load(&bindings); each != NULL; each = each->next)
            atomic_store(&each->openmp, NULL);
    return result;
}
