#include "constraints/cause.h"

#include "base/error.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEPT_CAUSES = 16 };

/* A ring, which forgets the oldest. On the heap, since thread-local space is scarce. */
struct causes {
    unsigned latest, count;
    char sentences[KEPT_CAUSES][ERROR_CAPACITY];
};

static pthread_key_t key;
static bool have_key;

static void create_key(void)
{
    have_key = pthread_key_create(&key, free) == 0;
}

static struct causes *own_causes(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (!have_key)
        return NULL;
    struct causes *causes = pthread_getspecific(key);
    if (causes == NULL) {
        causes = calloc(1, sizeof *causes);
        if (pthread_setspecific(key, causes) != 0) {
            free(causes);
            return NULL;
        }
    }
    return causes;
}

claim_constraint *cause_push(void)
{
    struct causes *causes = own_causes();
    if (causes != NULL) {
        causes->latest = (causes->latest + 1) % KEPT_CAUSES;
        causes->count += causes->count < KEPT_CAUSES;
        (void)snprintf(causes->sentences[causes->latest], ERROR_CAPACITY, "%s", claim_error());
    }
    return NULL;
}

void cause_drop_latest(void)
{
    struct causes *causes = own_causes();
    if (causes != NULL && causes->count > 1) {
        causes->latest = (causes->latest + KEPT_CAUSES - 1) % KEPT_CAUSES;
        causes->count--;
    }
}

void cause_report(void)
{
    const struct causes *causes = own_causes();
    bool known = causes != NULL && causes->count > 0;
    error_record("%s", known ? causes->sentences[causes->latest] : "the constraint is NULL");
}
