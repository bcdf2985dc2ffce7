/* Usage: heat [CONSTRAINT...]
 * Heat spreads over a plate. Each step asks for the next constraint, and the arrays follow. */
#include <claims.h>

enum { ROWS = 96, COLUMNS = 80, STEPS = 24 };

static void ignite(const claim_part *parts, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < parts->count[0]; i++) {
        double *row = claim_part_row(parts, (ptrdiff_t)i);
        for (size_t j = 0; j < parts->count[1]; j++)
            row[j] = (double)((parts->first[0] + i) * (parts->first[1] + j + 3) % 17);
    }
}

static void diffuse(const claim_part *parts, void *arg)
{
    (void)arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)parts->count[0]; i++) {
        const double *above = claim_part_row(&parts[0], i - 1), *row = claim_part_row(&parts[0], i),
                     *below = claim_part_row(&parts[0], i + 1);
        double *next = claim_part_row(&parts[1], i);
        for (ptrdiff_t j = 0; j < (ptrdiff_t)parts->count[1]; j++)
            next[j] = 0.2 * (((above[j] + below[j]) + (row[j - 1] + row[j + 1])) + row[j]);
    }
}

static int simulate(int argc, char **argv)
{
    const claim_t claim = claim_current();
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 2, .shape = {ROWS, COLUMNS}, .halo = {1, 1}, .follow = true};
    claim_array plates[2];
    claim_check(claim_array_create(claim, &spec, &plates[0]));
    claim_check(claim_array_create(claim, &spec, &plates[1]));
    claim_check(claim_array_for(1, plates, ignite, NULL, 0));

    unsigned most_places = 0;
    for (int step = 0; step < STEPS; step++) {
        claim_constraint *want =
            claim_constraint_parse(argc > 1 ? argv[1 + step % (argc - 1)] : "cores(1,all)");
        claim_check(claim_reinvade_with(claim, want, NULL, NULL));
        claim_constraint_free(want);
        if (claim_places(claim) > most_places)
            most_places = claim_places(claim);

        const claim_array old_and_new[] = {plates[step % 2], plates[1 - step % 2]};
        claim_check(claim_array_exchange(old_and_new[0]));
        claim_check(claim_array_for(2, old_and_new, diffuse, NULL, 0));
    }
    double energy;
    claim_check(claim_array_dot(plates[STEPS % 2], plates[STEPS % 2], &energy));
    printf("energy %.16E, on up to %u places\n", energy, most_places);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, simulate);
}
