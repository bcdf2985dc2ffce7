/* Sentences about who is in a request's way. They are safe to print. */
#pragma once

#include "manager/ledger/state.h"

/* Who holds the cores that `request` could use, and who is ahead of it.  */
void reasons_name_others(const struct manager *manager, const struct request *request, char *text,
                         size_t size);

/* Record, as the thread's error, why `query` did not meet `request`. */
void reasons_record(struct manager *manager, const struct policy_query *query,
                    const struct request *request);
