#include "tests/dist/fixture.h"

#include "runtime/hosts.h"

#include <stdalign.h>
#include <stdio.h>

void eight_tiles(void)
{
    simulate_tiles(8, 2);
}

const claim_constraint *shape_of(unsigned places, unsigned cores)
{
    static claim_constraint *last;
    char text[64];
    (void)snprintf(text, sizeof text, "places(%u) && cores(%u)", places, cores);
    claim_constraint_free(last);
    return last = claim_constraint_parse(text);
}

claim_t claim_of(unsigned places, unsigned cores)
{
    claim_t claim;
    OK(claim_invade(shape_of(places, cores), &claim));
    return claim;
}

void resize(claim_t claim, unsigned places, unsigned cores)
{
    OK(claim_reinvade_with(claim, shape_of(places, cores), NULL, NULL));
    cr_assert_eq(claim_places(claim), places);
}

int affordable(int rounds)
{
    return host_count() > 1 ? (rounds + 3) / 4 : rounds;
}

claim_array_info info_of(claim_array array)
{
    claim_array_info info;
    OK(claim_array_inspect(array, &info));
    return info;
}

claim_array make_array(claim_t claim, claim_array_spec spec)
{
    claim_array array;
    OK(claim_array_create(claim, &spec, &array));
    return array;
}

enum { BATCH = 8192 };

claim_array make_numbered(claim_t claim, claim_array_spec spec)
{
    spec.type = CLAIM_I64;
    const claim_array array = make_array(claim, spec);
    const size_t size = info_of(array).size;
    claim_status status = CLAIM_OK;
    for (size_t first = 0; first < size && status == CLAIM_OK; first += BATCH) {
        size_t values[BATCH];
        for (size_t i = 0; i < BATCH; i++)
            values[i] = first + i;
        status = claim_array_put(array, first, size - first < BATCH ? size - first : BATCH, values);
    }
    OK(status);
    return array;
}

bool is_numbered(claim_array array)
{
    const size_t size = info_of(array).size;
    for (size_t first = 0; first < size; first += BATCH) {
        size_t values[BATCH];
        const size_t count = size - first < BATCH ? size - first : BATCH;
        if (claim_array_get(array, first, count, values) != CLAIM_OK)
            return false;
        for (size_t i = 0; i < count; i++)
            if (values[i] != first + i)
                return false;
    }
    return true;
}

struct team_call {
    uint64_t fn;
    alignas(max_align_t) char bytes[1024];
};

static void start_team(void *arg)
{
    const struct team_call *call = arg;
    const claim_status status =
        claim_team((claim_fn *)function_import(call->fn), call->bytes, sizeof call->bytes);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

claim_status in_team(claim_t claim, claim_fn *fn, const void *arg, size_t size)
{
    struct team_call call = {.fn = function_export((any_fn *)fn)};
    if (size > 0)
        memcpy(call.bytes, arg, size);
    return claim_infect(claim, start_team, &call, sizeof call);
}

struct status_line {
    char name[16];
    double value;
};

static claim_status read_status(void *arg)
{
    struct status_line *wanted = arg;
    FILE *file = fopen("/proc/self/status", "r");
    char line[256];
    const size_t length = strlen(wanted->name);
    while (fgets(line, sizeof line, file) != NULL)
        if (strncmp(line, wanted->name, length) == 0)
            wanted->value = strtod(line + length + 1, NULL) / (strstr(line, "kB") ? 1024 : 1);
    (void)fclose(file);
    return CLAIM_OK;
}

double status_of(unsigned host, const char *name)
{
    struct status_line line = {.value = -1};
    (void)snprintf(line.name, sizeof line.name, "%s", name);
    OK(host_call(host, read_status, &line, sizeof line));
    cr_assert(line.value >= 0);
    return line.value;
}

size_t held_at(claim_array array, unsigned index)
{
    claim_view_info here;
    OK(claim_view_inspect(claim_view_of(array), claim_nth_place(info_of(array).claim, index),
                          &here));
    return here.count[0] * here.count[1] * here.count[2] * here.count[3];
}

void for_each_cell(const claim_part *part, const size_t *halo,
                   void (*fn)(const claim_part *part, const struct cell *cell, void *arg),
                   void *arg)
{
    static const size_t no_halo[CLAIM_MAX_DIMS];
    halo = halo != NULL ? halo : no_halo;
    struct cell cell;
    for (unsigned dim = 0; dim < CLAIM_MAX_DIMS; dim++)
        cell.local[dim] = -(ptrdiff_t)halo[dim];
    for (bool more = part->size > 0; more;) {
        ptrdiff_t offset = 0;
        for (unsigned dim = 0; dim < CLAIM_MAX_DIMS; dim++)
            offset += cell.local[dim] * part->stride[dim];
        cell.bytes = (char *)part->data + offset * (ptrdiff_t)part->element_size;
        fn(part, &cell, arg);
        more = false;
        for (unsigned dim = CLAIM_MAX_DIMS; !more && dim-- > 0;) {
            more = ++cell.local[dim] < (ptrdiff_t)(part->count[dim] + halo[dim]);
            if (!more)
                cell.local[dim] = -(ptrdiff_t)halo[dim];
        }
    }
}
