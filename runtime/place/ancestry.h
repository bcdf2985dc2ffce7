/* The places, claims, teams and finish that wait for an activity to end, as a value that can be
 * sent to another host. */
#pragma once

#include "runtime/place/local_claim.h"

enum { MOST_ANCESTORS = 126 };

/* Ids of places that cannot drain before the activity ends, of their claims, and of its teams. */
struct ancestry {
    uint32_t count;
    uint32_t overflowed; /* some places are missing */
    uint64_t finish;     /* the nearest, as from wait_id_of(); 0 if there is none */
    uint64_t ids[MOST_ANCESTORS];
};

/* The top of a chain of scopes whose upper part is on another host. */
struct proxy_scope {
    struct scope scope; /* without a parent */
    const struct ancestry *ancestry;
};

static inline size_t ancestry_size(const struct ancestry *ancestry)
{
    return offsetof(struct ancestry, ids) + ancestry->count * sizeof *ancestry->ids;
}

/* Of an activity that holds a count of `scope`. */
void ancestry_of_scope(const struct scope *scope, struct ancestry *out);

/* Of the running activity, with its own place. */
void ancestry_of_caller(struct ancestry *out);

bool ancestry_has(const struct ancestry *ancestry, uint64_t id);
bool ancestry_has_team(const struct ancestry *ancestry, uint64_t claim_id);
