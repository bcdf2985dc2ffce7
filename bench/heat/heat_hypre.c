/* heat-hypre SIZE CONSTANT RELAX PRE POST SKIP: hypre's PFMG on blocks of rows, set-up included.
 * CONSTANT is 1 if all coefficients are constant, 2 if all but the diagonal are, and 0 if none. */
#include "bench.h"
#include "poisson.h"

#include <HYPRE_struct_ls.h>
#include <mpi.h>
#include <stdlib.h>

enum { POINTS = 5 };
static HYPRE_Int offsets[POINTS][2] = {{0, 0}, {-1, 0}, {0, -1}, {1, 0}, {0, 1}};
static HYPRE_Int entries[POINTS] = {0, 1, 2, 3, 4};
static double coefficients[POINTS] = {4, -1, -1, -1, -1};

/* Indices start at 1, so that coarse points lie evenly between the boundaries. */
struct problem {
    int size;
    HYPRE_Int low[2], high[2];
    HYPRE_StructGrid grid;
    HYPRE_StructStencil stencil;
    HYPRE_StructMatrix matrix;
    HYPRE_StructVector source, solution;
};

struct settings {
    int constant, relax, pre, mailbox, skip;
};

static double *doubles(size_t count)
{
    double *memory = calloc(count, sizeof *memory);
    bench_require(memory, "no memory");
    return memory;
}

static bool inside(const struct problem *p, int x, int y)
{
    return x >= 1 && x <= p->size && y >= 1 && y <= p->size;
}

static void build_matrix(struct problem *p, int constant)
{
    int varying = constant == 0 ? POINTS : constant - 1;
    HYPRE_StructMatrixCreate(MPI_COMM_WORLD, p->grid, p->stencil, &p->matrix);
    if (constant)
        HYPRE_StructMatrixSetConstantEntries(p->matrix, POINTS - varying, entries + varying);
    HYPRE_StructMatrixInitialize(p->matrix);
    if (constant)
        HYPRE_StructMatrixSetConstantValues(p->matrix, POINTS - varying, entries + varying,
                                            coefficients + varying);
    double *row = doubles((size_t)p->size * POINTS);
    for (int y = p->low[1]; y <= p->high[1] && varying > 0; y++) {
        double *next = row;
        for (int x = 1; x <= p->size; x++)
            for (int k = 0; k < varying; k++)
                *next++ = inside(p, x + offsets[k][0], y + offsets[k][1]) ? coefficients[k] : 0;
        HYPRE_StructMatrixSetBoxValues(p->matrix, (HYPRE_Int[]){1, y}, (HYPRE_Int[]){p->size, y},
                                       varying, entries, row);
    }
    free(row);
    HYPRE_StructMatrixAssemble(p->matrix);
}

static void build_vectors(struct problem *p)
{
    HYPRE_StructVectorCreate(MPI_COMM_WORLD, p->grid, &p->source);
    HYPRE_StructVectorCreate(MPI_COMM_WORLD, p->grid, &p->solution);
    HYPRE_StructVectorInitialize(p->source);
    HYPRE_StructVectorInitialize(p->solution);
    double *row = doubles((size_t)p->size);
    for (int y = p->low[1]; y <= p->high[1]; y++) {
        for (size_t column = 0; column < (size_t)p->size; column++)
            row[column] = poisson_source((size_t)y - 1, column);
        HYPRE_StructVectorSetBoxValues(p->source, (HYPRE_Int[]){1, y}, (HYPRE_Int[]){p->size, y},
                                       row);
    }
    free(row);
    HYPRE_StructVectorAssemble(p->source);
    HYPRE_StructVectorAssemble(p->solution);
}

static void build(struct problem *p, int constant)
{
    HYPRE_StructGridCreate(MPI_COMM_WORLD, 2, &p->grid);
    HYPRE_StructGridSetExtents(p->grid, p->low, p->high);
    HYPRE_StructGridAssemble(p->grid);
    HYPRE_StructStencilCreate(2, POINTS, &p->stencil);
    for (int k = 0; k < POINTS; k++)
        HYPRE_StructStencilSetElement(p->stencil, k, offsets[k]);
    build_matrix(p, constant);
    build_vectors(p);
}

static HYPRE_StructSolver solve(const struct problem *p, struct settings settings)
{
    HYPRE_StructSolver solver;
    HYPRE_StructPFMGCreate(MPI_COMM_WORLD, &solver);
    HYPRE_StructPFMGSetTol(solver, poisson_tolerance);
    HYPRE_StructPFMGSetZeroGuess(solver);
    HYPRE_StructPFMGSetRAPType(solver, 1);
    HYPRE_StructPFMGSetRelaxType(solver, settings.relax);
    HYPRE_StructPFMGSetNumPreRelax(solver, settings.pre);
    HYPRE_StructPFMGSetNumPostRelax(solver, settings.mailbox);
    HYPRE_StructPFMGSetSkipRelax(solver, settings.skip);
    HYPRE_StructPFMGSetDxyz(solver, (double[]){1, 1, 1}); /* Spares it a look at the matrix. */
    HYPRE_StructPFMGSetup(solver, p->matrix, p->source, p->solution);
    HYPRE_StructPFMGSolve(solver, p->matrix, p->source, p->solution);
    return solver;
}

static void check(struct problem *p, int rank)
{
    size_t size = (size_t)p->size;
    double *solution = doubles(size * size);
    HYPRE_StructVectorGetBoxValues(p->solution, p->low, p->high,
                                   solution + (size_t)(p->low[1] - 1) * size);
    MPI_Allreduce(MPI_IN_PLACE, solution, p->size * p->size, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        poisson_check(solution, size);
    free(solution);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    HYPRE_Init();
    int rank;
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int words[6];
    for (int i = 0; i < 6; i++)
        words[i] = (int)bench_argument(argc, argv, i + 1);
    int size = words[0];
    struct settings settings = {words[1], words[2], words[3], words[4], words[5]};
    struct problem problem = {
        .size = size,
        .low = {1, 1 + size * rank / ranks},
        .high = {size, size * (rank + 1) / ranks},
    };

    double idle_mib = bench_peak_mib();
    MPI_Barrier(MPI_COMM_WORLD);
    double began = bench_now();
    build(&problem, settings.constant);
    HYPRE_StructSolver solver = solve(&problem, settings);
    double seconds = bench_now() - began;

    double mib = bench_peak_mib() - idle_mib;
    MPI_Allreduce(MPI_IN_PLACE, &mib, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    HYPRE_Int cycles;
    HYPRE_StructPFMGGetNumIterations(solver, &cycles);
    if (rank == 0) {
        bench_report("cost", 1e3 * seconds);
        bench_report("cycles", cycles);
        bench_report("memory-mib", mib);
    }
    check(&problem, rank);
    HYPRE_Finalize();
    MPI_Finalize();
    return 0;
}
