/* Implicit steps of the heat equation, each solved by hypre on the hosts that the claim has then.
 * The field lives in a distributed array, which follows the claim from step to step.
 * usage: claims run --hosts A,B,C -- hypre_steps */
#include <HYPRE_struct_ls.h>
#include <claims.h>
#include <claims/mpi.h>
#include <stdio.h>

enum { SIDE = 63, POINTS = 5 };

/* The time step, over the square of the grid's spacing. */
static const double ratio = 20;

/* The rows that one rank gives to hypre. */
struct slab {
    MPI_Comm hosts;
    HYPRE_Int lower[2], upper[2];
    HYPRE_StructGrid grid;
};

/* The identity, less `ratio` times the Laplacian. hypre takes values beyond the grid for zero. */
static HYPRE_StructMatrix make_matrix(struct slab *slab)
{
    HYPRE_Int offsets[POINTS][2] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    HYPRE_Int entries[POINTS] = {0, 1, 2, 3, 4};
    double weights[POINTS] = {1 + 4 * ratio, -ratio, -ratio, -ratio, -ratio};
    HYPRE_StructStencil stencil;
    HYPRE_StructStencilCreate(2, POINTS, &stencil);
    for (int i = 0; i < POINTS; i++)
        HYPRE_StructStencilSetElement(stencil, i, offsets[i]);

    HYPRE_StructMatrix matrix;
    HYPRE_StructMatrixCreate(slab->hosts, slab->grid, stencil, &matrix);
    HYPRE_StructMatrixSetConstantEntries(matrix, POINTS, entries);
    HYPRE_StructMatrixInitialize(matrix);
    HYPRE_StructMatrixSetConstantValues(matrix, POINTS, entries, weights);
    HYPRE_StructMatrixAssemble(matrix);
    HYPRE_StructStencilDestroy(stencil);
    return matrix;
}

static HYPRE_StructVector make_vector(struct slab *slab, double *values)
{
    HYPRE_StructVector vector;
    HYPRE_StructVectorCreate(slab->hosts, slab->grid, &vector);
    HYPRE_StructVectorInitialize(vector);
    HYPRE_StructVectorSetBoxValues(vector, slab->lower, slab->upper, values);
    HYPRE_StructVectorAssemble(vector);
    return vector;
}

/* Plain MPI code: nothing here knows of Claims. */
static bool solve(struct slab *slab, double *values)
{
    HYPRE_Init();
    HYPRE_StructGridCreate(slab->hosts, 2, &slab->grid);
    HYPRE_StructGridSetExtents(slab->grid, slab->lower, slab->upper);
    HYPRE_StructGridAssemble(slab->grid);
    HYPRE_StructMatrix matrix = make_matrix(slab);
    HYPRE_StructVector before = make_vector(slab, values), after = make_vector(slab, values);

    HYPRE_StructSolver solver;
    HYPRE_StructPCGCreate(slab->hosts, &solver);
    HYPRE_StructPCGSetTol(solver, 1e-12);
    HYPRE_StructPCGSetup(solver, matrix, before, after);
    const bool solved = HYPRE_StructPCGSolve(solver, matrix, before, after) == 0;
    HYPRE_StructVectorGetBoxValues(after, slab->lower, slab->upper, values);

    HYPRE_StructPCGDestroy(solver);
    HYPRE_StructVectorDestroy(after);
    HYPRE_StructVectorDestroy(before);
    HYPRE_StructMatrixDestroy(matrix);
    HYPRE_StructGridDestroy(slab->grid);
    HYPRE_Finalize();
    return solved;
}

/* Every member asks for the communicator, and one on each host gets it. */
static void step(void *arg)
{
    const claim_array field = *(const claim_array *)arg;
    MPI_Comm hosts;
    claim_check(claim_team_comm(&hosts));
    if (hosts == MPI_COMM_NULL)
        return;
    int rank, ranks;
    MPI_Comm_rank(hosts, &rank);
    MPI_Comm_size(hosts, &ranks);
    const int begin = SIDE * rank / ranks, end = SIDE * (rank + 1) / ranks;
    const size_t first = (size_t)begin * SIDE, count = (size_t)(end - begin) * SIDE;

    double values[SIDE * SIDE];
    claim_check(claim_array_get(field, first, count, values));
    if (!solve(&(struct slab){hosts, {0, begin}, {SIDE - 1, end - 1}, NULL}, values))
        claim_fail(CLAIM_FAILED, "hypre did not converge");
    claim_check(claim_array_put(field, first, count, values));
    if (rank == 0)
        printf("hypre ran on %d host(s)\n", ranks);
    MPI_Comm_free(&hosts);
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 2, .shape = {SIDE, SIDE}, .follow = true};
    const size_t centre = SIDE * SIDE / 2;
    claim_array field;
    double heat = 1000;
    claim_check(claim_array_create(claim_current(), &spec, &field));
    claim_check(claim_array_put(field, centre, 1, &heat));

    const unsigned most_cores[] = {1, CLAIM_ALL, 3, CLAIM_ALL};
    for (size_t i = 0; i < sizeof most_cores / sizeof *most_cores; i++) {
        claim_constraint *want = claim_pe_quantity(1, most_cores[i]);
        claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
        claim_constraint_free(want);
        claim_check(claim_team(step, &field, sizeof field));
    }
    claim_check(claim_array_get(field, centre, 1, &heat));
    printf("centre %.9f\n", heat);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
