#include "manager/ledger/quiet_commit.h"

void manager_allow_quiet_commit(struct manager *manager, struct lease_record *lease)
{
    if (manager->ledger.claim_count > 1 || !LIST_EMPTY(&manager->followers) ||
        holding_elasticity(&lease->now) != PLAIN)
        return;
    manager->quiet = lease;
    atomic_store(&lease->holder->shared_page->quiet_commit, QUIET_COMMIT_ALLOWED);
}

void manager_bar_quiet_commit(struct manager *manager)
{
    struct lease_record *lease = manager->quiet;
    manager->quiet = NULL;
    if (lease != NULL && atomic_exchange(&lease->holder->shared_page->quiet_commit,
                                         QUIET_COMMIT_BARRED) == QUIET_COMMIT_DONE)
        ledger_end_change(&manager->ledger, lease);
}
