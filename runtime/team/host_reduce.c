/* Every host gets every contribution, and combines them in the order that a single host would. So a
 * floating-point result does not depend on how the members are spread over hosts. */
#include "runtime/team/host_reduce.h"

#include "base/error.h"

#include <stdlib.h>

enum { TABLE_BYTES = 1 << 20 };

/* Some of the elements, with a row for each member, or for each host if that is as good. */
struct contributions {
    unsigned char *rows;
    unsigned row_count;
    size_t first, count, row_bytes;
};

static unsigned char *row(const struct contributions *table, unsigned index)
{
    return table->rows + index * table->row_bytes;
}

static void contribute(const struct team *team, const struct host_reduction *reduction,
                       const struct contributions *table)
{
    memset(table->rows, 0, table->row_count * table->row_bytes);
    for (unsigned i = 0; i < team->count; i++) {
        const struct team_member *member = &team->members[i];
        const char *values = (const char *)member->values + table->first * reduction->size;
        unsigned char *into =
            row(table, reduction->exact ? team->across->own_index : member->public_rank);
        if (reduction->exact && i > 0)
            reduction->combine(into, values, table->count);
        else
            memcpy(into, values, table->row_bytes);
    }
}

/* Into the first row. */
static void fold(const struct host_reduction *reduction, const struct contributions *table)
{
    const unsigned paired =
        reduction->by_doubling ? 1U << (31 - __builtin_clz(table->row_count)) : 1;
    for (unsigned extra = paired; extra < table->row_count; extra++)
        reduction->combine(row(table, extra % paired), row(table, extra), table->count);
    for (unsigned distance = 1; distance < paired; distance *= 2)
        for (unsigned lower = 0; lower < paired; lower += 2 * distance)
            reduction->combine(row(table, lower), row(table, lower + distance), table->count);
}

claim_status reduce_across_hosts(const struct team *team, uint32_t purpose,
                                 const struct host_reduction *reduction)
{
    struct team_hosts *across = team->across;
    if (reduction->count == 0)
        return team_hosts_merge(across, purpose, NULL, 0);

    struct contributions table = {.row_count =
                                      reduction->exact ? across->host_count : team->public_count};
    const size_t fitting = TABLE_BYTES / reduction->size / table.row_count + 1;
    const size_t most = reduction->count < fitting ? reduction->count : fitting;
    table.rows = malloc(table.row_count * most * reduction->size);
    claim_status status = table.rows != NULL ? CLAIM_OK : FAIL_NO_MEMORY("an all-reduce");
    for (; status == CLAIM_OK && table.first < reduction->count; table.first += most) {
        table.count = reduction->count - table.first < most ? reduction->count - table.first : most;
        table.row_bytes = table.count * reduction->size;
        contribute(team, reduction, &table);
        status = team_hosts_merge(across, purpose, table.rows, table.row_count * table.row_bytes);
        if (status != CLAIM_OK)
            break;
        fold(reduction, &table);
        for (unsigned i = 0; i < team->count; i++)
            memcpy((char *)team->members[i].values + table.first * reduction->size, table.rows,
                   table.row_bytes);
    }
    free(table.rows);
    return status;
}
