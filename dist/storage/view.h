/* Views, checked against their arrays. */
#pragma once

#include "dist/storage/pin.h"

#include <claims/view.h>

/* Brief pins on the arrays of at most CLAIM_MAX_LOOP_ARRAYS views, and their windows. */
claim_status views_pin(size_t count, const claim_view *views, struct array_pin *pins,
                       struct array_window *windows);

/* The same for a loop: the views must match, and the pins are long. Unless `whole_too`, they may
 * differ in the extents of whole dimensions. */
claim_status views_pin_matching(size_t count, const claim_view *views, bool whole_too,
                                struct array_pin *pins, struct array_window *windows);

/* What a part in this process, or NO_PART, has of a window, in the window's indices. */
claim_part view_part(const struct array *array, unsigned part_index,
                     const struct array_window *window);
