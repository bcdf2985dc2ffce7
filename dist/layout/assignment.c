/* The Hungarian method: rows join one by one, each along a shortest augmenting path. */
#include "dist/layout/assignment.h"

#include <limits.h>
#include <stdlib.h>

#define NO_ROW UINT_MAX

/* Invariant: cost - row's price - column's price is never negative, and 0 for matched pairs.
 * A column's row keeps its price in the column, and takes it along when the match changes. */
struct assignment_column {
    int64_t price, row_price, slack;
    unsigned row, previous;
    bool reached;
};

/* Lower the slacks by way of the row in column `from`, and find the nearest unreached column. */
static unsigned relax(unsigned count, const int64_t *cost, struct assignment_column *columns,
                      unsigned from)
{
    const int64_t *costs = &cost[(size_t)columns[from].row * count];
    unsigned nearest = count;
    for (unsigned j = 0; j < count; j++) {
        struct assignment_column *column = &columns[j];
        if (column->reached)
            continue;
        const int64_t slack = costs[j] - columns[from].row_price - column->price;
        if (slack < column->slack) {
            column->slack = slack;
            column->previous = from;
        }
        /* Ties are the rule here, and a free column ends the search. */
        if (nearest == count || column->slack < columns[nearest].slack ||
            (column->slack == columns[nearest].slack && column->row == NO_ROW))
            nearest = j;
    }
    return nearest;
}

/* The new row starts in the spare column, at index `count`. */
static void add_row(unsigned count, const int64_t *cost, struct assignment_column *columns,
                    unsigned row)
{
    for (unsigned j = 0; j < count; j++) {
        columns[j].slack = INT64_MAX;
        columns[j].reached = false;
    }
    columns[count] = (struct assignment_column){.row = row};
    unsigned at = count;
    while (columns[at].row != NO_ROW) {
        columns[at].reached = true;
        at = relax(count, cost, columns, at);
        const int64_t step = columns[at].slack;
        for (unsigned j = 0; j <= count; j++) {
            if (columns[j].reached) {
                columns[j].row_price += step;
                columns[j].price -= step;
            } else {
                columns[j].slack -= step;
            }
        }
    }
    for (; at != count; at = columns[at].previous) {
        columns[at].row = columns[columns[at].previous].row;
        columns[at].row_price = columns[columns[at].previous].row_price;
    }
}

bool assignment_solve(unsigned count, const int64_t *cost, unsigned *row_of_column)
{
    struct assignment_column *columns = calloc((size_t)count + 1, sizeof *columns);
    if (columns == NULL)
        return false;
    for (unsigned j = 0; j < count; j++)
        columns[j].row = NO_ROW;
    for (unsigned row = 0; row < count; row++)
        add_row(count, cost, columns, row);
    for (unsigned j = 0; j < count; j++)
        row_of_column[j] = columns[j].row;
    free(columns);
    return true;
}
