#include "manager/protocol/want.h"

#include "base/error.h"
#include "manager/protocol/bounds.h"

#include <stdlib.h>
#include <string.h>

struct want *want_share(struct want *want)
{
    if (want != NULL)
        want->references++;
    return want;
}

void want_drop(struct want *want)
{
    if (want == NULL || --want->references > 0)
        return;
    claim_constraint_free(want->constraint);
    free(want->text);
    free(want);
}

bool want_equal(const struct want *a, const struct want *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a->text, b->text) == 0);
}

void want_cache_finish(struct want_cache *cache)
{
    for (unsigned i = 0; i < WANT_CACHE_SIZE; i++)
        want_drop(cache->recent[i]);
}

static struct want *promote(struct want_cache *cache, unsigned index)
{
    struct want *want = cache->recent[index];
    for (; index > 0; index--)
        cache->recent[index] = cache->recent[index - 1];
    cache->recent[0] = want;
    return want_share(want);
}

/* Consumes `constraint` and `text`, which are NULL if there was no memory for them. */
static claim_status add(struct want_cache *cache, claim_constraint *constraint, char *text,
                        struct want **out)
{
    const unsigned count = constraint != NULL ? constraint_alternatives(constraint) : 0;
    struct want *want = malloc(sizeof *want + (size_t)2 * count * sizeof *want->demands);
    if (want == NULL || constraint == NULL || text == NULL) {
        free(want);
        free(text);
        claim_constraint_free(constraint);
        return FAIL_NO_MEMORY("a constraint");
    }
    *want = (struct want){1,     constraint,           text, constraint_wait_ns(constraint), count,
                          false, want->demands + count};
    for (unsigned i = 0; i < count; i++) {
        want->relaxed[i] = want->demands[i] = constraint_demand(constraint, i);
        want->relaxed[i].min_cores = want->relaxed[i].min_places = 1;
        want->exclusive |= want->demands[i].exclusive != 0;
    }
    want_drop(cache->recent[WANT_CACHE_SIZE - 1]);
    cache->recent[WANT_CACHE_SIZE - 1] = want;
    *out = promote(cache, WANT_CACHE_SIZE - 1);
    return CLAIM_OK;
}

static claim_status check_length(size_t length)
{
    if (length > LIMIT_CONSTRAINT_BYTES)
        return FAIL(CLAIM_INVALID, "the constraint takes %zu bytes as text, and the limit is %d",
                    length, LIMIT_CONSTRAINT_BYTES);
    return CLAIM_OK;
}

claim_status want_from_text(struct want_cache *cache, const char *text, struct want **out)
{
    for (unsigned i = 0; i < WANT_CACHE_SIZE && cache->recent[i] != NULL; i++)
        if (strcmp(cache->recent[i]->text, text) == 0) {
            *out = promote(cache, i);
            return CLAIM_OK;
        }
    const claim_status status = check_length(strlen(text));
    if (status != CLAIM_OK)
        return status;
    claim_constraint *constraint = claim_constraint_parse(text);
    if (constraint == NULL)
        return constraint_check(NULL);
    return add(cache, constraint, strdup(text), out);
}

claim_status want_from_constraint(struct want_cache *cache, const claim_constraint *constraint,
                                  struct want **out)
{
    if (constraint == NULL)
        return constraint_check(NULL);
    for (unsigned i = 0; i < WANT_CACHE_SIZE && cache->recent[i] != NULL; i++)
        if (constraint_equal(cache->recent[i]->constraint, constraint)) {
            *out = promote(cache, i);
            return CLAIM_OK;
        }
    char empty;
    const size_t length = claim_constraint_print(constraint, &empty, 1);
    const claim_status status = check_length(length);
    if (status != CLAIM_OK)
        return status;
    char *text = malloc(length + 1);
    if (text != NULL)
        claim_constraint_print(constraint, text, length + 1);
    return add(cache, claim_constraint_copy(constraint), text, out);
}
