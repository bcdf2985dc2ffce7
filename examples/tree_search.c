/* Searches an unbalanced tree on all places, while the claim grows and shrinks. The search has no
 * code for either: its activities go wherever a place is idle. */
#include "tree.h"

#include <claims.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_long solutions; /* in the home's process */

static void record_solution(void *arg)
{
    (void)arg;
    solutions++;
}

static void search(void *arg)
{
    const struct node *parent = arg;
    for (uint64_t i = 0; i < parent->children; i++) {
        const struct node child = child_of(*parent, i);
        if (is_solution(child))
            claim_at_async(claim_nth_place(claim_current(), 0), record_solution, NULL, 0);
        if (child.children > 0)
            claim_async_anywhere(search, &child, sizeof child);
    }
}

static void change_to(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    claim_check(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
    printf("places: %u\n", claim_places(claim_current()));
}

static int app(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    const struct node root = {.value = 1, .children = 4000};
    const long expected = count_serially(root);

    claim_scope all;
    claim_finish_begin(&all);
    claim_async_anywhere(search, &root, sizeof root);
    const char *const sizes[] = {"cores(1,all)", "cores(1)", "cores(1,all)"};
    for (long i = 0; i < 3; i++) {
        change_to(sizes[i]);
        while (solutions < (i + 1) * expected / 8)
            claim_yield();
    }
    claim_check(claim_finish_end(&all));

    printf("found %ld of %ld solutions\n", solutions, expected);
    return solutions == expected ? 0 : 1;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
