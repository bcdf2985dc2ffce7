/* Grows to two places with an array, and sends 1,000 bytes to the second, which works for 0.2 s
 * in 100 pieces while the first waits. */
#include <claims.h>
#include <unistd.h>

static void work(void *arg)
{
    (void)arg;
    usleep(2000);
}

static int app(int argc, char **argv)
{
    (void)argc, (void)argv;
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {1000}, .follow = true};
    claim_array array;
    claim_check(claim_array_create(claim_current(), &spec, &array));
    claim_constraint *want = claim_constraint_parse("cores(2) && places(2)");
    claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
    char bytes[10] = "";
    for (int i = 0; i < 100; i++)
        claim_check(claim_at(claim_nth_place(claim_current(), 1), work, bytes, sizeof bytes));
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
