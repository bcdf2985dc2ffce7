/* Pinning and freezing are the two sides of a Dekker handshake, so all their accesses are
 * sequentially consistent: either the pinner sees `frozen`, or the freezer sees the pin. */
#include "dist/array.h"

#include "base/error.h"
#include "base/handle.h"
#include "dist/recycle.h"
#include "runtime/gate.h"

#include <claims/place.h>
#include <threads.h>

static struct recycling records = {.size = sizeof(struct array)};

/* Opens when an array thaws, or loses a pin that someone waits for. */
static struct gate gate;
static _Atomic uint64_t departures;

static thread_local struct pin *long_pins;

claim_status array_begin(struct array **out)
{
    struct array *array = recycle_take(&records);
    if (array == NULL)
        return FAIL_NO_MEMORY("an array");
    atomic_store(&array->frozen, true);
    uint64_t id;
    const claim_status status = handle_open(HANDLE_ARRAY, array, &id);
    if (status != CLAIM_OK) {
        recycle_give(&records, array);
        return status;
    }
    atomic_store(&array->id, id);
    atomic_store(&array->fetched, 0);
    array->traffic = (claim_array_traffic){0};
    array->next_frozen = NULL;
    *out = array;
    return CLAIM_OK;
}

static void announce_departure(void)
{
    atomic_fetch_add(&departures, 1);
    gate_notify(&gate);
}

void array_end(struct array *array)
{
    handle_close(atomic_exchange(&array->id, 0));
    placement_free(&array->now, NULL);
    recycle_give(&records, array);
    announce_departure();
}

struct array *array_find(claim_array handle)
{
    struct array *array = handle_find(HANDLE_ARRAY, handle.id);
    if (array == NULL)
        error_record(handle.id == 0 ? "the array handle was never set"
                                    : "the array has been destroyed, or its claim has retreated");
    return array;
}

void pins_drop(size_t count, const struct pin *pins)
{
    for (size_t i = 0; i < count; i++) {
        struct array *array = pins[i].array;
        atomic_fetch_sub(&array->pins[pins[i].stripe].count, pins[i].kind);
        if (pins[i].kind != PIN_BRIEF && atomic_load(&array->wanted))
            announce_departure();
        else if (atomic_load(&array->frozen))
            gate_notify(&gate);
    }
}

/* Read in this order: a record that ends stays frozen until it has another id. */
static bool is_usable(const struct pin *pin)
{
    return !atomic_load(&pin->array->frozen) && atomic_load(&pin->array->id) == pin->id;
}

static bool has_thawed_or_ended(void *arg)
{
    const struct pin *pin = arg;
    return !atomic_load(&pin->array->frozen) || atomic_load(&pin->array->id) != pin->id;
}

claim_status pins_take(size_t count, const claim_array *handles, struct pin *pins)
{
    const unsigned stripe = claim_here().id % PIN_STRIPES;
    for (size_t taken = 0; taken < count;) {
        struct pin *pin = &pins[taken];
        *pin = (struct pin){array_find(handles[taken]), handles[taken].id, PIN_BRIEF, stripe, NULL};
        if (pin->array == NULL) {
            pins_drop(taken, pins);
            return CLAIM_INVALID;
        }
        atomic_fetch_add(&pin->array->pins[stripe].count, PIN_BRIEF);
        taken++;
        if (!is_usable(pin)) {
            /* Wait with no pin, since the freezer may be waiting for any of them. */
            pins_drop(taken, pins);
            gate_wait(&gate, has_thawed_or_ended, pin);
            taken = 0;
        }
    }
    return CLAIM_OK;
}

void pin_prolong(struct pin *pin, uint64_t kind)
{
    pin->kind = kind;
    atomic_fetch_add(&pin->array->pins[pin->stripe].count, kind - PIN_BRIEF);
    if (atomic_load(&pin->array->frozen))
        gate_notify(&gate);
}

void pin_remember(struct pin *pin)
{
    pin->next = long_pins;
    long_pins = pin;
}

struct pin *pin_forget(uint64_t id, uint64_t kind)
{
    for (struct pin **link = &long_pins; *link != NULL; link = &(*link)->next) {
        struct pin *pin = *link;
        if (pin->id == id && pin->kind == kind) {
            *link = pin->next;
            return pin;
        }
    }
    return NULL;
}

bool array_held_by_caller(const struct array *array)
{
    for (const struct pin *pin = long_pins; pin != NULL; pin = pin->next)
        if (pin->id == array_handle(array).id)
            return true;
    return false;
}

/* Is any count non-zero, from the one with unit `first` up to the one with unit `end`? */
static bool is_pinned(const struct array *array, uint64_t first, uint64_t end)
{
    for (unsigned stripe = 0; stripe < PIN_STRIPES; stripe++)
        if ((atomic_load(&array->pins[stripe].count) & (end - first)) != 0)
            return true;
    return false;
}

static bool has_no_brief_pins(void *array)
{
    return !is_pinned(array, PIN_BRIEF, PIN_LOOP);
}

static void set_frozen(struct array *list, bool frozen)
{
    for (struct array *array = list; array != NULL; array = array->next_frozen)
        atomic_store(&array->frozen, frozen);
    gate_notify(&gate);
}

bool arrays_freeze(struct array *list, uint64_t *ticket)
{
    *ticket = atomic_load(&departures);
    set_frozen(list, true);
    for (struct array *array = list; array != NULL; array = array->next_frozen) {
        /* Long pins start as brief ones, so after this no more can come. */
        gate_wait(&gate, has_no_brief_pins, array);
        const bool was_wanted = atomic_exchange(&array->wanted, true);
        if (is_pinned(array, PIN_LOOP, 0)) {
            set_frozen(list, false);
            return false;
        }
        /* The last to unpin may not have looked at `wanted` yet, so speak for it. */
        atomic_store(&array->wanted, false);
        if (was_wanted)
            announce_departure();
    }
    return true;
}

static bool has_departure_since(void *ticket)
{
    return atomic_load(&departures) != *(const uint64_t *)ticket;
}

void arrays_await(uint64_t ticket)
{
    gate_wait(&gate, has_departure_since, &ticket);
}

void arrays_thaw(struct array *list)
{
    set_frozen(list, false);
}

static bool has_only_open_pins(void *array)
{
    return !is_pinned(array, PIN_BRIEF, PIN_OPEN);
}

void array_freeze_for_good(struct array *array)
{
    atomic_store(&array->frozen, true);
    gate_wait(&gate, has_only_open_pins, array);
    for (unsigned stripe = 0; stripe < PIN_STRIPES; stripe++)
        atomic_fetch_and(&array->pins[stripe].count, PIN_OPEN - 1);
}
