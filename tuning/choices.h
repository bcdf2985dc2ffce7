/* The choices of the whole process, as text: those that were made, and those that are pinned. */
#pragma once

#include "tuning/sampler.h"

#include <stdatomic.h>

/* What a choice holds for. */
struct situation {
    uint64_t key;
    unsigned cores, places;
    variant_set allowed;
};

static inline bool situation_equal(const struct situation *a, const struct situation *b)
{
    return a->key == b->key && a->cores == b->cores && a->places == b->places &&
           a->allowed == b->allowed;
}

enum { NOT_PINNED = CLAIM_MAX_VARIANTS };

/* Never 0, and changes with the pins. */
extern _Atomic unsigned choices_pin_version;

bool choices_name_is_valid(const char *name);

/* Where the pinned variant does not apply, the first that does is pinned. */
claim_status choices_find_pin(const claim_selector *selector, const struct situation *situation,
                              unsigned *variant);

/* Does any of its pins hold for one size of claim only? */
bool choices_pins_depend_on_claim(const claim_selector *selector);

/* For the list. Takes a lock, so call it only when a choice is new. */
void choices_note(const claim_selector *selector, const struct situation *situation,
                  unsigned variant);

claim_status choices_set_pins(const char *text);
