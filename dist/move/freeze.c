#include "dist/move/freeze.h"

#include "base/error.h"
#include "dist/storage/pin.h"
#include "dist/storage/timing.h"
#include "os-shim/sleep.h"

#include <stdlib.h>
#include <string.h>

/* The state of one store_freeze() over all its attempts. */
struct pin_wait {
    struct wait_record stall;
    int64_t wait_ns; /* until the next search for a deadlock */
    bool deadlocked;
};

static claim_status check_not_pinned_by_caller(const struct array_batch *batch)
{
    for (const struct wait_hold *hold = wait_holds_of_caller(); hold != NULL; hold = hold->next)
        for (size_t i = 0; i < batch_count(batch); i++)
            if (batch->message->ids[i] == hold->id)
                return FAIL(CLAIM_BUSY, "an array cannot move or end while the caller has it open, "
                                        "or is in a loop over it or an exchange of it");
    return CLAIM_OK;
}

static claim_status await_pins_on_host(void *arg)
{
    const struct batch_message *message = arg;
    const int64_t deadline = clock_now_ns() + message->wait_ns;
    /* Only for half of the time: a long pin may last until another activity has got a new one. */
    for (size_t i = 0; i < message->count; i++)
        array_delay_pins((claim_array){message->ids[i]}, deadline - message->wait_ns / 2);
    for (size_t i = 0; i < message->count; i++)
        if (!array_await((claim_array){message->ids[i]}, deadline))
            return FAIL(CLAIM_BUSY, "an array is in use");
    return CLAIM_OK;
}

/* Unlock the store, and return when the next attempt to freeze its batch is due. */
static claim_status await_pins(struct array_store *store, struct pin_wait *wait)
{
    const size_t size = batch_message_size(batch_count(&store->batch));
    struct batch_message *message = malloc(size);
    if (message == NULL) {
        store_unlock(store);
        return FAIL_NO_MEMORY("a wait for open arrays");
    }
    memcpy(message, store->batch.message, size);
    message->wait_ns = wait->wait_ns;
    struct batch_hosts list;
    batch_list_hosts(&store->batch, &list);
    store_unlock(store);

    claim_status status = host_run_each(list.hosts, list.count, await_pins_on_host, message, size);
    if (status == CLAIM_BUSY) {
        wait->wait_ns = smaller(2 * wait->wait_ns, REVIEW_NS);
        status = deadlock_find_cycle(&wait->stall, message->ids, message->count, &wait->deadlocked);
    }
    free(message);
    return status;
}

/* Leaves the store locked only if it sets `*frozen`. */
static claim_status attempt_freeze(struct array_store *store, enum batch_step step,
                                   struct pin_wait *wait, bool *frozen)
{
    claim_status status = batch_take(&store->batch, step);
    *frozen = status == CLAIM_OK;
    if (*frozen)
        return CLAIM_OK;
    batch_take(&store->batch, STEP_THAW);
    if (status == STILL_PINNED && !wait->deadlocked)
        return await_pins(store, wait);
    /* The hosts report their waits at different moments, so a cycle counts only now that the array
     * has been found pinned again. */
    if (status == STILL_PINNED)
        status =
            FAIL(CLAIM_BUSY, "an array cannot move or end while it is open, or in a loop or an "
                             "exchange, in an activity that waits for this call");
    store_unlock(store);
    return status;
}

claim_status store_freeze(struct array_store *store, claim_t claim, enum batch_step step,
                          store_chooser *choose, void *arg)
{
    struct pin_wait wait = {.wait_ns = FIRST_PIN_WAIT_NS};
    claim_status status = CLAIM_OK;
    for (bool frozen = false; status == CLAIM_OK && !frozen;) {
        status = store_lock(store, claim);
        if (status != CLAIM_OK)
            break;
        status = choose(store, arg);
        if (status == CLAIM_OK)
            status = check_not_pinned_by_caller(&store->batch);
        if (status == CLAIM_OK)
            status = attempt_freeze(store, step, &wait, &frozen);
        else
            store_unlock(store);
    }
    wait_record_end(&wait.stall);
    return status;
}
