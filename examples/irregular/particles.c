/* usage: particles SIDE ROUNDS [CONSTRAINT...]
 * Molecular dynamics in SIDE x SIDE cells, with a load that is uneven and drifts. Prints the sum of
 * the squared speeds. */
#include "atoms.h"
#include "rounds.h"

#include <stdlib.h>

struct world {
    claim_array cells[2], costs; /* the atoms now, and in the next step */
    size_t side;
};

static void fill(const claim_part *cells, void *side)
{
    for (size_t i = 0; i < cells->count[0]; i++)
        for (size_t j = 0; j < cells->count[1]; j++) {
            struct atom atoms[MOST_AT_START];
            const size_t count =
                atoms_at_start(cells->first[0] + i, cells->first[1] + j, *(size_t *)side, atoms);
            claim_check(claim_row_append((claim_row *)claim_part_row(cells, (ptrdiff_t)i) + j,
                                         atoms, count));
        }
}

/* The atoms that change cell, and where they go. */
struct leavers {
    claim_row atoms, cells;
};

static void step_cell(claim_row *next, const claim_row *cell, ptrdiff_t pitch, size_t row,
                      size_t column, size_t side, struct leavers *leavers)
{
    if (next->count != cell->count)
        claim_check(claim_row_resize(next, cell->count));
    if (cell->count == 0)
        return;
    struct atom_list around[9];
    for (ptrdiff_t i = 0; i < 3; i++)
        for (ptrdiff_t j = 0; j < 3; j++)
            around[3 * i + j] = (struct atom_list){cell[(i - 1) * pitch + j - 1].items,
                                                   cell[(i - 1) * pitch + j - 1].count};
    size_t staying = 0;
    for (size_t k = 0; k < cell->count; k++) {
        int down, right;
        const struct atom atom = atom_step(around[4].atoms[k], around, &down, &right);
        if (down == 0 && right == 0) {
            ((struct atom *)next->items)[staying++] = atom;
            continue;
        }
        const size_t to =
            (row + side + (size_t)down) % side * side + (column + side + (size_t)right) % side;
        claim_check(claim_row_append(&leavers->atoms, &atom, 1));
        claim_check(claim_row_append(&leavers->cells, &to, 1));
    }
    if (staying != next->count)
        claim_check(claim_row_resize(next, staying));
}

static void simulate(void *arg)
{
    const struct world *world = arg;
    const claim_part parts[2] = {open_share(world->cells[0]), open_share(world->cells[1])};
    for (int step = 0; step < STEPS_IN_A_ROUND; step++) {
        const claim_part *now = &parts[step % 2], *next = &parts[1 - step % 2];
        struct leavers leavers = {{.item_size = sizeof(struct atom)},
                                  {.item_size = sizeof(size_t)}};
        claim_check(claim_array_exchange(world->cells[step % 2]));
        for (size_t i = 0; i < now->count[0]; i++) {
            claim_row *from = claim_part_row(now, (ptrdiff_t)i),
                      *to = claim_part_row(next, (ptrdiff_t)i);
            for (size_t j = 0; j < world->side; j++)
                step_cell(to + j, from + j, now->stride[0], now->first[0] + i, j, world->side,
                          &leavers);
        }
        claim_check(claim_ragged_send(world->cells[1 - step % 2], leavers.atoms.count,
                                      leavers.cells.items, leavers.atoms.items));
        free(leavers.atoms.items);
        free(leavers.cells.items);
    }
    claim_check(claim_array_close(world->cells[0]));
    claim_check(claim_array_close(world->cells[1]));
}

static void weigh(const claim_part *parts, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < parts->count[0]; i++) {
        const claim_row *cells = claim_part_row(&parts[0], (ptrdiff_t)i);
        double cost = 0;
        for (size_t j = 0; j < parts->count[1]; j++)
            cost += STEPS_IN_A_ROUND * cell_cost(cells[j].count);
        ((double *)parts[1].data)[i] = cost;
    }
}

static void add_speeds(const claim_part *cells, claim_reducer *sum, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < cells->count[0]; i++) {
        const claim_row *row = claim_part_row(cells, (ptrdiff_t)i);
        for (size_t j = 0; j < cells->count[1]; j++)
            for (size_t k = 0; k < row[j].count; k++) {
                const struct atom *atom = (const struct atom *)row[j].items + k;
                claim_reducer_add(sum, 0, &(double){atom->vx * atom->vx + atom->vy * atom->vy}, 1);
            }
    }
}

static int run(int argc, char **argv)
{
    struct world world = {.side = argc < 3 ? 0 : strtoul(argv[1], NULL, 10)};
    if (world.side < 3)
        return fputs("usage: particles SIDE ROUNDS [CONSTRAINT...], with a side of 3 or more\n",
                     stderr),
               2;
    reinvade(argc - 3, argv + 3, 0);
    const claim_array_spec costs = {.type = CLAIM_F64, .dims = 1, .shape = {world.side}};
    const claim_array_spec cells = {CLAIM_RECORD,
                                    2,
                                    {world.side, world.side},
                                    sizeof(struct atom),
                                    .halo = {1, 1},
                                    .periodic = {true, true}};
    claim_check(claim_array_create(claim_current(), &costs, &world.costs));
    for (int k = 0; k < 2; k++)
        claim_check(claim_ragged_create(claim_current(), &cells, &world.cells[k]));
    claim_check(claim_array_for(1, world.cells, fill, &world.side, sizeof world.side));
    const double start = seconds();
    for (int round = 0; round < strtol(argv[2], NULL, 10); round++) {
        reinvade(argc - 3, argv + 3, round);
        claim_check(
            claim_array_for(2, (claim_array[]){world.cells[0], world.costs}, weigh, NULL, 0));
        claim_check(claim_array_weigh(world.costs, world.costs, 20.0 * (double)world.side));
        claim_check(claim_rebalance(claim_current()));
        claim_check(claim_team(simulate, &world, sizeof world));
    }
    const double cost = seconds() - start;
    double sum = 0;
    claim_check(claim_array_for_reduce(1, world.cells, add_speeds, NULL, 0, 1,
                                       &(claim_op){CLAIM_SUM}, &sum));
    print_result(sum, cost, world.costs);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, run);
}
