/* usage: irregular-particles-mpi SIDE ROUNDS
 * The twin of examples/irregular/particles.c: cells of a fixed capacity, messages with only the
 * atoms that exist, and blocks of rows that are cut by cost in each round. */
#include "atoms.h"
#include "bench.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { CAPACITY = 12, MOST_RANKS = 256 };

struct cell {
    size_t count;
    struct atom atoms[CAPACITY];
};

struct traveller {
    size_t cell;
    struct atom atom;
};

/* Each rank has addresses for all rows, and touches only its own and the two beside them. */
static struct cell *now, *next;
static struct traveller *outgoing[2], *incoming;
static size_t side, first, end;
static int rank, size, cuts[MOST_RANKS + 1];
static MPI_Datatype traveller_type;

static void *zeroed(size_t count, size_t each)
{
    void *memory = calloc(count, each);
    bench_require(memory != NULL, "no memory");
    return memory;
}

static void put(struct cell *cell, struct atom atom)
{
    bench_require(cell->count < CAPACITY, "a cell is full");
    cell->atoms[cell->count++] = atom;
}

static void clear_rows(struct cell *cells, size_t from, size_t to)
{
    for (size_t at = from * side; at < to * side; at++)
        cells[at].count = 0;
}

static int pack_rows(struct traveller *into, size_t from, size_t to)
{
    int count = 0;
    for (size_t at = from * side; at < to * side; at++)
        for (size_t k = 0; k < now[at].count; k++)
            into[count++] = (struct traveller){at, now[at].atoms[k]};
    return count;
}

static void unpack(struct cell *cells, const struct traveller *travellers, int count)
{
    for (int k = 0; k < count; k++)
        put(&cells[travellers[k].cell], travellers[k].atom);
}

/* Send the two outgoing lists up and down, and put what comes into `cells`. */
static void swap_with_neighbours(struct cell *cells, const int counts[2])
{
    const int neighbours[2] = {(rank + size - 1) % size, (rank + 1) % size};
    const int room = (int)(side * CAPACITY);
    MPI_Request requests[4];
    MPI_Status statuses[4];
    for (int way = 0; way < 2; way++) {
        MPI_Irecv(incoming + (ptrdiff_t)way * room, room, traveller_type, neighbours[!way], way,
                  MPI_COMM_WORLD, &requests[way]);
        MPI_Isend(outgoing[way], counts[way], traveller_type, neighbours[way], way, MPI_COMM_WORLD,
                  &requests[2 + way]);
    }
    MPI_Waitall(4, requests, statuses);
    for (int way = 0; way < 2; way++) {
        int count = 0;
        MPI_Get_count(&statuses[way], traveller_type, &count);
        unpack(cells, incoming + (ptrdiff_t)way * room, count);
    }
}

static void step_cell(size_t row, size_t column, int counts[2])
{
    const size_t rows[3] = {(row == 0 ? side : row) - 1, row, row + 1 == side ? 0 : row + 1};
    const size_t columns[3] = {(column == 0 ? side : column) - 1, column,
                               column + 1 == side ? 0 : column + 1};
    struct atom_list around[9];
    for (size_t i = 0; i < 3; i++)
        for (size_t j = 0; j < 3; j++) {
            const struct cell *cell = &now[rows[i] * side + columns[j]];
            around[3 * i + j] = (struct atom_list){cell->atoms, cell->count};
        }
    for (size_t k = 0; k < around[4].count; k++) {
        int down, right;
        const struct atom atom = atom_step(around[4].atoms[k], around, &down, &right);
        const size_t to = rows[down + 1] * side + columns[right + 1];
        if ((down < 0 && row == first) || (down > 0 && row + 1 == end))
            outgoing[down > 0][counts[down > 0]++] = (struct traveller){to, atom};
        else
            put(&next[to], atom);
    }
}

