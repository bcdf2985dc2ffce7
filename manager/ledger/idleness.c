#include "manager/ledger/idleness.h"

#include "base/error.h"
#include "manager/ledger/label.h"
#include "manager/policy/timing.h"
#include "manager/protocol/nested_pool.h"

#include <unistd.h>

static void set_level(struct manager *manager, struct holder *holder, unsigned level)
{
    manager->idle_count += level > 0;
    manager->idle_count -= holder->usage.idle_level > 0;
    manager->dirty |= level > holder->usage.idle_level;
    holder->usage.idle_level = level;
}

static void start_over(struct holder_usage *usage, int64_t now)
{
    usage->idle_since = usage->window_start = now;
    usage->window_cpu_ns = usage->cpu_ns;
}

/* If the CPU time has hardly grown since the last sample, the holder was idle all along. */
static void take_sample(struct manager *manager, struct holder *holder, int64_t cpu_ns)
{
    struct holder_usage *usage = &holder->usage;
    const bool is_busy = usage->sampled_at == 0 || cpu_ns < 0 || usage->window_cpu_ns < 0 ||
                         cpu_ns < usage->cpu_ns || cpu_ns - usage->window_cpu_ns >= IDLE_CPU_NS;
    usage->cpu_ns = cpu_ns;
    usage->sampled_at = manager->now;
    if (is_busy) {
        start_over(usage, manager->now);
    } else if (manager->now - usage->window_start >= IDLE_NS) {
        usage->window_start = manager->now;
        usage->window_cpu_ns = cpu_ns;
    }
    unsigned level = 0;
    while (manager->next_sample != NEVER && level < MOST_LOANS &&
           manager->now - usage->idle_since >= IDLE_NS << level)
        level++;
    const int64_t due = usage->idle_since + (IDLE_NS << level) + SLACK_NS;
    if (manager->next_sample != NEVER && level < MOST_LOANS && due < manager->next_sample)
        manager->next_sample = due;
    set_level(manager, holder, usage->revoked ? MOST_LOANS : level);
}

claim_status on_usage(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    peer->holder->usage.asked_at = 0;
    take_sample(manager, peer->holder, (int64_t)wire_number(message));
    return wire_check(message);
}

claim_status on_pool_usage(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    if (wire_check(message) != CLAIM_OK)
        return CLAIM_INVALID;
    bool is_known = true;
    uint64_t cpu_ns = 0;
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (!TAILQ_EMPTY(&holder->leases)) {
            idleness_sample(manager, holder);
            is_known &= holder->usage.sampled_at != 0 && holder->usage.cpu_ns >= 0;
            cpu_ns += (uint64_t)holder->usage.cpu_ns;
        }
    /* A shared command tells no CPU time, only whether it has threads that run. */
    const struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link)
        is_known &= !command->is_alone && command->team.threads + command->others.threads == 0;
    wire_put_number(reply_begin(manager, WIRE_USAGE), is_known ? cpu_ns : UINT64_MAX);
    reply_send(manager, peer);
    return CLAIM_OK;
}

static void drop_pool_question(struct holder_usage *usage)
{
    if (usage->pool_asked_at != 0)
        close(usage->pool_question);
    usage->pool_asked_at = 0;
}

/* The holder is a pool's manager, whose own clock says nothing of those who run there. Nothing may
 * wait, so each sample takes the answer to the last one's question. */
static void sample_pool(struct manager *manager, struct holder *holder)
{
    struct holder_usage *usage = &holder->usage;
    int64_t cpu_ns = -1;
    if (usage->pool_asked_at != 0 && manager->now - usage->pool_asked_at < IDLE_NS &&
        !nested_pool_take_usage(usage->pool_question, &cpu_ns))
        return;
    take_sample(manager, holder, cpu_ns);
    drop_pool_question(usage);
    usage->pool_question =
        nested_pool_ask_usage(holder->user->uid, usage->pool_owner, manager->depth + 1);
    usage->pool_asked_at = usage->pool_question >= 0 ? manager->now : 0;
}

void idleness_sample(struct manager *manager, struct holder *holder)
{
    struct holder_usage *usage = &holder->usage;
    if (holder->shared_page_inode == NO_SHARED_PAGE && manager->host != NULL) {
        sample_pool(manager, holder);
        return;
    }
    if (!holder_reports(holder)) {
        take_sample(manager, holder, process_cpu_ns(holder->id.pid));
        return;
    }
    /* One that does not answer is stopped. Nothing is known of the time before it was asked. */
    if (usage->asked_at != 0 && manager->now - usage->asked_at >= SLOW_POLL_NS) {
        if (usage->asked_at - usage->sampled_at > IDLE_NS)
            start_over(usage, usage->asked_at);
        take_sample(manager, holder, usage->cpu_ns);
    }
    usage->asked_at = usage->asked_at != 0 ? usage->asked_at : manager->now;
    shared_page_ask_usage(holder->shared_page);
}

