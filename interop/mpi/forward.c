#include "interop/mpi/forward.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* --as-needed drops MPI's Fortran library from a program whose Fortran makes only calls that are
 * defined here. It lies beside the C library, and its name differs by one of these. */
static any_function *load_fortran_binding(const char *name)
{
    static const char *const infixes[] = {"_mpifh", "_usempif08", "fort"};
    struct mapped_object c_library;
    if (!loader_find_object((uintptr_t)loader_hidden_function("PMPI_Init"), &c_library))
        return NULL;
    const char *suffix = strstr(basename(c_library.path), ".so");
    any_function *function = NULL;
    for (size_t i = 0; suffix && !function && i < sizeof infixes / sizeof *infixes; i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%.*s%s%s", (int)(suffix - c_library.path),
                       c_library.path, infixes[i], suffix);
        void *library = dlopen(path, RTLD_LAZY);
        function = library != NULL ? loader_function(library, name) : NULL;
    }
    return function;
}

mpi_function *forward_find(const char *name)
{
    any_function *function = loader_hidden_function(name);
    if (function == NULL && (function = load_fortran_binding(name)) == NULL)
        loader_give_up(name, "is called, and no library that has it is loaded");
    return (mpi_function *)function;
}
