/* usage: irregular-cg-mpi FILE.mtx|SIDE STEPS
 * The twin of examples/irregular/sparse_cg.c: fixed blocks of equal cost, ghosts behind the own
 * elements, persistent requests, and plain sums in the loops that make their terms. */
#include "bench.h"
#include "sparse.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct part {
    int rank, size, first, rows, ghosts, request_count, send_count;
    int *cuts, *ghost_columns, *send_list;
    const size_t *starts;
    int32_t *columns;
    const double *values;
    double *p, *send_buffer;
    MPI_Request *requests;
};

static void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    bench_require(memory != NULL, "no memory");
    return memory;
}

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void cut_rows(struct part *part, const struct sparse *a)
{
    part->cuts = zeroed((size_t)part->size + 1, sizeof(int));
    for (int rank = 1, row = 0; rank <= part->size; part->cuts[rank++] = row)
        while (a->starts[row] + (size_t)row <
               (a->starts[a->rows] + a->rows) * (size_t)rank / (size_t)part->size)
            row++;
    part->first = part->cuts[part->rank];
    part->rows = part->cuts[part->rank + 1] - part->first;
    part->starts = a->starts + part->first;
    part->columns = a->columns;
    part->values = a->values;
}

static void number_ghosts(struct part *part)
{
    const size_t begin = part->starts[0], end = part->starts[part->rows];
    int *ghosts = part->ghost_columns = zeroed(end - begin, sizeof(int));
    size_t listed = 0;
    for (size_t k = begin; k < end; k++)
        if (part->columns[k] < part->first || part->columns[k] >= part->first + part->rows)
            ghosts[listed++] = part->columns[k];
    qsort(ghosts, listed, sizeof(int), compare);
    for (size_t k = 0; k < listed; k++)
        if (k == 0 || ghosts[k] != ghosts[part->ghosts - 1])
            ghosts[part->ghosts++] = ghosts[k];
    for (size_t k = begin; k < end; k++) {
        const int *ghost =
            bsearch(&part->columns[k], ghosts, (size_t)part->ghosts, sizeof(int), compare);
        part->columns[k] =
            ghost != NULL ? part->rows + (int)(ghost - ghosts) : part->columns[k] - part->first;
    }
}

static void plan_messages(struct part *part)
{
    const size_t size = (size_t)part->size;
    int *wanted = zeroed(4 * size, sizeof(int)), *asked = wanted + size;
    int *wanted_at = asked + size, *asked_at = wanted_at + size;
    for (int k = 0, owner = 0; k < part->ghosts; k++, wanted[owner]++)
        while (part->ghost_columns[k] >= part->cuts[owner + 1])
            owner++;
    MPI_Alltoall(wanted, 1, MPI_INT, asked, 1, MPI_INT, MPI_COMM_WORLD);
    for (size_t rank = 1; rank < size; rank++) {
        wanted_at[rank] = wanted_at[rank - 1] + wanted[rank - 1];
        asked_at[rank] = asked_at[rank - 1] + asked[rank - 1];
    }
    part->send_count = asked_at[size - 1] + asked[size - 1];
    part->send_list = zeroed((size_t)part->send_count, sizeof(int));
    part->send_buffer = zeroed((size_t)part->send_count, sizeof(double));
    part->p = zeroed((size_t)part->rows + (size_t)part->ghosts, sizeof(double));
    part->requests = zeroed(2 * size, sizeof(MPI_Request));
    MPI_Alltoallv(part->ghost_columns, wanted, wanted_at, MPI_INT, part->send_list, asked, asked_at,
                  MPI_INT, MPI_COMM_WORLD);
    for (int rank = 0; rank < part->size; rank++) {
        if (wanted[rank] > 0)
            MPI_Recv_init(part->p + part->rows + wanted_at[rank], wanted[rank], MPI_DOUBLE, rank, 0,
                          MPI_COMM_WORLD, &part->requests[part->request_count++]);
        if (asked[rank] > 0)
            MPI_Send_init(part->send_buffer + asked_at[rank], asked[rank], MPI_DOUBLE, rank, 0,
                          MPI_COMM_WORLD, &part->requests[part->request_count++]);
    }
    free(wanted);
}

static double sum_of_all(double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

/* Returns the product of p and q. */
static double multiply(double *restrict q, const struct part *part)
{
    for (int k = 0; k < part->send_count; k++)
        part->send_buffer[k] = part->p[part->send_list[k] - part->first];
    MPI_Startall(part->request_count, part->requests);
    MPI_Waitall(part->request_count, part->requests, MPI_STATUSES_IGNORE);
    double product = 0;
    for (int i = 0; i < part->rows; i++) {
        double sum = 0;
        for (size_t k = part->starts[i]; k < part->starts[i + 1]; k++)
            sum += part->values[k] * part->p[part->columns[k]];
        q[i] = sum;
        product += sum * part->p[i];
    }
    return sum_of_all(product);
}

/* Returns the sum of x. */
static double iterate(const struct part *part, long steps)
{
    const size_t n = (size_t)part->rows;
    double *x = zeroed(3 * n, sizeof(double)), *r = x + n, *q = r + n, *p = part->p;
    for (size_t i = 0; i < n; i++)
        r[i] = p[i] = 1;
    double rr = sum_of_all((double)n), sum = 0;
    for (long step = 0; step < steps && rr > 1e-200; step++) {
        const double alpha = rr / multiply(q, part), before = rr;
        rr = 0;
#pragma omp simd reduction(+ : rr)
        for (size_t i = 0; i < n; i++) {
            x[i] += alpha * p[i];
            r[i] -= alpha * q[i];
            rr += r[i] * r[i];
        }
        rr = sum_of_all(rr);
        for (size_t i = 0; i < n; i++)
            p[i] = r[i] + rr / before * p[i];
    }
    for (size_t i = 0; i < n; i++)
        sum += x[i];
    free(x);
    return sum_of_all(sum);
}

static void free_part(struct part *part)
{
    for (int k = 0; k < part->request_count; k++)
        MPI_Request_free(&part->requests[k]);
    free(part->requests);
    free(part->p);
    free(part->send_buffer);
    free(part->send_list);
    free(part->ghost_columns);
    free(part->cuts);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const long steps = bench_argument(argc, argv, 2);
    struct part part = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &part.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &part.size);
    const struct sparse a = sparse_read(argv[1]);
    cut_rows(&part, &a);
    number_ghosts(&part);
    plan_messages(&part);
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_now(), answer = iterate(&part, steps), cost = bench_now() - start;
    if (part.rank == 0) {
        bench_report("answer", answer);
        bench_report("cost", cost);
    }
    free_part(&part);
    return MPI_Finalize();
}