void idleness_note_waiter(struct manager *manager)
{
    if (manager->next_sample == NEVER && manager->ledger.holder_count > 1)
        manager->next_sample = manager->now;
}

void idleness_note_activity(struct manager *manager, struct holder *holder)
{
    start_over(&holder->usage, manager->now);
    if (!holder->usage.revoked)
        set_level(manager, holder, 0);
}

void idleness_look(struct manager *manager)
{
    const struct request *waiter = TAILQ_FIRST(&manager->ledger.queue);
    while (waiter != NULL && !request_waits(waiter))
        waiter = TAILQ_NEXT(waiter, link);
    const bool anyone_waits = waiter != NULL || manager->sharing.waits_for_elastic;
    manager->next_sample = anyone_waits ? manager->now + SLOW_POLL_NS : NEVER;
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (anyone_waits && !TAILQ_EMPTY(&holder->leases))
            idleness_sample(manager, holder);
        else if (!holder->usage.revoked)
            set_level(manager, holder, 0);
}

void idleness_forget(struct manager *manager, struct holder *holder)
{
    set_level(manager, holder, 0);
    drop_pool_question(&holder->usage);
    holder->usage = (struct holder_usage){.held_since = manager->now};
}

void idleness_tell(const struct holder *holder)
{
    if (holder->shared_page == NULL)
        return;
    atomic_store(&holder->shared_page->usage.is_unseen, holder->id.pid == 0);
    atomic_store(&holder->shared_page->usage.held_since, holder->usage.held_since);
    atomic_store(&holder->shared_page->usage.revoked, holder->usage.revoked);
    if (holder->usage.revoked)
        shared_page_ask_usage(holder->shared_page);
}

void idleness_revoke(struct manager *manager, struct holder *holder)
{
    holder->usage.revoked = true;
    set_level(manager, holder, MOST_LOANS);
    ledger_restate(&manager->ledger, holder);
    idleness_tell(holder);
}

static void revoke_command(struct manager *manager, struct shared_command *command)
{
    command->revoked = manager->commands.dirty = true;
}

static bool is_past_time_cap(struct manager *manager, int64_t since)
{
    if (manager->now < since + manager->time_cap_ns)
        manager_wake_by(manager, since + manager->time_cap_ns);
    return manager->now >= since + manager->time_cap_ns;
}

void idleness_enforce_time_cap(struct manager *manager)
{
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (!holder->usage.revoked && !TAILQ_EMPTY(&holder->leases) &&
            is_past_time_cap(manager, holder->usage.held_since)) {
            MANAGER_LOG(manager, "%s has reached the time cap", holder_label(holder).text);
            idleness_revoke(manager, holder);
        }
    struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link)
        if (!command->revoked && is_past_time_cap(manager, command->since))
            revoke_command(manager, command);
}

static claim_status allow_revoking(const struct manager *manager, const struct peer *peer,
                                   struct label label, uid_t owner)
{
    if (peer->uid != owner && peer->uid != 0 && peer->uid != geteuid())
        return FAIL(CLAIM_INVALID,
                    "%s belongs to user %u; only that user, root and the manager's own user "
                    "may revoke its claims",
                    label.text, owner);
    MANAGER_LOG(manager, "user %u revokes the claims of %s", peer->uid, label.text);
    return CLAIM_OK;
}

static claim_status revoke_for(struct manager *manager, const struct peer *peer, uint64_t pid,
                               unsigned *cores)
{
    claim_status status =
        FAIL(CLAIM_INVALID, "no process with pid %ju holds a claim", (uintmax_t)pid);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link) {
        if (pid == 0 || (uint64_t)holder->id.pid != pid || TAILQ_EMPTY(&holder->leases))
            continue;
        if ((status = allow_revoking(manager, peer, holder_label(holder), holder->user->uid)) !=
            CLAIM_OK)
            return status;
        idleness_revoke(manager, holder);
        *cores += holder->held;
    }
    struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link) {
        if (pid == 0 || (uint64_t)command->pid != pid)
            continue;
        if ((status = allow_revoking(manager, peer, label_of(command->name, command->pid),
                                     command->uid)) != CLAIM_OK)
            return status;
        revoke_command(manager, command);
        *cores +=
            smaller(set_size(command->team.cores, manager->ledger.words), command->team.threads);
    }
    return status;
}

claim_status on_revoke(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    const uint64_t pid = wire_number(message);
    if (wire_check(message) != CLAIM_OK)
        return CLAIM_INVALID;
    unsigned cores = 0;
    const bool done = revoke_for(manager, peer, pid, &cores) == CLAIM_OK;
    struct wire_buffer *reply = reply_begin(manager, WIRE_REPORT);
    wire_put_number(reply, cores);
    wire_put_text(reply, done ? "" : claim_error());
    reply_send(manager, peer);
    return CLAIM_OK;
}
