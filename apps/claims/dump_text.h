/* The answer to `claims dump`, as people read it. */
#pragma once

#include "runtime/dump.h"

#include <stddef.h>

/* Sorts the records, of which there is at least one. */
void dump_print(struct dump_record *records, size_t count);
