/* The calls of <claims/irregular.h> and <claims/ragged.h>, for array-calls. Each works on a list of
 * random positions, one for every seven elements. */
#include "calls.h"

#include <stdlib.h>
#include <string.h>

enum { ELEMENTS_FOR_A_POSITION = 7, ITEMS_IN_A_ROW = 5, FETCHES = 8 };

static size_t count, *positions;
static claim_array helper, second_helper;
static claim_gather plan;

static void list_positions_below(size_t limit)
{
    count = info.size / ELEMENTS_FOR_A_POSITION;
    positions = malloc(count * sizeof *positions);
    bench_require(positions != NULL, "there is no memory");
    uint64_t state = 1;
    for (size_t k = 0; k < count; k++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        positions[k] = (state >> 24) % limit;
    }
}

static void list_positions(void)
{
    list_positions_below(info.size);
}

static void free_positions(void)
{
    free(positions);
}

static void scatter(void)
{
    BENCH_OK(claim_array_scatter(twin, count, positions, buffer));
}

static void add(void)
{
    BENCH_OK(claim_array_accumulate(twin, CLAIM_SUM, count, positions, buffer));
}

static void keep_larger(void)
{
    BENCH_OK(claim_array_accumulate(twin, CLAIM_MAX, count, positions, buffer));
}

struct team_work {
    claim_array array;
    claim_gather plan;
    int fetches;
};

/* Other processes have neither the list nor the buffer, so their members only receive. */
static void add_as_member(void *arg)
{
    const struct team_work *work = arg;
    const size_t first = count * claim_team_rank() / claim_team_size();
    const size_t end = count * (claim_team_rank() + 1) / claim_team_size();
    BENCH_OK(claim_array_accumulate(work->array, CLAIM_SUM, end - first, positions + first,
                                    buffer + first * info.element_size));
}

static void add_in_team(void)
{
    BENCH_OK(
        claim_team(add_as_member, &(struct team_work){.array = twin}, sizeof(struct team_work)));
}

static inline void store_elements(size_t size)
{
    char *restrict to = other;
    for (size_t k = 0; k < count; k++)
        memcpy(to + positions[k] * size, buffer + k * size, size);
    publish(to);
}

/* The floor of all updates, since the loads that they add hit the same lines. */
static void store_in_buffer(void)
{
    WITH_CONSTANT_SIZE(store_elements);
}

static inline void load_elements(size_t size)
{
    char *restrict to = other;
    for (size_t k = 0; k < count; k++)
        memcpy(to + k * size, buffer + positions[k] * size, size);
    publish(to);
}

static void load_from_buffer(void)
{
    WITH_CONSTANT_SIZE(load_elements);
}

static void load_repeatedly(void)
{
    for (int i = 0; i < FETCHES; i++)
        load_from_buffer();
}

static void make_plan(void)
{
    list_positions();
    const claim_array_spec spec = {CLAIM_U64, 1, .shape = {count}};
    BENCH_OK(claim_array_create(claim_current(), &spec, &helper));
    BENCH_OK(claim_array_put(helper, 0, count, positions));
    BENCH_OK(claim_gather_create(array, helper, &plan));
}

static void destroy_plan(void)
{
    BENCH_OK(claim_gather_destroy(plan));
    BENCH_OK(claim_array_destroy(helper));
    free_positions();
}

static void fetch_as_member(void *arg)
{
    const struct team_work *work = arg;
    BENCH_OK(claim_gather_open(work->plan, &(claim_gathered){0}));
    for (int i = 0; i < work->fetches; i++)
        BENCH_OK(claim_gather_fetch(work->plan));
    BENCH_OK(claim_gather_close(work->plan));
}

static void fetch(void)
{
    const struct team_work work = {.plan = plan, .fetches = FETCHES};
    BENCH_OK(claim_team(fetch_as_member, &work, sizeof work));
}

static void plan_anew(void)
{
    struct team_work work = {.fetches = 0};
    BENCH_OK(claim_gather_create(array, helper, &work.plan));
    BENCH_OK(claim_team(fetch_as_member, &work, sizeof work));
    BENCH_OK(claim_gather_destroy(work.plan));
}

/* Of another length than the array, so that its family keeps its blocks. */
static void make_costs(void)
{
    const claim_array_spec spec = {CLAIM_F64, 1, .shape = {info.size - 1}};
    BENCH_OK(claim_array_create(claim_current(), &spec, &helper));
    for (size_t i = 0; i < info.size; i++)
        ((double *)other)[i] = (double)(i % 11);
    BENCH_OK(claim_array_put(helper, 0, info.size - 1, other));
}

static void destroy_costs(void)
{
    BENCH_OK(claim_array_destroy(helper));
}

