/* Standing in for a function of MPI's without knowing its types, which differ from one MPI to the
 * next. In C and in Fortran each argument is an integer or a pointer, and so takes one word. A
 * function ignores the words beyond its own. */
#pragma once

#include "interop/loader.h"

#include <stdatomic.h>
#include <stddef.h>

/* As many as Fortran's MPI_Sendrecv has. */
#define FORWARDED_WORDS(word)                                                                      \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,        \
        word l, word m

typedef int mpi_function(FORWARDED_WORDS(uintptr_t));

/* Never NULL. */
mpi_function *forward_find(const char *name);

/* Defines `name`. `after` takes an unused pointer, and also runs if an error handler throws. */
#define FORWARD(name, before, after)                                                               \
    EXPORTED mpi_function name;                                                                    \
    int name(FORWARDED_WORDS(uintptr_t))                                                           \
    {                                                                                              \
        static mpi_function *_Atomic known;                                                        \
        mpi_function *real = atomic_load_explicit(&known, memory_order_acquire);                   \
        if (real == NULL)                                                                          \
            known = real = forward_find(#name);                                                    \
        before();                                                                                  \
        __attribute__((cleanup(after), unused)) const char scope = 0;                              \
        return real(FORWARDED_WORDS());                                                            \
    }

/* For C; for mpif.h and `use mpi`; and for `use mpi_f08`. */
#define FORWARD_BINDINGS(c_name, fortran_name, before, after)                                      \
    FORWARD(MPI_##c_name, before, after)                                                           \
    FORWARD(mpi_##fortran_name##_, before, after)                                                  \
    FORWARD(mpi_##fortran_name##_f08_, before, after)
