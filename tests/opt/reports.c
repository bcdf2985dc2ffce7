/* Each line that must be reported says so. Every other line is a near miss. */
#include <cblas.h>
#include <claims.h>

void elsewhere(void *pointer);
void fill(const claim_part *parts, void *arg);

static const claim_array_spec SPEC = {.type = CLAIM_F64, .dims = 2, .shape = {8, 8}};

static claim_array make(claim_t claim)
{
    claim_array array;
    claim_check(claim_array_create(claim, &SPEC, &array));
    return array;
}

static void discard(claim_array array)
{
    claim_check(claim_array_destroy(array));
}

void through_helpers_and_views(claim_t claim)
{
    const claim_array array = make(claim), alias = array;
    const claim_view row = claim_view_row(claim_view_of(array), 1);
    discard(alias);
    (void)claim_view_size(row);
    claim_view_reduce(row, CLAIM_SUM, &(double){0}); /* expect use-after-destroy */
    claim_view_for(1, &row, fill, NULL, 0);          /* expect use-after-destroy */
    claim_array_destroy(array);                      /* expect use-after-destroy */
}

void after_a_retreat(const claim_constraint *want)
{
    claim_t claim;
    claim_check(claim_invade(want, &claim));
    const claim_array array = make(claim);
    claim_check(claim_retreat(claim));
    (void)claim_cores(claim);
    claim_array_reduce(array, CLAIM_SUM, &(double){0}); /* expect use-after-destroy */
}

struct pair {
    claim_array old, new;
};

void fields_are_apart(struct pair *pair, claim_array *many, int i, int j)
{
    claim_array_destroy(pair->old);
    claim_array_reduce(pair->new, CLAIM_SUM, &(double){0});
    claim_array_reduce(pair->old, CLAIM_SUM, &(double){0}); /* expect use-after-destroy */
    elsewhere(pair);
    claim_array_reduce(pair->old, CLAIM_SUM, &(double){0});
    claim_array_destroy(many[i]);
    claim_array_reduce(many[j], CLAIM_SUM, &(double){0});
}

void only_on_some_paths(claim_t claim, int flag)
{
    claim_array array = make(claim);
    if (flag)
        discard(array);
    if (!flag)
        claim_array_reduce(array, CLAIM_SUM, &(double){0});
    for (int i = 0; i < flag; i++) {
        array = make(claim);
        claim_array_reduce(array, CLAIM_SUM, &(double){0});
        discard(array);
    }
    if (claim_retreat(claim) != CLAIM_OK)
        claim_retreat(claim);
}

int leaks(claim_view x, claim_view y, int flag)
{
    claim_constraint *lost = claim_pe_quantity(1, 2); /* expect leak */
    claim_reinvade(claim_current(), lost);
    claim_view early; /* its snapshot is lost at the second return */
    if (claim_view_broadcast(x, y, &early) != CLAIM_OK) /* expect leak */
        return 1;
    if (flag)
        return 2;
    return claim_array_destroy(early.array);
}

claim_constraint *no_leaks(claim_view x, claim_view y, claim_constraint **out)
{
    claim_view copy;
    claim_status status = claim_view_broadcast(x, y, &copy);
    if (status != CLAIM_OK)
        goto failed;
    status = claim_view_copy(y, copy);
    claim_array_destroy(copy.array);
failed:;
    claim_constraint *parsed = claim_constraint_parse("elastic");
    if (parsed == NULL)
        return NULL;
    *out = claim_elastic();
    elsewhere(claim_background());
    return claim_and(parsed, claim_pe_quantity(1, 2));
}

claim_constraint *evaluated_once(claim_constraint *a, claim_constraint *b)
{
    return claim_and(a, b) ?: claim_elastic();
}

void moves(claim_array array, claim_array other)
{
    claim_part part;
    claim_check(claim_array_open(array, &part));
    claim_array_destroy(array); /* expect destroy-while-open */
    claim_check(claim_array_open(other, &part));
    claim_array_rebalance(other); /* expect move-while-open */
}

void closed_under_another_name(claim_array array, claim_array same)
{
    claim_part part;
    claim_check(claim_array_open(array, &part));
    claim_check(claim_array_close(same));
    claim_array_rebalance(array);
}

static void member(void *arg)
{
    claim_part part;
    claim_reinvade(claim_current(), NULL);                     /* expect reinvade-in-team */
    claim_check(claim_array_open(*(claim_array *)arg, &part)); /* expect unfinished */
}

static void no_member(void *arg)
{
    claim_part part;
    claim_reinvade(claim_current(), NULL);
    claim_check(claim_array_open(*(claim_array *)arg, &part));
    claim_array_close(*(claim_array *)arg);
}

void closures(claim_array array, claim_place place)
{
    double local[8];
    struct {
        claim_array array;
        double *values;
    } closure = {array, local};
    claim_at(place, no_member, &closure, sizeof closure); /* expect pointer-in-closure */
    claim_at(place, no_member, &array, sizeof array);
    claim_team(member, &array, sizeof array);
}

void element_by_element(claim_array array, double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        claim_array_get(array, i, 1, &values[i]); /* expect element-in-loop */
        claim_array_get(array, 0, 1, &values[i]);
        claim_array_get(array, i, 2, &values[i]);
    }
}

#define GEMM(layout, ta, ...) cblas_dgemm(layout, ta, CblasNoTrans, 4, 5, 6, 1, __VA_ARGS__)

void products(double *a, double *b, double c[], int ld)
{
    GEMM(CblasRowMajor, CblasNoTrans, a, 6, b, 5, 0, c, 5);
    GEMM(CblasRowMajor, CblasTrans, a, 4, b, ld, 0, c, 5);
    GEMM(CblasColMajor, CblasNoTrans, a, 4, b, 6, 0, c, 4);
    GEMM(CblasRowMajor, CblasNoTrans, a, 6, b, 5, 0, a + 24, 5);
    GEMM(CblasRowMajor, CblasNoTrans, a, 4, b, 5, 0, c, 5); /* expect leading-dimension */
    GEMM(CblasColMajor, CblasNoTrans, a, 4, b, 5, 0, c, 4); /* expect leading-dimension */
    GEMM(CblasRowMajor, CblasNoTrans, a, 6, c, 5, 0, c, 5); /* expect output-is-input */
}
