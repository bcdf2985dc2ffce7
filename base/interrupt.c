#include "base/interrupt.h"

#include <claims/interrupt.h>

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "a signal handler writes the state");

_Atomic uint32_t interrupt_state;

bool interrupt_raise(_Atomic uint32_t *state, uint32_t value)
{
    uint32_t seen = atomic_load(state);
    while (seen < value)
        if (atomic_compare_exchange_weak(state, &seen, value))
            return true;
    return false;
}

void claim_interrupt(void)
{
    atomic_fetch_or(&interrupt_state, 1);
}

bool claim_interrupted(void)
{
    return is_interrupted();
}
