/* Long pins that the program has to end itself: open parts, and exchanges that have begun.
 *
 * Each belongs to the activity that took it. No other activity can end it, even one that runs on
 * the same thread. If the activity ends first, the pin is dropped and the activity fails. A pin
 * that was taken outside any claim belongs to its thread, and is dropped when that ends. */
#pragma once

#include "dist/storage/pin.h"

/* From malloc(), and possibly the start of a larger struct. */
struct owned_pin {
    struct array_pin pin;
    void (*before_drop)(struct owned_pin *owned); /* or NULL */
    const void *activity;
    struct owned_pin *older;
};

/* Give the caller a long pin, for which `pin` and `before_drop` are filled in. */
void owned_pin_add(struct owned_pin *owned);

/* The caller's latest pin of this kind; NULL if there is none. */
struct owned_pin *owned_pin_find(claim_array array, enum pin_reason reason);

/* Drop and free one of the caller's pins. Fails if a retreat has ended its array. */
claim_status owned_pin_free(struct owned_pin *owned);
