/* Ending an interrupt on all hosts. The polling thread in link.c is what spreads one. */
#include "base/interrupt.h"
#include "net/call.h"

#include <claims/interrupt.h>

static claim_status adopt_state(void *state)
{
    interrupt_raise(&interrupt_state, *(const uint32_t *)state);
    return CLAIM_OK;
}

claim_status claim_resume(void)
{
    uint32_t resumed = atomic_load(&interrupt_state) + 1;
    if (resumed % 2 != 0)
        return CLAIM_OK;
    /* This host comes last, so that a call that fails can be repeated. */
    claim_status status = CLAIM_OK;
    for (unsigned i = 1; status == CLAIM_OK && i <= host_count(); i++)
        status = host_call((host_self() + i) % host_count(), adopt_state, &resumed, sizeof resumed);
    return status;
}
