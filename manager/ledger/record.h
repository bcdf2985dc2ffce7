/* The grants of a manager, in a memory-mapped file that its successor reads. A store to it survives
 * the manager's death at any instruction, so nothing is ever flushed. */
#pragma once

#include "manager/ledger/ledger.h"

struct record;

struct recorded_grant {
    struct process_id id; /* all zero for a process in another pid namespace */
    uid_t uid;
    uint64_t shared_page_inode, lease_id, memory;
    bool exclusive, revoked;
};

/* Find or make this user's record for the manager that `key` names, which the caller must have
 * made sure of being. Removes other records that no manager has open and no living holder needs. */
claim_status record_open(uint64_t key, const struct machine *machine, struct record **out);

/* Removes the file if it holds no grant. NULL is allowed. */
void record_close(struct record *record);

/* Depth 0 is the holder, and up to MOST_LOANS the borrowers. False if there is none; a deeper one
 * may follow all the same. */
bool record_read(const struct record *record, unsigned core, unsigned depth,
                 struct recorded_grant *out);
void record_write(struct record *record, const struct ledger *ledger, unsigned core);

/* The same for the next holder of a core, which may have it already. */
bool record_read_next(const struct record *record, unsigned core, struct recorded_grant *out);
void record_write_next(struct record *record, unsigned core, const struct lease_record *next);
