/* Tells when a blocking call of MPI's is only waiting, without changing the call: MPI itself calls
 * us from the loop in which it polls. So results, errors and the messages between ranks are MPI's
 * own, and other ranks need not have this library. */
#pragma once

#include <stdbool.h>

/* Around each blocking call. They nest, since one binding may call another. */
void progress_enter(void);
void progress_leave(void);

/* Whether the loaded MPI can call us. Open MPI can, and MPICH from 4.3. */
bool progress_is_visible(void);
