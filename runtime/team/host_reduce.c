/* Every host gets every contribution, and combines them in the order that a single host would. So a
 * floating-point result does not depend on how the members are spread over hosts. */
#include "runtime/team/host_reduce.h"

#include "base/error.h"

#include <stdlib.h>

enum { TABLE_BYTES = 1 << 20 };

/* Some of the elements, with a row for each member, or for each host if that is as good. */
struct table {
    unsigned char *rows;
    unsigned row_count;
    size_t first, count, row_bytes;
};

static unsigned char *row(const struct table *table, unsigned index)
{
    return table->rows + index * table->row_bytes;
}

static void contribute(const struct team *team, const struct pooling *pooling,
                       const struct table *table)
{
    memset(table->rows, 0, table->row_count * table->row_bytes);
    for (unsigned i = 0; i < team->count; i++) {
        const struct member *member = &team->members[i];
        const char *values = (const char *)member->values + table->first * pooling->size;
        unsigned char *into =
            row(table, pooling->exact ? team->span->own_index : member->public_rank);
        if (pooling->exact && i > 0)
            pooling->combine(into, values, table->count);
        else
            memcpy(into, values, table->row_bytes);
    }
}

/* Into the first row. */
static void fold(const struct pooling *pooling, const struct table *table)
{
    const unsigned paired = pooling->by_doubling ? 1U << (31 - __builtin_clz(table->row_count)) : 1;
    for (unsigned extra = paired; extra < table->row_count; extra++)
        pooling->combine(row(table, extra % paired), row(table, extra), table->count);
    for (unsigned distance = 1; distance < paired; distance *= 2)
        for (unsigned lower = 0; lower < paired; lower += 2 * distance)
            pooling->combine(row(table, lower), row(table, lower + distance), table->count);
}

claim_status pool_across_hosts(const struct team *team, uint32_t purpose,
                               const struct pooling *pooling)
{
    struct span *span = team->span;
    if (pooling->count == 0)
        return span_merge(span, purpose, NULL, 0);

    struct table table = {.row_count = pooling->exact ? span->host_count : team->public_count};
    const size_t fitting = TABLE_BYTES / pooling->size / table.row_count + 1;
    const size_t most = pooling->count < fitting ? pooling->count : fitting;
    table.rows = malloc(table.row_count * most * pooling->size);
    claim_status status = table.rows != NULL ? CLAIM_OK : FAIL_NO_MEMORY("an all-reduce");
    for (; status == CLAIM_OK && table.first < pooling->count; table.first += most) {
        table.count = pooling->count - table.first < most ? pooling->count - table.first : most;
        table.row_bytes = table.count * pooling->size;
        contribute(team, pooling, &table);
        status = span_merge(span, purpose, table.rows, table.row_count * table.row_bytes);
        if (status != CLAIM_OK)
            break;
        fold(pooling, &table);
        for (unsigned i = 0; i < team->count; i++)
            memcpy((char *)team->members[i].values + table.first * pooling->size, table.rows,
                   table.row_bytes);
    }
    free(table.rows);
    return status;
}
