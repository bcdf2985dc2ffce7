/* The queue of requests: each is granted, refused, or left to wait. */
#pragma once

#include "manager/ledger/state.h"

void queue_serve(struct manager *manager);

/* Each request of a lender has a decision of its own. */
claim_status queue_serve_lenders(struct manager *manager);

/* In place of queue_serve(), for what loans_find_borrower() has found. Posts the notices too. */
void queue_serve_borrower(struct manager *manager, struct request *borrower);
void queue_review(struct manager *manager);
void queue_refuse_all(struct manager *manager, claim_status status);
