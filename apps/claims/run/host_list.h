/* Lists of host names, as users write them. */
#pragma once

#include "apps/claims/run/words.h"

#include <stdbool.h>

/* Names between commas or blanks; `#` starts a comment, and a word such as slots=4 is passed over.
 * Each is listed once, and this machine first. False, with the cause in claim_error(), if a name is
 * wrong or there is none. */
bool host_list_parse(const char *text, struct words *out);

/* The same for a file. */
bool host_list_read(const char *path, struct words *out);

bool host_is_this_machine(const char *name);
