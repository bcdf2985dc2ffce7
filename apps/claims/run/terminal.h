/* Only the foreground process group may read a terminal, and mpirun is not in that. */
#pragma once

#include <stdbool.h>

/* If standard input is the controlling terminal, replace it by a pipe, which a thread fills with
 * what is typed while this process is in the foreground. False, with errno, if that fails. */
bool terminal_relay_input(void);
