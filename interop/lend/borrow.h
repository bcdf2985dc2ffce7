/* A rank's parallel regions run on its own cores and on those that others lend. Both functions
 * here are for the rank's thread. */
#pragma once

#include <stdbool.h>

bool borrow_is_in_region(void);

/* The rank enters MPI, perhaps with the message that its lenders wait for. Wakes them, and takes
 * their offers down until they have looked. */
void borrow_wake_lenders(void);
