#include "manager/protocol/job_part.h"

#include <stdio.h>
#include <string.h>

bool job_part_equal(const struct job_part *a, const struct job_part *b)
{
    return a->claim == b->claim && a->rank == b->rank && a->ranks == b->ranks &&
           a->may_leave == b->may_leave && strcmp(a->job, b->job) == 0 &&
           strcmp(a->constraint, b->constraint) == 0;
}

void job_part_put(struct wire_buffer *buffer, const struct job_part *part)
{
    wire_put_number(buffer, part->ranks);
    if (part->ranks == 0)
        return;
    wire_put_number(buffer, part->rank);
    wire_put_number(buffer, part->claim);
    wire_put_number(buffer, part->may_leave);
    wire_put_text(buffer, part->job);
    wire_put_text(buffer, part->constraint);
}

void job_part_get(struct wire_reader *reader, struct job_part *out)
{
    *out = (struct job_part){.ranks = wire_below(reader, INT_MAX)};
    if (out->ranks == 0)
        return;
    out->rank = wire_below(reader, out->ranks);
    out->claim = wire_number(reader);
    out->may_leave = wire_below(reader, 2);
    (void)snprintf(out->job, sizeof out->job, "%s", wire_text(reader));
    (void)snprintf(out->constraint, sizeof out->constraint, "%s", wire_text(reader));
}
