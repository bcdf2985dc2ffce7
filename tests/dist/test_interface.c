/* What bindings and programs of other versions rely on: statuses, and the sizes of structs. */
#include "dist/layout/sized.h"
#include "tests/dist/fixture.h"

TestSuite(interface, .init = eight_tiles, .timeout = 30);

Test(interface, locating_an_element_and_making_a_view_give_a_status)
{
    const claim_t claim = claim_of(2, 2);
    const claim_array array = make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {10}});
    claim_place owner;
    OK(claim_array_locate(array, 5, &owner));
    cr_expect_eq(owner.id, claim_nth_place(claim, 1).id);
    REFUSED(claim_array_locate(array, 10, &owner), CLAIM_INVALID, "array of 10");
    cr_expect_eq(owner.id, 0);
    OK(claim_view_check(claim_view_row(claim_view_of(array), 9)));
    REFUSED(claim_view_check(claim_view_row(claim_view_of(array), 10)), CLAIM_INVALID, "outside");
    OK(claim_retreat(claim));
    REFUSED(claim_view_check(claim_view_of(array)), CLAIM_INVALID, "destroyed");
}

/* The structs of a version in which both have gained a field. */
struct newer_spec {
    claim_array_spec known;
    uint64_t added;
};

struct newer_info {
    claim_t claim;
    struct newer_spec spec;
    size_t size, element_size;
    unsigned places;
    claim_array_traffic traffic;
    uint64_t added;
};

Test(interface, newer_structs_work_while_their_new_fields_are_zero)
{
    const claim_t claim = claim_of(2, 2);
    struct newer_spec spec = {{.type = CLAIM_F32, .dims = 1, .shape = {10}, .follow = true}, 1};
    claim_array array;
    REFUSED(claim_array_create_sized(claim, &spec.known, sizeof spec, &array), CLAIM_INVALID,
            "newer");
    REFUSED(claim_array_load_sized(claim, "x.npy", &spec.known, sizeof spec, &array), CLAIM_INVALID,
            "newer");
    REFUSED(claim_array_create_sized(claim, &spec.known, 8, &array), CLAIM_INVALID, "8 bytes");
    spec.added = 0;
    OK(claim_array_create_sized(claim, &spec.known, sizeof spec, &array));

    struct newer_info info = {.spec.added = 1, .added = 1};
    OK(claim_array_inspect_sized(array, (void *)&info, sizeof info, sizeof spec));
    cr_expect(info.claim.id == claim.id && info.spec.known.follow && info.spec.added == 0);
    cr_expect(info.size == 10 && info.element_size == 4 && info.places == 2 && info.added == 0);
    REFUSED(claim_array_inspect_sized(array, (void *)&info, sizeof spec, sizeof spec),
            CLAIM_INVALID, "bytes");
    OK(claim_retreat(claim));
}

#undef claim_array_create
#undef claim_array_inspect
#undef claim_view_inspect

Test(interface, the_symbols_of_0_2_keep_its_sizes)
{
    if (sizeof(size_t) == 8)
        cr_expect(SPEC_SIZE_0_2 == 216 && INFO_SIZE_0_2 == 280 && VIEW_INFO_SIZE_0_2 == 40);
    const claim_t claim = claim_of(2, 2);
    const claim_array_spec spec = {.type = CLAIM_F32, .dims = 1, .shape = {10}};
    claim_array array;
    claim_array_info info;
    claim_view_info here;
    OK(claim_array_create(claim, &spec, &array));
    OK(claim_array_inspect(array, &info));
    OK(claim_view_inspect(claim_view_of(array), claim_nth_place(claim, 1), &here));
    cr_expect(info.spec.shape[0] == 10 && here.presence == CLAIM_DISTRIBUTED && here.count[0] == 5);
    OK(claim_retreat(claim));
}
