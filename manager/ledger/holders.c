/* How holders are entered, recovered from the record, and seen to go. */
#include "manager/ledger/manager_parts.h"

#include "base/error.h"
#include "manager/ledger/record.h"
#include "manager/protocol/nested_pool.h"

#define LOOK_INTERVAL_NS (50 * MILLISECONDS)

/* A client that drops its connection on purpose has a new one long before this. */
#define HANG_UP_GRACE_NS (500 * MILLISECONDS)

/* A client looks for a successor at least twice in this time. */
#define UNSEEN_GRACE_NS (1 * SECONDS)

struct holder *holder_find(const struct manager *manager, pid_t pid, uid_t uid,
                           uint64_t shared_page_inode)
{
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if ((holder->id.pid == pid || holder->id.pid == 0) && holder->user->uid == uid &&
            holder->shared_page_inode == shared_page_inode)
            break;
    return holder;
}

void holder_identify(struct manager *manager, struct holder *holder, struct process_id id)
{
    holder->id = id;
    if (manager->host == NULL)
        return;
    holder->watch = manager->host->watch(manager, holder);
    struct process_facts facts;
    if (process_read(id.pid, &facts)) {
        holder->id.start_time = id.start_time != 0 ? id.start_time : facts.id.start_time;
        holder->stopped = facts.stopped;
        memcpy(holder->profile.name, facts.name, sizeof facts.name);
    }
}

struct holder *holder_add(struct manager *manager, struct process_id id, uid_t uid,
                          uint64_t shared_page_inode)
{
    struct holder *holder = ledger_add_holder(&manager->ledger, id, uid);
    if (holder == NULL)
        return NULL;
    manager->absent_count++;
    holder->shared_page_inode = shared_page_inode;
    idleness_forget(manager, holder);
    holder_identify(manager, holder, id);
    return holder;
}

void holder_detach(struct manager *manager, struct holder *holder)
{
    if (holder->peer == NULL)
        return;
    manager_bar_quiet_commit(manager);
    promises_lose_giver(manager);
    ledger_cancel_requests(&manager->ledger, holder);
    holder->peer->holder = NULL;
    holder->peer->role = PEER_NEW;
    holder->peer = NULL;
    holder->present = false;
    manager->absent_count++;
    manager->dirty = true;
}

/* Descendants may outlive a `claims run`, and their manager exits with the last of them. */
static bool pass_to_nested_pool(struct manager *manager, struct holder *holder)
{
    struct process_facts heir;
    if (holder->shared_page_inode == NO_SHARED_PAGE || holder->held == 0 ||
        !process_read(nested_pool_manager(holder->user->uid, holder->id, manager->depth + 1),
                      &heir))
        return false;
    holder_detach(manager, holder);
    if (holder->watch != NULL)
        manager->host->unwatch(holder->watch);
    holder->id = heir.id;
    holder->shared_page_inode = NO_SHARED_PAGE;
    if (holder->shared_page != NULL)
        atomic_store(&holder->shared_page->usage.reports, false);
    holder->watch = manager->host->watch(manager, holder);
    ledger_restate(&manager->ledger, holder);
    return holder->watch != NULL;
}

void manager_forget(struct manager *manager, struct holder *holder)
{
    if (pass_to_nested_pool(manager, holder))
        return;
    if (holder->held > 0)
        MANAGER_LOG(manager, "%s has gone, which frees %u of the cores", holder_label(holder).text,
                    holder->held);
    holder_detach(manager, holder);
    if (holder->watch != NULL)
        manager->host->unwatch(holder->watch);
    idleness_forget(manager, holder);
    ledger_remove_holder(&manager->ledger, holder);
    manager->absent_count--;
    manager->dirty = true;
}

/* For a holder without a connection. Where its memory map cannot be read, one that hung up and
 * stays away has exec'd. */
static bool has_gone(const struct manager *manager, const struct holder *holder)
{
    /* One in another pid namespace cannot be looked up. It has a moment to find a successor. */
    if (holder->held > 0 && holder->id.pid == 0)
        return holder->hung_up != 0 || manager->now - manager->started >= UNSEEN_GRACE_NS;
    if (holder->held == 0 || process_has_ended(holder->id))
        return true;
    if (holder->shared_page_inode == NO_SHARED_PAGE)
        return false;
    const enum shared_page_presence presence =
        process_find_shared_page(holder->id.pid, holder->shared_page_inode);
    return presence == SHARED_PAGE_GONE ||
           (presence == SHARED_PAGE_UNKNOWN && holder->hung_up != 0 &&
            manager->now - holder->hung_up >= HANG_UP_GRACE_NS);
}

