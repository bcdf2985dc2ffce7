#include "manager/ledger/greeting.h"

#include "base/error.h"
#include "manager/ledger/backlog.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/idleness.h"
#include "os-shim/job_mask.h"

static void apply_mask(struct manager *manager, struct holder *holder)
{
    const struct machine *machine = manager->ledger.machine;
    set_clear(holder->allowed, manager->ledger.words);
    for (unsigned core = 0; core < machine->core_count - machine->offline_count; core++)
        if (holder_knows(holder, core) &&
            hwloc_bitmap_intersects(machine->cores[core].cpus, holder->profile.cpus))
            set_add(holder->allowed, core);
    manager->ledger.version++;
}

/* A rank may be bound to a few cores, so the extent of its job is its launcher's mask. */
static unsigned count_job_cores(const struct manager *manager, const struct holder *rank)
{
    const struct machine *machine = manager->ledger.machine;
    struct process_facts facts;
    union cpu_mask launcher = {0};
    if (machine->simulated || manager->host == NULL || !process_read(rank->id.pid, &facts) ||
        facts.parent <= 0 || !cpu_mask_of_thread(facts.parent, &launcher))
        return CLAIM_ALL;
    unsigned count = 0;
    for (unsigned core = 0; core < machine->core_count; core++) {
        const size_t cpu = (size_t)hwloc_bitmap_first(machine->cores[core].cpus);
        count += set_has(rank->allowed, core) || CPU_ISSET_S(cpu, sizeof launcher, &launcher.set);
    }
    return count;
}

void holder_take_profile(struct manager *manager, struct holder *holder, struct profile *profile)
{
    profile_finish(&holder->profile);
    holder->profile = *profile;
    *profile = (struct profile){0};
    apply_mask(manager, holder);
    if (holder->profile.ranks > 1)
        holder->job_cores = count_job_cores(manager, holder);
}

/* The holder that the peer's process is already, if any. It may have another shared page by now,
 * and the last manager may have known it under the pid of another namespace. */
static struct holder *recognise(struct manager *manager, const struct peer *peer,
                                const struct shared_page *shared_page, uint64_t inode)
{
    struct holder *holder = holder_find(manager, peer->pid, peer->uid, inode);
    const uint64_t former = atomic_load(&shared_page->former_inode);
    if (holder == NULL && former != 0) {
        /* Its old connection may stay open, and must not keep a request waiting. */
        backlog_release_shared_page(&manager->ledger, former);
        holder = holder_find(manager, peer->pid, peer->uid, former);
    }
    if (holder == NULL || (holder->shared_page_inode == inode && holder->id.pid == peer->pid))
        return holder;
    holder->shared_page_inode = inode;
    if (holder->id.pid != peer->pid)
        holder_identify(manager, holder, (struct process_id){.pid = peer->pid});
    ledger_restate(&manager->ledger, holder);
    return holder;
}

static claim_status admit(struct manager *manager, struct peer *peer, struct profile *profile)
{
    const struct machine *machine = manager->ledger.machine;
    if (!profile->same_machine)
        return profile_refuse_machine(machine);
    uint64_t inode;
    struct shared_page *shared_page;
    const claim_status status = shared_page_map(peer->shared_page_descriptor,
                                                profile->numbering.count, &inode, &shared_page);
    if (status != CLAIM_OK)
        return status;
    struct holder *holder = recognise(manager, peer, shared_page, inode);
    if (holder == NULL)
        holder = holder_add(manager, (struct process_id){.pid = peer->pid}, peer->uid, inode);
    if (holder == NULL) {
        shared_page_unmap(shared_page, profile->numbering.count);
        return CLAIM_NO_MEMORY;
    }
    if (holder->peer != NULL && manager->host != NULL && manager->host->shut != NULL)
        manager->host->shut(holder->peer);
    holder_detach(manager, holder);
    manager->absent_count--;
    shared_page_unmap(holder->shared_page, holder->profile.numbering.count);
    holder->shared_page = shared_page;
    holder->peer = peer;
    holder->hung_up = 0;
    holder->stopped = false;
    const int64_t held_since = atomic_load(&shared_page->usage.held_since);
    if (held_since > 0 && held_since < holder->usage.held_since)
        holder->usage.held_since = held_since;
    idleness_tell(holder);
    peer->holder = holder;
    peer->role = PEER_RESUMING;
    holder_take_profile(manager, holder, profile);
    return CLAIM_OK;
}

claim_status on_hello(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct ledger *ledger = &manager->ledger;
    struct profile profile;
    claim_status status = profile_get(message, ledger->machine, &profile);
    if (status == CLAIM_OK)
        status = admit(manager, peer, &profile);
    profile_finish(&profile);
    if (status != CLAIM_OK)
        return status;

    struct holder *holder = peer->holder;
    /* What it says next replaces what was known. Its tiles may be others, too. */
    struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link) {
        lease->unconfirmed = true;
        SET_FOREACH (core, lease->now.cores, ledger->words)
            if (holder_knows(holder, core))
                holder_reset_mailbox(holder, core);
    }
    atomic_store(&holder->shared_page->releases, 0);
    return CLAIM_OK;
}

