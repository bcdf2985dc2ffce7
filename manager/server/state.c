#include "manager/server/state.h"

#include "base/error.h"
#include "manager/ledger/record.h"
#include "manager/ledger/recovery.h"

claim_status server_need_record(struct server *server)
{
    struct manager *manager = &server->manager;
    if (manager->record != NULL)
        return CLAIM_OK;
    struct record *record;
    if (record_open(listener_key(server->listener), manager->ledger.machine, &record) != CLAIM_OK)
        return FAIL(CLAIM_SYSTEM,
                    "%s. No cores are granted until it can; CLAIMS_MANAGER=private "
                    "needs no record",
                    claim_error());
    return manager_recover(manager, record);
}
