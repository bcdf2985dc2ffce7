#include "runtime/host.h"

#include "base/error.h"

unsigned host_self(void)
{
    return 0;
}

claim_status host_call(unsigned host, claim_status (*fn)(void *arg), void *arg, size_t size)
{
    (void)size; /* within a process, the closure runs on the caller's bytes */
    if (host != host_self())
        return FAIL(CLAIM_INVALID, "the handle names host %u, which this program does not have",
                    host);
    return fn(arg);
}