static claim_status get_holding(struct manager *manager, const struct holder *holder,
                                struct wire_reader *message, struct holding *holding)
{
    const claim_status status = want_from_text(&manager->wants, wire_text(message), &holding->want);
    if (status != CLAIM_OK)
        return status;
    const struct profile *profile = &holder->profile;
    holding_get(message, holding, profile->numbering.count, profile->tile_count);
    numbering_import(&profile->numbering, holding->cores, manager->ledger.words);
    return CLAIM_OK;
}

/* Free cores may be saved up for a waiter. Once all clients have had time to find this manager,
 * nobody gets them by saying that it holds them. */
static bool would_pass_another_user(const struct manager *manager, const struct holder *holder)
{
    const struct request *request;
    TAILQ_FOREACH (request, &manager->ledger.queue, link)
        if (request->holder->user != holder->user)
            return manager->now - manager->started >= TAKEOVER_NS;
    return false;
}

/* It keeps the cores that the record gives it, and free ones in case the record was lost. */
static bool may_keep(const struct manager *manager, const struct holder *holder, unsigned core)
{
    const struct ledger *ledger = &manager->ledger;
    const struct lease_record *own = ledger_find_on_core(ledger, core, holder);
    if (own != NULL)
        return own->unconfirmed;
    if (ledger->cores[core].lease != NULL)
        return false;
    const bool is_offline = core >= ledger->machine->core_count - ledger->machine->offline_count;
    return (is_offline || !set_has(ledger->reserved, core)) &&
           holder->user->held < ledger->user_cap && !would_pass_another_user(manager, holder);
}

static void confirm(struct manager *manager, struct lease_record *lease, bool well_formed)
{
    struct ledger *ledger = &manager->ledger;
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = lease_record_cores(lease, word); bits; bits &= bits - 1) {
            const unsigned core = word_first(word, bits);
            if (well_formed && may_keep(manager, lease->holder, core)) {
                ledger_book(ledger, lease, core);
                if (!set_has(lease->now.cores, core)) {
                    if (ledger->cores[core].lease == lease)
                        ledger->cores[core].leaving_since = manager->now;
                } else if (holding_elasticity(&lease->now) != BACKGROUND) { /* no guest core */
                    set_add(lease->now.tiles, holder_tile(ledger, lease->holder, core));
                }
                continue;
            }
            set_remove(lease->now.cores, core);
            set_remove(lease->before.cores, core);
            lease->unresponsive =
                true; /* so that its next reinvade asks, and learns what it holds */
        }
    set_add(lease->now.tiles, lease->now.home_tile);
    for (unsigned word = 0; word < ledger->words; word++) {
        lease->now.kept[word] &= lease->now.tiles[word];
        lease->before.kept[word] &= lease->before.tiles[word];
    }
}

claim_status on_resume(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct holder *holder = peer->holder;
    const uint64_t id = wire_number(message);
    /* For a moment, each of its leases has two lease records. */
    if (id == 0 || holder->user->claims >= 2 * LIMIT_CLAIMS)
        return FAIL(CLAIM_INVALID, "a user may have at most %d claims, and none has id 0",
                    LIMIT_CLAIMS);
    struct lease_record *lease = ledger_add_lease(&manager->ledger, holder, id, manager->now);
    if (lease == NULL)
        return CLAIM_NO_MEMORY;
    lease->changing = wire_below(message, 2);
    claim_status status = get_holding(manager, holder, message, &lease->now);
    if (status == CLAIM_OK && lease->changing)
        status = get_holding(manager, holder, message, &lease->before);
    wire_set(message, lease->idle_tiles, holder->profile.numbering.words,
             holder->profile.tile_count);
    if (status == CLAIM_OK)
        status = wire_check(message);
    confirm(manager, lease, status == CLAIM_OK);
    if (status != CLAIM_OK)
        ledger_remove_lease(&manager->ledger, lease);
    else
        atomic_store(&holder->shared_page->unsettled[shared_page_slot(id)], false);
    return status;
}

claim_status on_ready(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct holder *holder = peer->holder;
    for (struct lease_record *lease = TAILQ_FIRST(&holder->leases), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        if (lease->unconfirmed)
            ledger_remove_lease(&manager->ledger, lease);
    }
    holder->present = true;
    peer->role = PEER_CLIENT;
    reply_begin(manager, WIRE_WELCOME);
    reply_send(manager, peer);
    return wire_check(message);
}

claim_status on_mask(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    wire_cpus(message, peer->holder->profile.cpus);
    peer->holder->profile.quota = larger(1, wire_below(message, (uint64_t)CLAIM_ALL + 1));
    apply_mask(manager, peer->holder);
    return wire_check(message);
}
