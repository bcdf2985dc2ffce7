#include "dist/storage/owned_pin.h"

#include "runtime/schedule/activity.h"

#include <claims/activity.h>
#include <stdlib.h>

/* The activities of a thread form a stack, and none leaves a pin behind. So the pins of the running
 * activity come first. */
static thread_local struct owned_pin *newest;

static void drop_at_activity_end(void)
{
    const void *activity = newest->activity;
    while (newest != NULL && newest->activity == activity) {
        const bool is_exchange = newest->pin.hold.reason == FOR_EXCHANGE;
        (void)owned_pin_free(newest);
        claim_fail(CLAIM_INVALID, is_exchange ? "an activity ended with an exchange still open"
                                              : "an activity ended with an array still open");
    }
}

static void drop_at_thread_end(void *unused)
{
    (void)unused;
    while (newest != NULL)
        (void)owned_pin_free(newest);
}

static pthread_key_t thread_end_key;
static bool has_key;

static void create_key(void)
{
    has_key = pthread_key_create(&thread_end_key, drop_at_thread_end) == 0;
}

static void watch_thread_end(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (has_key)
        pthread_setspecific(thread_end_key, &thread_end_key);
}

void owned_pin_add(struct owned_pin *owned)
{
    owned->activity = activity_id();
    owned->older = newest;
    newest = owned;
    activity_on_end(owned->activity, drop_at_activity_end);
    if (owned->activity == NULL)
        watch_thread_end();
}

struct owned_pin *owned_pin_find(claim_array array, enum pin_reason reason)
{
    if (newest == NULL)
        return NULL;
    const void *activity = activity_id();
    for (struct owned_pin *owned = newest; owned && owned->activity == activity;
         owned = owned->older)
        if (owned->pin.id == array.id && owned->pin.hold.reason == reason)
            return owned;
    return NULL;
}

claim_status owned_pin_free(struct owned_pin *owned)
{
    struct owned_pin **link = &newest;
    while (*link != owned)
        link = &(*link)->older;
    *link = owned->older;
    activity_on_end(newest != NULL ? newest->activity : NULL, drop_at_activity_end);

    const bool alive = array_find((claim_array){owned->pin.id}) != NULL;
    if (alive && owned->before_drop != NULL)
        owned->before_drop(owned);
    if (alive)
        pins_drop(1, &owned->pin);
    else
        wait_hold_remove(owned->pin.id, owned->pin.hold.reason);
    free(owned);
    return alive ? CLAIM_OK : CLAIM_INVALID;
}
