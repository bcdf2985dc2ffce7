/* How holders are entered, and seen to go. */
#pragma once

#include "manager/ledger/state.h"

/* A new holder has no connection. */
struct holder *holder_find(const struct manager *manager, pid_t pid, uid_t uid,
                           uint64_t shared_page_inode);
struct holder *holder_add(struct manager *manager, struct process_id id, uid_t uid,
                          uint64_t shared_page_inode);

/* Tell which process a new holder is, or one whose pid the record could not give. */
void holder_identify(struct manager *manager, struct holder *holder, struct process_id id);

/* Take its connection away, if it has one, and its requests with it. */
void holder_detach(struct manager *manager, struct holder *holder);

/* Both read /proc, at most every 50 ms. The first frees the holders that have gone unnoticed. */
void holders_sweep(struct manager *manager);
void holders_look_for_stopped(struct manager *manager);

/* Tell the peer claim_error(), and disconnect it. It keeps its cores while it lives. */
void manager_dismiss(struct manager *manager, struct peer *peer, claim_status status);

/* The peer has closed its connection. */
void manager_hang_up(struct manager *manager, struct peer *peer);

/* The holder has died or exec'd: free its cores, unless they pass to the manager of its nested
 * pool. Its peer, if any, is left as new. */
void manager_forget(struct manager *manager, struct holder *holder);
