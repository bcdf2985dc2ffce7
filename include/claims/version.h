/* The version of Claims. */
#pragma once

#include <claims/types.h>

/** Of these headers, as text and as major * 10000 + minor * 100 + patch. */
#define CLAIM_VERSION "0.3.0"
#define CLAIM_VERSION_NUMBER 300

/** The CLAIM_VERSION of the library that is loaded. Never suspends. */
CLAIM_API const char *claim_version(void);
