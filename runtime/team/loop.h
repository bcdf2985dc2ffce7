/* Parallel loops for the library's own work. */
#pragma once

#include <claims/types.h>

/* As claim_for(), but claim_interrupt() does not end it: for copies that must not stop halfway. */
claim_status loop_run_to_end(size_t begin, size_t end,
                             void (*body)(size_t begin, size_t end, void *arg), void *arg);
