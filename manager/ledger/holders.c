#include "manager/ledger/holders.h"

#include "base/error.h"
#include "manager/ledger/handover.h"
#include "manager/ledger/idleness.h"
#include "manager/ledger/label.h"
#include "manager/protocol/nested_pool.h"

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
    handover_collect(manager, holder);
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
    struct process_facts pool_manager;
    if (holder->shared_page_inode == NO_SHARED_PAGE || holder->held == 0 ||
        !process_read(nested_pool_manager(holder->user->uid, holder->id, manager->depth + 1),
                      &pool_manager))
        return false;
    holder_detach(manager, holder);
    if (holder->watch != NULL)
        manager->host->unwatch(holder->watch);
    holder->usage.pool_owner = holder->id;
    holder->id = pool_manager.id;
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
    /* One in another pid namespace cannot be looked up. It gets time for two attempts to connect.
     */
    if (holder->held > 0 && holder->id.pid == 0)
        return holder->hung_up != 0 || manager->now - manager->started >= 2 * GRACE_NS;
    if (holder->held == 0 || process_has_ended(holder->id))
        return true;
    if (holder->shared_page_inode == NO_SHARED_PAGE)
        return false;
    const enum mapping_presence presence =
        process_find_mapping(holder->id.pid, SHARED_PAGE_NAME, holder->shared_page_inode);
    return presence == MAPPING_GONE || (presence == MAPPING_UNKNOWN && holder->hung_up != 0 &&
                                        manager->now - holder->hung_up >= GRACE_NS);
}

static void disconnect(struct manager *manager, struct peer *peer, bool hung_up)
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
    else if (hung_up && manager->now + GRACE_NS < manager->next_review)
        manager->next_review = manager->now + GRACE_NS;
}

void manager_hang_up(struct manager *manager, struct peer *peer)
{
    disconnect(manager, peer, true);
}

void manager_dismiss(struct manager *manager, struct peer *peer, claim_status status)
{
    MANAGER_LOG(manager, "refused pid %d of user %u: %s", peer->pid, peer->uid, claim_error());
    struct wire_buffer *reply = reply_begin(manager, WIRE_GOODBYE);
    wire_put_number(reply, status);
    wire_put_text(reply, claim_error());
    reply_send(manager, peer);
    disconnect(manager, peer, false);
}

void holders_look_for_stopped(struct manager *manager)
{
    if (manager->host == NULL || manager->now - manager->last_look < POLL_NS / 2)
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
    if (manager->host == NULL || manager->now - manager->last_sweep < POLL_NS / 2)
        return;
    manager->last_sweep = manager->now;
    struct ledger *ledger = &manager->ledger;
    for (struct holder *holder = TAILQ_FIRST(&ledger->holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (holder->peer == NULL && has_gone(manager, holder))
            manager_forget(manager, holder);
    }
}