static void step(void)
{
    const size_t above = (first + side - 1) % side, below = end % side;
    int counts[2] = {pack_rows(outgoing[0], first, first + 1),
                     pack_rows(outgoing[1], end - 1, end)};
    clear_rows(now, above, above + 1);
    clear_rows(now, below, below + 1);
    swap_with_neighbours(now, counts);
    clear_rows(next, first, end);
    counts[0] = counts[1] = 0;
    for (size_t row = first; row < end; row++)
        for (size_t column = 0; column < side; column++)
            if (now[row * side + column].count > 0)
                step_cell(row, column, counts);
    swap_with_neighbours(next, counts);
    struct cell *swapped = now;
    now = next;
    next = swapped;
}

/* Each rank keeps two rows or more, so that the rows beside its block differ. */
static void cut_by_cost(void)
{
    double *costs = zeroed(side, sizeof(double)), total = 0, before = 0;
    for (size_t at = first * side; at < end * side; at++)
        costs[at / side] += cell_cost(now[at].count);
    MPI_Allreduce(MPI_IN_PLACE, costs, (int)side, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (size_t row = 0; row < side; row++)
        total += costs[row];
    for (int r = 1, row = 0; r < size; cuts[r++] = row)
        while (row < cuts[r - 1] + 2 ||
               (before + costs[row] / 2 < total * r / size && row < (int)side - 2 * (size - r)))
            before += costs[row++];
    free(costs);
}

static void rebalance(void)
{
    cut_by_cost();
    int sent[MOST_RANKS] = {0}, sent_at[MOST_RANKS + 1] = {0}, came[MOST_RANKS],
        came_at[MOST_RANKS + 1] = {0};
    for (int r = 0; r < size; r++) {
        const size_t from = (size_t)cuts[r] > first ? (size_t)cuts[r] : first;
        const size_t to = (size_t)cuts[r + 1] < end ? (size_t)cuts[r + 1] : end;
        sent[r] = r == rank ? 0 : pack_rows(outgoing[0] + sent_at[r], from, to);
        sent_at[r + 1] = sent_at[r] + sent[r];
    }
    MPI_Alltoall(sent, 1, MPI_INT, came, 1, MPI_INT, MPI_COMM_WORLD);
    for (int r = 0; r < size; r++)
        came_at[r + 1] = came_at[r] + came[r];
    MPI_Alltoallv(outgoing[0], sent, sent_at, traveller_type, incoming, came, came_at,
                  traveller_type, MPI_COMM_WORLD);
    for (size_t row = (size_t)cuts[rank]; row < (size_t)cuts[rank + 1]; row++)
        if (row < first || row >= end)
            clear_rows(now, row, row + 1);
    first = (size_t)cuts[rank];
    end = (size_t)cuts[rank + 1];
    unpack(now, incoming, came_at[size]);
}

static void set_up(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bench_require(size > 1 && size <= MOST_RANKS && side >= 2 * (size_t)size,
                  "too few or too many ranks");
    MPI_Type_contiguous(sizeof(struct traveller), MPI_BYTE, &traveller_type);
    MPI_Type_commit(&traveller_type);
    now = zeroed(side * side, sizeof *now);
    next = zeroed(side * side, sizeof *next);
    outgoing[0] = zeroed(side * side * CAPACITY, sizeof *incoming);
    outgoing[1] = zeroed(side * CAPACITY, sizeof *incoming);
    incoming = zeroed(side * side * CAPACITY, sizeof *incoming);
    cuts[size] = (int)side;
    first = side * (size_t)rank / (size_t)size;
    end = side * (size_t)(rank + 1) / (size_t)size;
    for (size_t at = first * side; at < end * side; at++)
        now[at].count = atoms_at_start(at / side, at % side, side, now[at].atoms);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    side = (size_t)bench_argument(argc, argv, 1);
    set_up();
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = bench_now();
    for (long round = bench_argument(argc, argv, 2); round > 0; round--) {
        rebalance();
        for (int i = 0; i < STEPS_IN_A_ROUND; i++)
            step();
    }
    const double cost = bench_now() - start;
    double sum = 0;
    for (size_t at = first * side; at < end * side; at++)
        for (const struct atom *atom = now[at].atoms; atom < now[at].atoms + now[at].count; atom++)
            sum += atom->vx * atom->vx + atom->vy * atom->vy;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        bench_report("answer", sum);
        bench_report("cost", cost);
    }
    return MPI_Finalize();
}
