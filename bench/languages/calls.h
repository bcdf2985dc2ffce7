/* The sides of language-calls. Each function does what its namesake in calls.c does. */
#pragma once

#include <claims.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The array and `values` have `size` doubles. calls.f90 defines it. */
extern struct subject {
    size_t size;
    double *values;
    claim_array array;
    claim_gather plan;
} subject;

typedef void side(void);

side cxx_prepare, cxx_for, cxx_sum, cxx_async, cxx_anywhere, cxx_after, cxx_at, cxx_all_reduce,
    cxx_parts, cxx_get_each, cxx_reduce;
side fortran_prepare, fortran_for, fortran_sum, fortran_async, fortran_anywhere, fortran_after,
    fortran_at, fortran_all_reduce, fortran_parts, fortran_get_each, fortran_put, fortran_reduce,
    fortran_gather;

#ifdef __cplusplus
}
#endif
