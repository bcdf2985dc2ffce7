#include "net/host.h"

#include "base/error.h"

static unsigned own_number, total = 1;

unsigned host_self(void)
{
    return own_number;
}

unsigned host_count(void)
{
    return total;
}

void host_set(unsigned self, unsigned count)
{
    own_number = self;
    total = count;
}

claim_status host_check(unsigned host)
{
    if (host < host_count())
        return CLAIM_OK;
    return FAIL(CLAIM_INVALID, "the handle names rank %u, which is not part of this run", host);
}
