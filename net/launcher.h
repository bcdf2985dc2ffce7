/* What an MPI launcher tells its ranks through their environment. */
#pragma once

#include <claims/types.h>

/* Did a launcher start this process as a rank? */
bool launcher_is_present(void);

/* An MPI that does not speak the launcher's protocol makes each process a job of its own, and each
 * would run the whole program. So what MPI says must agree with what the launcher says. */
claim_status launcher_check(unsigned rank, unsigned size);

/* Has mpirun left this process fewer CPUs than it has itself? */
bool launcher_has_bound(void);
