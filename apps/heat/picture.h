/* The plate as a PNG: its temperature in false colour, the groove so far, and a scale. */
#pragma once

#include "plate.h"

enum { PICTURE_SIDE = 900 };

/* The file is replaced atomically. */
claim_status picture_save(const struct plate *plate, const char *file);