static void weigh(void)
{
    BENCH_OK(claim_array_weigh(helper, helper, 0));
}

static void add_costs(void)
{
    double total = 0;
    for (size_t i = 0; i + 1 < info.size; i++)
        total += ((const double *)other)[i];
    publish(&total);
}

static size_t rows;
static claim_row *plain_rows;

static void empty_rows(const claim_part *part, void *arg)
{
    (void)arg;
    for (size_t i = 0; i < part->size; i++)
        BENCH_OK(claim_row_resize((claim_row *)part->data + i, 0));
}

static void send_items(void)
{
    BENCH_OK(claim_array_for(1, &helper, empty_rows, NULL, 0));
    BENCH_OK(claim_ragged_send(helper, count, positions, buffer));
}

static void refill_rows(const claim_part *part, void *arg)
{
    const double item[2] = {0};
    empty_rows(part, arg);
    for (size_t i = 0; i < part->size; i++)
        for (int k = 0; k < ITEMS_IN_A_ROW; k++)
            BENCH_OK(claim_row_append((claim_row *)part->data + i, item, 1));
}

static void append_items(void)
{
    BENCH_OK(claim_array_for(1, &helper, refill_rows, NULL, 0));
}

static void copy_ragged(void)
{
    BENCH_OK(claim_array_copy(second_helper, helper));
}

/* A plain row keeps its capacity where a claim_row has the size of an item. */
static inline void push(claim_row *row, const void *item, size_t size)
{
    if (row->count == row->item_size) {
        row->item_size = 2 * row->item_size + 4;
        row->items = realloc(row->items, row->item_size * size);
        bench_require(row->items != NULL, "there is no memory");
    }
    memcpy((char *)row->items + row->count++ * size, item, size);
}

static inline void push_listed(size_t size)
{
    for (size_t i = 0; i < rows; i++)
        plain_rows[i].count = 0;
    for (size_t k = 0; k < count; k++)
        push(&plain_rows[positions[k]], buffer + k * size, size);
}

static void send_to_plain_rows(void)
{
    WITH_CONSTANT_SIZE(push_listed);
}

static inline void push_in_order(size_t size)
{
    for (size_t i = 0; i < rows; i++) {
        plain_rows[i].count = 0;
        for (int k = 0; k < ITEMS_IN_A_ROW; k++)
            push(&plain_rows[i], buffer, size);
    }
}

static void append_to_plain_rows(void)
{
    WITH_CONSTANT_SIZE(push_in_order);
}

static void copy_plain_rows(void)
{
    char *to = other;
    for (const claim_row *row = plain_rows; row < plain_rows + rows; row++)
        if (row->count > 0)
            to = mempcpy(to, row->items, row->count * info.element_size);
    publish(to);
}

static void make_ragged(void)
{
    rows = info.size / ELEMENTS_FOR_A_POSITION / ITEMS_IN_A_ROW + 1;
    list_positions_below(rows);
    claim_array_spec spec = info.spec;
    spec.shape[0] = rows;
    BENCH_OK(claim_ragged_create(claim_current(), &spec, &helper));
    BENCH_OK(claim_ragged_create(claim_current(), &spec, &second_helper));
    plain_rows = calloc(rows, sizeof *plain_rows);
    bench_require(plain_rows != NULL, "there is no memory");
    send_items();
    send_to_plain_rows();
}

static void destroy_ragged(void)
{
    for (size_t i = 0; i < rows; i++)
        free(plain_rows[i].items);
    free(plain_rows);
    BENCH_OK(claim_array_destroy(helper));
    BENCH_OK(claim_array_destroy(second_helper));
    free_positions();
}

#define LISTED list_positions, free_positions
#define RAGGED ONE_COPY | VECTOR, make_ragged, destroy_ragged

const struct call irregular_calls[] = {
    {"scatter", scatter, store_in_buffer, ONE_COPY, LISTED},
    {"accumulate-sum", add, store_in_buffer, ONE_COPY | NUMBERS, LISTED},
    {"accumulate-max", keep_larger, store_in_buffer, ONE_COPY | ORDERED, LISTED},
    {"accumulate-in-team", add_in_team, store_in_buffer, ONE_COPY | NUMBERS, LISTED},
    {"gather-plan", plan_anew, load_from_buffer, 0, make_plan, destroy_plan},
    {"gather-fetch-8", fetch, load_repeatedly, 0, make_plan, destroy_plan},
    {"weigh", weigh, add_costs, F64, make_costs, destroy_costs},
    {"ragged-send", send_items, send_to_plain_rows, RAGGED},
    {"ragged-append", append_items, append_to_plain_rows, RAGGED},
    {"ragged-copy", copy_ragged, copy_plain_rows, RAGGED},
    {0},
};
