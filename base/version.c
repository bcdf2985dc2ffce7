#include <claims/version.h>

const char *claim_version(void)
{
    return CLAIM_VERSION;
}
