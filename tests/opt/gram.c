/* Prints products of a matrix and its transpose. Small whole numbers make every sum exact. */
#include <cblas.h>
#include <stdio.h>

enum { LD = 80 };

static double a[LD * LD], c[LD * LD];
static int evaluations;

static void print_and_clear(void)
{
    double sum = 0;
    for (int i = 0; i < LD * LD; i++) {
        sum += c[i] * (i % 97 + 1);
        c[i] = -1;
    }
    printf("%.17g\n", sum);
}

/* The order and the sizes vary. */
static void multiply(CBLAS_LAYOUT layout, int n, int k)
{
    cblas_dgemm(layout, CblasTrans, CblasNoTrans, n, n, k, 2, a, LD, a, LD, 0, c, LD - 1);
    print_and_clear();
    cblas_dgemm(layout, CblasNoTrans, CblasTrans, n, n, k, ++evaluations, a, LD, a, LD, 0, c, LD);
    print_and_clear();
}

int main(void)
{
    for (int i = 0; i < LD * LD; i++)
        a[i] = i * i % 13 - 6;
    for (int n = 0; n < LD; n += 7) {
        multiply(CblasRowMajor, n, n * 5 % 31);
        multiply(CblasColMajor, n, 9);
    }
    printf("%d evaluations, line %d\n", evaluations, __LINE__);
}
