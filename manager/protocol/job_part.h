/* What a lease is to a claim that spans the ranks of a job. */
#pragma once

#include "manager/protocol/wire.h"

enum { JOB_NAME_CAPACITY = 80, JOB_CONSTRAINT_CAPACITY = 256 };

/* All zeroes for a lease that is no such part. Its texts are the client's bytes. */
struct job_part {
    uint64_t claim; /* the same in all parts of one claim */
    unsigned rank, ranks;
    bool may_leave; /* its program would close it in a reinvade, to let a waiter in */
    char job[JOB_NAME_CAPACITY];
    char constraint[JOB_CONSTRAINT_CAPACITY]; /* of the whole claim */
};

bool job_part_equal(const struct job_part *a, const struct job_part *b);
void job_part_put(struct wire_buffer *buffer, const struct job_part *part);
void job_part_get(struct wire_reader *reader, struct job_part *out);
