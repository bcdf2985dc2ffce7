/* Pinning and freezing are the two sides of a Dekker handshake, so all their accesses are
 * sequentially consistent: either the pinner sees `frozen`, or the freezer sees the pin. */
#include "dist/storage/pin.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/sanitizer.h"
#include "dist/storage/remote_record.h"
#include "dist/storage/timing.h"
#include "os-shim/sleep.h"
#include "runtime/schedule/core_slot.h"
#include "runtime/schedule/worker.h"
#include "runtime/team/members.h"

/* Three counts share one word: brief pins, those of loops, and those that the program has to drop
 * itself by closing a part or ending an exchange. */
#define PIN_BRIEF UINT64_C(1)
#define PIN_LOOP (UINT64_C(1) << 20)
#define PIN_OPEN (UINT64_C(1) << 40)

void pins_drop(size_t count, const struct array_pin *pins)
{
    for (size_t i = count; i-- > 0;) {
        struct array *array = pins[i].array;
        if (pins[i].unit != PIN_BRIEF)
            wait_hold_remove(pins[i].id, pins[i].hold.reason);
        note_release(array->stripes);
        atomic_fetch_sub(&array->stripes[pins[i].stripe].pins, pins[i].unit);
        if (pins[i].unit != PIN_BRIEF || atomic_load(&array->frozen))
            wait_queue_notify(&array_waiters);
    }
}

/* Read in this order: a record that ends stays frozen until it has an id again. */
static bool is_usable(const struct array_pin *pin)
{
    return !atomic_load(&pin->array->frozen) && atomic_load(&pin->array->id) == pin->id;
}

static bool has_thawed_or_ended(void *arg)
{
    const struct array_pin *pin = arg;
    return !atomic_load(&pin->array->frozen) || atomic_load(&pin->array->id) != pin->id;
}

static bool is_delay_over(void *arg)
{
    const struct array_pin *pin = arg;
    return atomic_load(&pin->array->pins_delayed_until) == 0 ||
           atomic_load(&pin->array->id) != pin->id;
}

static bool has_letters(const struct team_member *self)
{
    return self->mailbox.sorted != NULL || atomic_load(&self->mailbox.arrived) != NULL;
}

void pins_yield_to_move(claim_array handle)
{
    struct array *array = handle_find(HANDLE_ARRAY, handle.id);
    int64_t until = array != NULL ? atomic_load(&array->pins_delayed_until) : 0;
    /* A caller that has long pins goes on at once, since the move may be waiting for those. */
    if (until == 0 || wait_holds_of_caller() != NULL)
        return;
    struct array_pin wanted = {.array = array, .id = handle.id};
    /* So does a member that has a letter, whose sender may wait for it with a pin. Thus members
     * that are behind catch up with those that are ahead. */
    const struct team_member *member = running_member(this_worker);
    while (member == NULL || !has_letters(member)) {
        const int64_t look = member != NULL ? clock_now_ns() + LETTER_LOOK_NS : until;
        if (wait_queue_wait_until(&array_waiters, is_delay_over, &wanted, smaller(look, until)))
            return;
        if (look >= until) {
            atomic_compare_exchange_strong(&array->pins_delayed_until, &until, 0);
            return;
        }
    }
}

claim_status pins_take(size_t count, const claim_array *handles, struct array_pin *pins)
{
    const struct core_slot *slot = this_worker->slot;
    const unsigned stripe = slot != NULL ? slot->core % STRIPES : 0;
    for (size_t taken = 0; taken < count;) {
        const claim_array handle = handles[taken];
        struct array_pin *pin = &pins[taken];
        *pin = (struct array_pin){.array = array_find(handle), handle.id, PIN_BRIEF, stripe};
        if (pin->array != NULL) {
            atomic_fetch_add(&pin->array->stripes[stripe].pins, PIN_BRIEF);
            taken++;
            if (is_usable(pin)) {
                note_acquire(&pin->array->frozen);
                continue;
            }
        }
        /* Wait with no pin, since a freezer may be waiting for any of them. */
        pins_drop(taken, pins);
        taken = 0;
        if (pin->array != NULL) {
            wait_queue_wait(&array_waiters, has_thawed_or_ended, pin);
            continue;
        }
        const claim_status status = host_self() == 0 ? CLAIM_INVALID : record_fetch(handle);
        if (status != CLAIM_OK)
            return status;
    }
    return CLAIM_OK;
}

claim_status array_claim(claim_array handle, claim_t *out)
{
    struct array_pin pin;
    const claim_status status = pins_take(1, &handle, &pin);
    if (status != CLAIM_OK)
        return status;
    *out = pin.array->facts.claim;
    pins_drop(1, &pin);
    return CLAIM_OK;
}

void pin_prolong(struct array_pin *pin, enum pin_reason reason)
{
    wait_hold_add(&pin->hold, pin->id, reason);
    pin->unit = reason == FOR_LOOP ? PIN_LOOP : PIN_OPEN;
    atomic_fetch_add(&pin->array->stripes[pin->stripe].pins, pin->unit - PIN_BRIEF);
    if (atomic_load(&pin->array->frozen))
        wait_queue_notify(&array_waiters);
}

claim_status pin_take_long(claim_array handle, enum pin_reason reason, struct array_pin *pin)
{
    pins_yield_to_move(handle);
    const claim_status status = pins_take(1, &handle, pin);
    if (status == CLAIM_OK)
        pin_prolong(pin, reason);
    return status;
}

/* Is any count non-zero, from the one with unit `first` up to the one with unit `end`? */
static bool is_pinned(const struct array *array, uint64_t first, uint64_t end)
{
    for (unsigned stripe = 0; stripe < STRIPES; stripe++)
        if ((atomic_load(&array->stripes[stripe].pins) & (end - first)) != 0)
            return true;
    return false;
}

static bool has_no_brief_pins(void *array)
{
    return !is_pinned(array, PIN_BRIEF, PIN_LOOP);
}

bool array_freeze(struct array *array)
{
    atomic_store(&array->frozen, true);
    /* Long pins start as brief ones, so after this no more can come. */
    wait_queue_wait(&array_waiters, has_no_brief_pins, array);
    const bool is_free = !is_pinned(array, PIN_LOOP, 0);
    note_acquire(array->stripes);
    return is_free;
}

static bool has_only_open_pins(void *array)
{
    return !is_pinned(array, PIN_BRIEF, PIN_OPEN);
}

void array_freeze_for_good(struct array *array)
{
    atomic_store(&array->frozen, true);
    wait_queue_wait(&array_waiters, has_only_open_pins, array);
    note_acquire(array->stripes);
    for (unsigned stripe = 0; stripe < STRIPES; stripe++)
        atomic_fetch_and(&array->stripes[stripe].pins, PIN_OPEN - 1);
}

void array_delay_pins(claim_array handle, int64_t until_ns)
{
    struct array *array = handle_find(HANDLE_ARRAY, handle.id);
    if (array != NULL)
        atomic_store(&array->pins_delayed_until, until_ns);
}

static bool is_idle_or_ended(void *arg)
{
    const struct array_pin *wanted = arg;
    return !is_pinned(wanted->array, PIN_LOOP, 0) || atomic_load(&wanted->array->id) != wanted->id;
}

bool array_await(claim_array handle, int64_t deadline_ns)
{
    struct array_pin wanted = {.array = handle_find(HANDLE_ARRAY, handle.id), .id = handle.id};
    return wanted.array == NULL ||
           wait_queue_wait_until(&array_waiters, is_idle_or_ended, &wanted, deadline_ns);
}
