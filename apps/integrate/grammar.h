/* Where muparser's grammar is not that of written mathematics. */
#pragma once

#include "spelling.h"

/* Give each product in a respelled formula its *, and refuse what would be misread.
 * Returns a string to free, or NULL with the cause in `message`. */
char *regrammar(const char *plain, char message[MESSAGE_SIZE]);
