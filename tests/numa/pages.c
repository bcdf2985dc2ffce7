/* Where the pages of arrays lie. One thread writes all of them first, so only a policy or a
 * migration can have put them on several nodes. */
#include "program.h"

#include <stdlib.h>
#include <string.h>

enum { ALL_NODES = (1 << NODES) - 1 };

static unsigned allowed_nodes = ALL_NODES;

struct visit {
    claim_array array;
    claim_array_spec spec;
    const char *when;
};

static void check_part(void *arg)
{
    const struct visit *visit = arg;
    claim_place_info place;
    claim_part part;
    SUCCEEDS(claim_place_inspect(claim_here(), &place));
    SUCCEEDS(claim_array_open(visit->array, &part));
    const size_t *halo = visit->spec.halo;
    const size_t rows = part.count[0] + 2 * halo[0];
    const unsigned own = 1U << place.numa_node;
    size_t present = 0;
    REQUIRE(part.size > 0, "%s, node %u has no part", visit->when, place.numa_node);
    const size_t off =
        count_pages_off((double *)claim_part_row(&part, -(ptrdiff_t)halo[0]) - halo[1],
                        rows * (size_t)part.stride[0] * sizeof(double),
                        own & allowed_nodes ? own : allowed_nodes, &present);
    REQUIRE(off == 0 && present * 4096 >= part.size * sizeof(double),
            "%s, %zu of the %zu pages of node %u lie elsewhere", visit->when, off, present,
            place.numa_node);
    SUCCEEDS(claim_array_close(visit->array));
}

static void check_parts(void *arg)
{
    for (unsigned i = 0; i < claim_places(claim_current()); i++)
        SUCCEEDS(claim_at(claim_nth_place(claim_current(), i), check_part, arg, 0));
}

static claim_array_info inspect(claim_array array)
{
    claim_array_info info;
    SUCCEEDS(claim_array_inspect(array, &info));
    return info;
}

static uint64_t *make_values(size_t count)
{
    uint64_t *values = malloc(count * sizeof *values);
    REQUIRE(values != NULL, "no memory");
    for (size_t i = 0; i < count; i++)
        values[i] = i + 1;
    return values;
}

static claim_array create(claim_t claim, claim_array_spec spec)
{
    claim_array array;
    spec.type = CLAIM_F64;
    spec.dims = 2;
    SUCCEEDS(claim_array_create(claim, &spec, &array));
    uint64_t *values = make_values(inspect(array).size);
    SUCCEEDS(claim_array_put(array, 0, inspect(array).size, values));
    SUCCEEDS(claim_array_exchange(array));
    free(values);
    return array;
}

static void check_array(claim_array array, unsigned places, const char *when)
{
    const claim_array_info info = inspect(array);
    REQUIRE(info.places == places, "%s, it has %u places", when, info.places);
    struct visit visit = {array, info.spec, when};
    SUCCEEDS(claim_infect(info.claim, check_parts, &visit, 0));
    uint64_t *values = calloc(info.size, sizeof *values);
    SUCCEEDS(claim_array_get(array, 0, info.size, values));
    for (size_t i = 0; i < info.size; i++)
        REQUIRE(values[i] == i + 1, "%s, element %zu is wrong", when, i);
    free(values);
}

static void change(claim_t claim, const char *text, claim_status (*end)(claim_change *))
{
    claim_constraint *want = claim_constraint_parse(text);
    claim_change *change;
    SUCCEEDS(claim_reinvade_request(claim, want, &change));
    SUCCEEDS(claim_rebalance(claim));
    SUCCEEDS(end(change));
    claim_constraint_free(want);
}

static claim_array grow_and_shrink(claim_array_spec spec)
{
    claim_t claim;
    SUCCEEDS(invade("cores(4) && places(2)", &claim));
    const claim_array array = create(claim, spec);
    check_array(array, 2, "at first");
    change(claim, "cores(8)", claim_reinvade_cancel);
    check_array(array, 2, "after a cancel");
    change(claim, "cores(8)", claim_reinvade_confirm);
    check_array(array, 4, "after a rebalance");
    change(claim, "cores(5) && places(3)", claim_reinvade_confirm);
    check_array(array, 3, "after a removal");
    change(claim, "places(1)", claim_reinvade_confirm);
    check_array(array, 1, "at home");
    return array;
}

