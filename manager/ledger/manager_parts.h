/* What the files of the manager call in each other. */
#pragma once

#include "manager/ledger/manager.h"

#define MANAGER_LOG(manager, ...) ((manager)->host ? (manager)->host->log(__VA_ARGS__) : (void)0)

static inline void manager_wake_by(struct manager *manager, int64_t time)
{
    if (time < manager->next_decision)
        manager->next_decision = time;
}

/* How often a waiter may be passed by younger ones before it is protected from them. */
enum { MOST_PASSES = 8 };

/* manager.c */
struct wire_buffer *reply_begin(struct manager *manager, enum wire_type type);
void reply_send(struct manager *manager, struct peer *peer);
void reply_refusal(struct manager *manager, struct peer *peer, uint64_t tag, claim_status status);
void manager_allow_quiet_commit(struct manager *manager, struct lease_record *lease);
void manager_bar_quiet_commit(struct manager *manager);

/* greeting.c */
typedef claim_status message_handler(struct manager *manager, struct peer *peer,
                                     struct wire_reader *message);
message_handler on_hello, on_resume, on_ready, on_mask;
void holder_take_profile(struct manager *manager, struct holder *holder, struct profile *profile);

/* holders.c. A new holder has no connection. */
struct holder *holder_find(const struct manager *manager, pid_t pid, uid_t uid,
                           uint64_t shared_page_inode);
struct holder *holder_add(struct manager *manager, struct process_id id, uid_t uid,
                          uint64_t shared_page_inode);

/* Tell which process a new holder is, or one whose pid the record could not give. */
void holder_identify(struct manager *manager, struct holder *holder, struct process_id id);

/* Take its connection away, if it has one, and its requests with it. */
void holder_detach(struct manager *manager, struct holder *holder);

/* Book the core to that process until it says what it holds. */
struct recorded_grant;
claim_status holders_recover_core(struct manager *manager, unsigned core,
                                  const struct recorded_grant *grant);

/* Both read /proc, at most every 50 ms. The first frees the holders that have gone unnoticed. */
void holders_sweep(struct manager *manager);
void holders_look_for_stopped(struct manager *manager);

/* line.c: grants, refusals and waiting. */
void queue_serve(struct manager *manager);

/* Each request of a lender has a decision of its own. */
claim_status queue_serve_lenders(struct manager *manager);

/* In place of queue_serve(), for what loans_find_borrower() has found. Posts the notices too. */
void queue_serve_borrower(struct manager *manager, struct request *borrower);
void queue_review(struct manager *manager);
void queue_refuse_all(struct manager *manager, claim_status status);

/* The first of a request's outcomes that is refused for its own sake; NULL if all are granted. */
const struct policy_outcome *queue_obstacle(const struct policy_query *query,
                                            const struct request *request);

/* idleness.c */
message_handler on_usage, on_revoke;
void idleness_note_waiter(struct manager *manager);
void idleness_note_activity(struct manager *manager, struct holder *holder);
void idleness_sample(struct manager *manager, struct holder *holder);

/* Sample every holder if a request waits. Due at manager->next_sample. */
void idleness_look(struct manager *manager);

/* For a holder that is new, begins to hold cores anew, or has gone. */
void idleness_forget(struct manager *manager, struct holder *holder);

/* Bring its shared page up to date. */
void idleness_tell(const struct holder *holder);
void idleness_revoke(struct manager *manager, struct holder *holder);
void idleness_enforce_time_cap(struct manager *manager);

/* loans.c. After a decision: the waiter that manager->probe grants with idle cores, or NULL. */
struct request *loans_find_borrower(struct manager *manager);

/* Asks manager->decision. */
claim_status loans_ask_for_lender(struct manager *manager, struct request *request);

/* notices.c: what holders are told unasked. */
void notices_post(struct manager *manager);
void notices_promise(struct manager *manager);
void notices_find_dozers(struct manager *manager);
void notices_withdraw(struct manager *manager, struct lease_record *lease);

/* True if the core was still on offer, and is now let go of. */
bool notices_withdraw_offer(struct ledger *ledger, struct lease_record *lease, unsigned core);
void notices_settle(struct manager *manager, struct lease_record *lease);

/* promise.c. The first is for a core that is in the heir's target and is leaving its holder, and
 * needs a record. */
void promise_make(struct manager *manager, unsigned core, struct lease_record *heir);
void promises_take_back(struct manager *manager);

/* The same when a connection ends. Its process may have died between an offer and the wake-up. */
void promises_lose_giver(struct manager *manager);

/* A dead manager's promise may have been kept, or may yet be, until its heir has said what it
 * holds. Meanwhile the heir's word is good for the core, which is booked to it if it comes free. */
bool promise_was_to(const struct manager *manager, unsigned core, const struct holder *holder);
void promises_forget_old(struct manager *manager, const struct holder *holder);
claim_status promises_honour_old(struct manager *manager);

/* reasons.c: sentences that are safe to print. */
struct label {
    char text[PROCESS_NAME_CAPACITY + 24];
};
struct label holder_label(const struct holder *holder);

/* Who holds the cores that `request` could use, and who is ahead of it. True if one is stopped. */
bool reasons_name_others(const struct manager *manager, const struct request *request, char *text,
                         size_t size);

/* Record, as the thread's error, why `query` did not meet `request`. */
void reasons_record(struct manager *manager, const struct policy_query *query,
                    const struct request *request);

/* report.c: what observers are told. */
message_handler on_observe, on_snapshot, on_explain;
void report_change(struct manager *manager, unsigned core);
void report_commands(struct manager *manager);
void report_flush(struct manager *manager);
