/* Usage: overrun LENGTH OFFSET
 * After a move, writes the element that is OFFSET beyond an array's last. */
#include <claims.h>

static size_t length, offset;

static void write_at_end(const claim_part *part, void *arg)
{
    (void)arg;
    if (part->first[0] + part->size == length)
        ((volatile double *)part->data)[part->size - 1 + offset] = 1;
}

static int app(int argc, char **argv)
{
    (void)argc;
    length = strtoul(argv[1], NULL, 10);
    offset = strtoul(argv[2], NULL, 10);
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {length}, .follow = true};
    claim_array array;
    claim_check(claim_array_create(claim_current(), &spec, &array));
    for (unsigned places = 2; places > 0; places--) {
        claim_constraint *want = claim_place_quantity(places, places);
        claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
        claim_constraint_free(want);
    }
    claim_check(claim_array_for(1, &array, write_at_end, NULL, 0));
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