static void part(struct manager *manager, struct peer *peer, bool hung_up)
{
    struct holder *holder = peer->holder;
    if (peer->role == PEER_FOLLOWER)
        LIST_REMOVE(peer, follower_link);
    if (peer->command != NULL)
        commands_remove(&manager->commands, peer->command);
    peer->command = NULL;
    peer->role = PEER_NEW;
    if (holder == NULL)
        return;
    holder_detach(manager, holder);
    holder->hung_up = hung_up ? manager->now : 0;
    if (has_gone(manager, holder))
        manager_forget(manager, holder);
    else if (hung_up && manager->now + HANG_UP_GRACE_NS < manager->next_review)
        manager->next_review = manager->now + HANG_UP_GRACE_NS;
}

void manager_hang_up(struct manager *manager, struct peer *peer)
{
    part(manager, peer, true);
}

void manager_dismiss(struct manager *manager, struct peer *peer, claim_status status)
{
    MANAGER_LOG(manager, "refused pid %d of user %u: %s", peer->pid, peer->uid, claim_error());
    struct wire_buffer *reply = reply_begin(manager, WIRE_GOODBYE);
    wire_put_number(reply, status);
    wire_put_text(reply, claim_error());
    reply_send(manager, peer);
    part(manager, peer, false);
}

void holders_look_for_stopped(struct manager *manager)
{
    if (manager->host == NULL || manager->now - manager->last_look < LOOK_INTERVAL_NS)
        return;
    manager->last_look = manager->now;
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link) {
        struct process_facts facts;
        const bool stopped = process_read(holder->id.pid, &facts) && facts.stopped;
        manager->dirty |= stopped != holder->stopped;
        holder->stopped = stopped;
    }
}

void holders_sweep(struct manager *manager)
{
    if (manager->host == NULL || manager->now - manager->last_sweep < LOOK_INTERVAL_NS)
        return;
    manager->last_sweep = manager->now;
    struct ledger *ledger = &manager->ledger;
    for (struct holder *holder = TAILQ_FIRST(&ledger->holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (holder->peer == NULL && has_gone(manager, holder))
            manager_forget(manager, holder);
    }
}

/* Not one that its holder has resumed: it may be half way through a greeting. */
static struct lease_record *recorded_lease_record(struct manager *manager, struct holder *holder,
                                                  uint64_t id)
{
    struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        if (lease->id == id && lease->now.want == NULL)
            return lease;
    lease = ledger_add_lease(&manager->ledger, holder, id, manager->now);
    if (lease != NULL)
        lease->unconfirmed = true;
    return lease;
}

claim_status holders_recover_core(struct manager *manager, unsigned core,
                                  const struct recorded_grant *grant)
{
    struct holder *holder =
        holder_find(manager, grant->id.pid, grant->uid, grant->shared_page_inode);
    if (holder == NULL)
        holder = holder_add(manager, grant->id, grant->uid, grant->shared_page_inode);
    if (holder == NULL)
        return CLAIM_NO_MEMORY;
    /* A manager that died while it wrote may have left one twice. */
    if (ledger_find_on_core(&manager->ledger, core, holder) != NULL)
        return CLAIM_OK;
    if (grant->revoked && !holder->usage.revoked)
        idleness_revoke(manager, holder);
    struct lease_record *lease = recorded_lease_record(manager, holder, grant->lease_id);
    if (lease == NULL)
        return CLAIM_NO_MEMORY;
    lease->recorded_memory = grant->memory;
    lease->recorded_exclusive = grant->exclusive;
    set_add(lease->now.cores, core);
    set_add(lease->now.tiles, manager->ledger.machine->cores[core].tile);
    ledger_book(&manager->ledger, lease, core);
    return CLAIM_OK;
}

claim_status manager_recover(struct manager *manager, struct record *record)
{
    struct ledger *ledger = &manager->ledger;
    claim_status status = CLAIM_OK;
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        for (unsigned depth = 0; status == CLAIM_OK && depth <= MOST_LOANS; depth++) {
            struct recorded_grant grant;
            if (record_read(record, core, depth, &grant))
                status = holders_recover_core(manager, core, &grant);
        }
    manager->record = record;
    if (status != CLAIM_OK)
        return status;
    /* Each grant is entered again, now for the siblings too that have come online. */
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        record_write(record, ledger, core);
    manager->dirty = true;
    manager->has_old_promises = true;
    /* Each is watched by now, so one that passes this look cannot die unseen. */
    holders_sweep(manager);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        MANAGER_LOG(manager, "%s keeps %u of the cores from the last manager",
                    holder_label(holder).text, holder->held);
    return CLAIM_OK;
}
