/* Keeps the line short, however many jobs are queued.
 *
 * Requests are alike if the policy cannot tell them apart: one user, constraint, mask and quota,
 * from processes that hold nothing and ask for nothing else. Once one of them does not fit, no
 * younger one does. So only the oldest of each group stay in ledger->queue. The others are in
 * ledger->backlog, and their holders are not in ledger->holders: a decision spends no time on
 * either. */
#pragma once

#include "manager/ledger/policy_query.h"

/* Before a decision, move requests between the line and the backlog. With `sees_processes`, it
 * looks whether those that come back are stopped. */
void backlog_balance(struct ledger *ledger, bool sees_processes);

/* After it. False if all of a group that were asked about fit, and more may: balance and ask again.
 */
bool backlog_review(struct ledger *ledger, const struct policy_query *decision);

/* The same for the holder in the backlog that has this shared page, if there is one. It walks them
 * all.
 */
void backlog_release_shared_page(struct ledger *ledger, uint64_t shared_page_inode);
