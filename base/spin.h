/* Whether a thread that waits may spin. */
#pragma once

#include <stdbool.h>

/* False on a simulated machine, whose cores share real ones. Set before the first worker starts. */
extern bool workers_spin;
