/* A guest is a thread of a running team beyond its rank's own cores. It is listed in the table, so
 * that a rank which starts to wait during the region can still give it a core. */
#pragma once

#include "interop/lend/table.h"

enum { GUEST_NO_CORE = TABLE_MOST_CORES };

/* How many guests this rank can list. They are numbered from 0. */
unsigned guest_capacity(void);

/* For the borrower, before the region's body runs. */
void guest_list(unsigned number, int thread, unsigned core);

/* For the borrower. Returns the guest's last core, or GUEST_NO_CORE. */
unsigned guest_unlist(unsigned number);

/* For a listed guest: move to the core that it has now, or else home. */
void guest_settle(unsigned number);

/* Pin the loan's thread to `core` if the loan still holds, and otherwise to its rank's own cores.
 * Returns `core` or GUEST_NO_CORE. */
unsigned guest_move(struct handover loan, unsigned core);

/* When a lender first gave it a core, if it arrived with none. */
int64_t guest_invited_ns(unsigned number);

/* For the owner of an offered core: move a guest that has none there. False if there is no such. */
bool guest_invite(unsigned core);

/* For the owner, who has reclaimed this loan: move its thread to its own rank's cores. */
void guest_send_home(struct handover loan);
