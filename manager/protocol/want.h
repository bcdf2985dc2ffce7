/* A constraint with its text. Programs go back and forth between a few constraints, so a cache at
 * each end keeps printing and parsing off the path of a request. Not thread-safe. */
#pragma once

#include "constraints/normal_form.h"

struct want {
    unsigned references;
    claim_constraint *constraint;
    char *text;
    int64_t wait_ns; /* the longest that an alternative states, or WAIT_UNSTATED */
    unsigned count;
    bool exclusive;         /* some alternative is */
    struct demand *relaxed; /* the demands without minimums, for a claim that lost cores */
    struct demand demands[];
};

enum { WANT_CACHE_SIZE = 32 };

/* All zero is empty. */
struct want_cache {
    struct want *recent[WANT_CACHE_SIZE]; /* the last used comes first */
};

/* Both give the caller a reference. */
claim_status want_from_text(struct want_cache *cache, const char *text, struct want **out);
claim_status want_from_constraint(struct want_cache *cache, const claim_constraint *constraint,
                                  struct want **out);
void want_cache_finish(struct want_cache *cache);

/* NULL is allowed in both. */
struct want *want_share(struct want *want);
void want_drop(struct want *want);

bool want_equal(const struct want *a, const struct want *b);
