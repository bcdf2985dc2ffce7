/* Each line whose call must be rewritten names the rule. Every other line is a near miss. */
#include <cblas.h>
#include <claims.h>

void elsewhere(void);
void unseen_body(const claim_part *parts, void *arg);
double *global_pointer, sum;

static void add(const claim_part *parts, void *arg)
{
    double *y = parts[0].data;
    const double *x = parts[1].data;
    for (size_t i = 0; i < parts[0].count[0]; i++)
        *y++ += *(double *)arg * x[i];
}

static void write_source(const claim_part *parts, void *arg)
{
    *(double *)parts[1].data = 0;
}

static void write_anywhere(const claim_part *parts, void *arg)
{
    *global_pointer = *(double *)parts[1].data;
}

void saxpy(claim_view x, claim_view y, double alpha, int rounds)
{
    claim_view s;
    if (claim_view_broadcast(x /* source */, y, &s) != CLAIM_OK) /* expect needless-broadcast */
        return;
    for (int i = 0; i < rounds; i++)
        claim_view_for(2, (claim_view[]){y, s}, add, &alpha, sizeof alpha);
    claim_array_destroy(s.array);
}

void near_broadcasts(claim_view x, claim_view y, claim_view z, double *values, claim_view *out)
{
    claim_view s;
    claim_view_broadcast(x, y, &s);
    claim_view_copy(z, y);
    claim_view_copy(y, s);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    elsewhere();
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_view_for(2, (claim_view[]){y, s}, write_source, NULL, 0);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_view_for(2, (claim_view[]){y, s}, write_anywhere, NULL, 0);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_view_for(2, (claim_view[]){y, s}, unseen_body, NULL, 0);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_view_for(2, (claim_view[]){z, s}, add, values, 0);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_array_put(y.array, 0, 1, values);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_array_reduce(s.array, CLAIM_SUM, &sum);
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    sum = (double)s.first[0];
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_barrier();
    claim_array_destroy(s.array);

    claim_view_broadcast(x, y, &s);
    claim_array_destroy(x.array);
    claim_view_copy(y, s);
    claim_array_destroy(s.array);

    claim_view_broadcast(z, y, out);
}

void exits_before_the_destroy(claim_view x, claim_view y, claim_view z, int flag)
{
    claim_view s, t;
    claim_view_broadcast(x, y, &s);
    if (flag) {
        claim_view_copy(x, z);
        claim_view_get(s, global_pointer);
        exit(0);
    }
    claim_array_destroy(s.array);
    claim_view_broadcast(x, y, &t);
    claim_view_for(2, (claim_view[]){y, t}, write_source, NULL, 0);
    exit(0);
}

#define BROADCAST(from, to, out) claim_view_broadcast(from, to, out)
#define DESTROY(view) claim_array_destroy((view).array)

void in_macros(claim_view x, claim_view y)
{
    claim_view s;
    BROADCAST(x, y, &s);
    claim_array_destroy(s.array);
    claim_view_broadcast(x, y, &s);
    DESTROY(s);
}

void jumps_back(claim_view x, claim_view y, int count)
{
    claim_view s;
    claim_view_broadcast(x, y, &s);
again:
    claim_view_copy(y, s);
    if (count-- > 0)
        goto again;
    claim_array_destroy(s.array);
}

void halos(claim_t claim, const claim_array_spec *spec, claim_array given, double *values, int n)
{
    claim_array a;
    claim_part part;
    claim_check(claim_array_create(claim, spec, &a));
    claim_array_exchange(a);
    claim_check(claim_array_exchange(a)); /* expect unchanged-halo */
    for (int i = 0; i < n; i++)
        claim_array_exchange(a /* again */); /* expect unchanged-halo */
    if (n > 1)
        claim_array_exchange(a); /* expect unchanged-halo */
    for (int i = 0; i < n; i++) {
        claim_array_exchange(a);
        claim_view_put(claim_view_row(claim_view_of(a), 0), values);
    }
    claim_check(claim_array_open(a, &part));
    claim_array_exchange(a);
    *(double *)part.data = 1;
    claim_array_exchange(a);
    claim_array_close(a);
    claim_array_exchange(a);
    claim_array_for(1, &a, unseen_body, NULL, 0);
    claim_array_exchange(a);
    claim_array_exchange(given);
    claim_array_exchange(given);
}

static void product(int n, const double *a, const double *b, double *c)
{
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
}

void grams(int n, int m, const double *a, const double *b, double *c)
{
    const CBLAS_LAYOUT R = CblasRowMajor;
    const CBLAS_TRANSPOSE T = CblasTrans, N = CblasNoTrans;
    cblas_dgemm(R, T, N, n, n, m, 1, a + m, n, a + m, n, 0, c, n); /* expect gram */
    cblas_dgemm(R, T, N, n, n, m, 1, a, n, b, n, 0, c, n);
    cblas_dgemm(R, T, N, n, n, m, 1, a, n, a + 1, n, 0, c, n);
    cblas_dgemm(R, T, N, n, n, m, 1, a, n, a, n, 1, c, n);
    cblas_dgemm(R, N, N, n, n, n, 1, a, n, a, n, 0, c, n);
    cblas_dgemm(R, T, N, m, n, m, 1, a, n, a, n, 0, c, n);
    cblas_dgemm(R, T, N, n, (char)n, m, 1, a, n, a, n, 0, c, n);
    cblas_dgemm(R, T, N, n, n, m, 1, a, n, a, m, 0, c, n);
    product(n, a, a, c);
    product(n, a, b, c);
}