CHECK(pages, rows_that_move_as_pages)
{
    const claim_array array =
        grow_and_shrink((claim_array_spec){.shape = {3001, 1000}, .halo = {2, 1}});
    REQUIRE(inspect(array).traffic.remapped > 0, "no page was remapped");
}

CHECK(pages, rows_that_are_copied)
{
    grow_and_shrink((claim_array_spec){.shape = {301, 300}, .halo = {1, 1}, .periodic = {1, 1}});
}

CHECK(pages, columns)
{
    grow_and_shrink((claim_array_spec){.shape = {700, 900}, .split = {CLAIM_WHOLE, CLAIM_BLOCK}});
}

CHECK(pages, tiles_with_halos)
{
    grow_and_shrink((claim_array_spec){
        .shape = {400, 500}, .split = {CLAIM_BLOCK, CLAIM_BLOCK}, .halo = {3, 3}});
}

CHECK(pages, cyclic_rows)
{
    grow_and_shrink((claim_array_spec){.shape = {400, 300}, .split = {CLAIM_CYCLIC}, .cycle = {7}});
}

CHECK(pages, replicas)
{
    grow_and_shrink((claim_array_spec){.shape = {200, 200}, .split = {CLAIM_REPLICATED}});
}

CHECK(pages, a_small_array)
{
    grow_and_shrink((claim_array_spec){.shape = {60, 60}, .halo = {1, 1}});
}

/* Each claim is on another node, and may be handed what the one before has freed. */
CHECK(pages, memory_that_is_used_again)
{
    claim_t claims[NODES];
    for (unsigned i = 0; i < NODES; i++)
        SUCCEEDS(invade("cores(2) && places(1)", &claims[i]));
    for (size_t side = 3; side < 800; side *= 3)
        for (unsigned i = 0; i < 2 * NODES; i++) {
            const claim_array array =
                create(claims[i % NODES], (claim_array_spec){.shape = {side, side}});
            check_array(array, 1, "in a new array");
            SUCCEEDS(claim_array_destroy(array));
        }
}

CHECK(pages, claim_alloc_takes_the_node_of_the_place)
{
    claim_t claim;
    SUCCEEDS(invade("places(4)", &claim));
    for (unsigned i = 0; i < 2 * NODES; i++) {
        const claim_place place = claim_nth_place(claim, i % NODES);
        const size_t size = i < NODES ? 100 : 3 << 20;
        claim_place_info info;
        SUCCEEDS(claim_place_inspect(place, &info));
        void *memory = claim_alloc(place, size);
        REQUIRE(memory != NULL, "%s", claim_error());
        size_t present = 0;
        const size_t off =
            count_pages_off(memset(memory, 1, size), size, 1U << info.numa_node, &present);
        REQUIRE(off == 0 && present > 0, "%zu pages lie off node %u", off, info.numa_node);
        claim_free(memory, size);
    }
}

CHECK(pages, nodes_leave_the_cpuset_and_return)
{
    const claim_array_spec large = {.shape = {1200, 1000}}, small = {.shape = {40, 40}};
    join_group();
    claim_t claim;
    SUCCEEDS(invade("cores(8)", &claim));
    const claim_array old = create(claim, large);
    set_group("cpuset.mems", "1-2");
    allowed_nodes = 1 << 1 | 1 << 2;
    check_array(create(claim, large), NODES, "on two nodes");
    check_array(create(claim, small), NODES, "small, on two nodes");
    check_array(old, NODES, "after the kernel has moved it");
    change(claim, "cores(6) && places(3)", claim_reinvade_confirm);
    check_array(old, 3, "after a move");
    set_group("cpuset.mems", "0-3");
    allowed_nodes = ALL_NODES;
    check_array(create(claim, large), 3, "with all nodes back");
}
