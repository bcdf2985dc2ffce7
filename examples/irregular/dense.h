/* A dense test matrix, and what LU needs of BLAS and LAPACK. Their matrices are column-major. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PANEL = 64 };

static inline double dense_element(size_t row, size_t column)
{
    uint64_t bits = ((uint64_t)row << 32 | column) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 29) * UINT64_C(0x94d049bb133111eb);
    return (double)(bits >> 11) * 0x1p-53 - 0.5;
}

/* Fortran takes the length of each string at the end. */
void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);
void dgetrs_(const char *trans, const int *n, const int *columns, const double *a, const int *lda,
             const int *pivots, double *b, const int *ldb, int *info, size_t);
void dlaswp_(const int *n, double *a, const int *lda, const int *first, const int *last,
             const int *pivots, const int *step);
void dtrsm_(const char *side, const char *uplo, const char *trans, const char *diagonal,
            const int *m, const int *n, const double *alpha, const double *a, const int *lda,
            double *b, const int *ldb, size_t, size_t, size_t, size_t);
void dgemm_(const char *trans_a, const char *trans_b, const int *m, const int *n, const int *k,
            const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,
            const double *beta, double *c, const int *ldc, size_t, size_t);
