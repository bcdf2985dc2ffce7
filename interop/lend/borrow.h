/* The regions of a rank's thread run on its own cores and on those that others lend. All calls but
 * borrow_join() and borrow_go_home() are for that thread. */
#pragma once

#include "interop/lend/bodies.h"

/* This rank's part of the cores on offer, if all ranks that do not wait want as many. */
unsigned borrow_fair_part(void);

/* `size` is the team's, or 0 if it may follow the cores. Returns the size. `body` may be NULL. */
unsigned borrow_begin(const struct openmp *openmp, const struct body *body, unsigned size);
void borrow_join(unsigned index);
void borrow_end(struct body *body);

bool borrow_is_in_region(void);

/* Confine the caller to the rank's own cores. */
void borrow_go_home(void);

/* The rank enters MPI, perhaps with the message that its lenders wait for. Wakes them, and takes
 * their offers down until they have looked. */
void borrow_wake_lenders(void);
