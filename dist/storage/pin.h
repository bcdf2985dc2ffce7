/* Pins keep an array from moving or ending while it is in use.
 *
 * A brief pin lasts for one call, and its holder runs none of the program's code. A long pin lasts
 * for a loop, an exchange, or as long as a part is open.
 *
 * Whoever moves or ends an array first freezes its records on all hosts, so a pin on one host is
 * enough. During a freeze new pins wait, and the freezer waits for the brief ones to be dropped. If
 * long pins remain, it thaws the array before it waits for them, so that a team in which only some
 * members have opened the array can go on. For half of that wait it delays new long pins, which
 * could otherwise overlap for ever. */
#pragma once

#include "dist/storage/array.h"
#include "runtime/deadlock.h"

/* Why a long pin was taken. */
enum pin_reason { FOR_OPEN_PART = 1, FOR_LOOP, FOR_EXCHANGE };

struct array_pin {
    struct wait_hold hold; /* tells the search for deadlocks which thread has a long pin */
    struct array *array;
    uint64_t id, unit;
    unsigned stripe;
};

/* Before taking a pin that is to become a long one: let a move that waits go first. */
void pins_yield_to_move(claim_array handle);

/* Brief pins on all the arrays, or on none. */
claim_status pins_take(size_t count, const claim_array *handles, struct array_pin *pins);
void pins_drop(size_t count, const struct array_pin *pins);

/* Turn a brief pin into a long one, which the calling thread holds. */
void pin_prolong(struct array_pin *pin, enum pin_reason reason);

/* Let a waiting move go first, and take a long pin. */
claim_status pin_take_long(claim_array handle, enum pin_reason reason, struct array_pin *pin);

/* False if a long pin remains; the array is frozen even so. */
bool array_freeze(struct array *array);

/* For a claim that has no activities left: parts that were never closed do not count. */
void array_freeze_for_good(struct array *array);

/* Make pins_yield_to_move() on this host wait for the next thaw, but not beyond `until_ns`. */
void array_delay_pins(claim_array handle, int64_t until_ns);

/* Wait for a moment at which the array has no long pin on this host. It may end meanwhile.
 * False if the deadline comes first. */
bool array_await(claim_array handle, int64_t deadline_ns);

/* The claim of an array. */
claim_status array_claim(claim_array handle, claim_t *out);
