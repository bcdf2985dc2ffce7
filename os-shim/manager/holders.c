/* How processes come, are recognised and go. */
#include "os-shim/manager/manager_parts.h"

#include "base/error.h"
#include "os-shim/job_mask.h"
#include "os-shim/manager/enclosure.h"
#include "os-shim/manager/record.h"

#include <stdio.h>
#include <unistd.h>

#define LOOK_INTERVAL_NS (50 * MILLISECONDS)

/* A client that drops its connection on purpose has a new one long before this. */
#define HANG_UP_GRACE_NS (500 * MILLISECONDS)

static struct holder *find_holder(const struct manager *manager, pid_t pid, uid_t uid,
                                  uint64_t board_inode)
{
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        if (holder->id.pid == pid && holder->user->uid == uid && holder->board_inode == board_inode)
            break;
    return holder;
}

static struct holder *add_holder(struct manager *manager, struct process_id id, uid_t uid,
                                 uint64_t board_inode)
{
    struct holder *holder = ledger_add_holder(&manager->ledger, id, uid);
    if (holder == NULL)
        return NULL;
    manager->absent_count++;
    holder->board_inode = board_inode;
    struct process_facts facts;
    if (manager->host != NULL) {
        holder->watch = manager->host->watch(manager, holder);
        if (process_read(id.pid, &facts)) {
            holder->id.start_time = id.start_time != 0 ? id.start_time : facts.id.start_time;
            holder->stopped = facts.stopped;
            memcpy(holder->profile.name, facts.name, sizeof facts.name);
        }
    }
    return holder;
}

static void detach(struct manager *manager, struct holder *holder)
{
    if (holder->peer == NULL)
        return;
    manager_bar_quiet_commit(manager);
    ledger_cancel_requests(&manager->ledger, holder);
    holder->peer->holder = NULL;
    holder->peer->role = PEER_NEW;
    holder->peer = NULL;
    holder->present = false;
    manager->absent_count++;
    manager->dirty = true;
}

/* Descendants may outlive a `claims run`, and their manager exits with the last of them. */
static bool pass_to_enclosure(struct manager *manager, struct holder *holder)
{
    struct process_facts heir;
    if (holder->board_inode != boardless(TENURE_PROCESS) || holder->held == 0 ||
        !process_read(enclosure_manager(holder->user->uid, holder->id, manager->depth + 1), &heir))
        return false;
    detach(manager, holder);
    if (holder->watch != NULL)
        manager->host->unwatch(holder->watch);
    holder->id = heir.id;
    holder->watch = manager->host->watch(manager, holder);
    const struct booking *booking;
    TAILQ_FOREACH (booking, &holder->bookings, link)
        SET_FOREACH (core, booking->now.cores, manager->ledger.words)
            manager->ledger.on_change(&manager->ledger, core);
    return holder->watch != NULL;
}

void manager_forget(struct manager *manager, struct holder *holder)
{
    if (pass_to_enclosure(manager, holder))
        return;
    if (holder->held > 0)
        MANAGER_LOG(manager, "%s has gone, which frees %u of the cores", holder_label(holder).text,
                    holder->held);
    detach(manager, holder);
    if (holder->watch != NULL)
        manager->host->unwatch(holder->watch);
    ledger_remove_holder(&manager->ledger, holder);
    manager->absent_count--;
    manager->dirty = true;
}

/* For a holder without a connection. Where its memory map cannot be read, one that hung up and
 * stays away has exec'd. */
static bool has_gone(const struct manager *manager, const struct holder *holder)
{
    if (holder->held == 0 || process_has_ended(holder->id))
        return true;
    if (holder_outlives_exec(holder))
        return false;
    const enum board_presence presence = process_find_board(holder->id.pid, holder->board_inode);
    return presence == BOARD_GONE || (presence == BOARD_UNKNOWN && holder->hung_up != 0 &&
                                      manager->now - holder->hung_up >= HANG_UP_GRACE_NS);
}

static void part(struct manager *manager, struct peer *peer, bool hung_up)
{
    struct holder *holder = peer->holder;
    if (peer->role == PEER_FOLLOWER)
        LIST_REMOVE(peer, follower_link);
    peer->role = PEER_NEW;
    if (holder == NULL)
        return;
    detach(manager, holder);
    holder->hung_up = hung_up ? manager->now : 0;
    if (hung_up)
        restarts_note(&manager->restarts, &manager->ledger, holder);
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

static claim_status recover_core(struct manager *manager, unsigned core,
                                 const struct recorded_grant *grant)
{
    struct holder *holder = find_holder(manager, grant->id.pid, grant->uid, grant->board_inode);
    if (holder == NULL)
        holder = add_holder(manager, grant->id, grant->uid, grant->board_inode);
    if (holder == NULL)
        return CLAIM_NO_MEMORY;
    struct booking *booking = ledger_find_booking(holder, grant->lease_id);
    if (booking == NULL)
        booking = ledger_add_booking(&manager->ledger, holder, grant->lease_id, manager->now);
    if (booking == NULL)
        return CLAIM_NO_MEMORY;
    booking->recorded_memory = grant->memory;
    set_add(booking->now.cores, core);
    set_add(booking->now.tiles, manager->ledger.machine->cores[core].tile);
    ledger_book(&manager->ledger, booking, core);
    return CLAIM_OK;
}

claim_status manager_recover(struct manager *manager, struct record *record)
{
    for (unsigned core = 0; core < manager->ledger.machine->core_count; core++) {
        struct recorded_grant grant;
        const claim_status status =
            record_read(record, core, &grant) ? recover_core(manager, core, &grant) : CLAIM_OK;
        if (status != CLAIM_OK)
            return status;
    }
    manager->record = record;
    /* Each is watched by now, so one that passes this look cannot die unseen. */
    holders_sweep(manager);
    struct holder *holder;
    TAILQ_FOREACH (holder, &manager->ledger.holders, link)
        MANAGER_LOG(manager, "%s keeps %u of the cores from the last manager",
                    holder_label(holder).text, holder->held);
    return CLAIM_OK;
}

static void apply_mask(struct manager *manager, struct holder *holder)
{
    const struct machine *machine = manager->ledger.machine;
    set_clear(holder->allowed, manager->ledger.words);
    for (unsigned core = 0; core < machine->core_count; core++)
        if (hwloc_bitmap_intersects(machine->cores[core].cpus, holder->profile.cpus))
            set_add(holder->allowed, core);
    manager->ledger.version++;
}

void holder_take_profile(struct manager *manager, struct holder *holder, struct profile *profile)
{
    profile_finish(&holder->profile);
    holder->profile = *profile;
    *profile = (struct profile){0};
    apply_mask(manager, holder);
}

/* A rank may be bound to a few cores, so the extent of its job is its launcher's mask. */
static unsigned count_job_cores(const struct manager *manager, const struct holder *rank)
{
    const struct machine *machine = manager->ledger.machine;
    union cpu_mask launcher = {0};
    if (machine->simulated || rank->ancestor_count == 0 ||
        sched_getaffinity(rank->ancestors[0].pid, sizeof launcher, &launcher.set) != 0)
        return CLAIM_ALL;
    unsigned count = 0;
    for (unsigned core = 0; core < machine->core_count; core++) {
        const size_t cpu = (size_t)hwloc_bitmap_first(machine->cores[core].cpus);
        count += set_has(rank->allowed, core) || CPU_ISSET_S(cpu, sizeof launcher, &launcher.set);
    }
    return count;
}

void holder_trace_family(struct manager *manager, struct holder *holder)
{
    struct process_facts facts;
    holder->ancestor_count = 0;
    if (manager->host != NULL && process_read(holder->id.pid, &facts))
        while (holder->ancestor_count < MOST_ANCESTORS && facts.parent > 0 &&
               process_read(facts.parent, &facts))
            holder->ancestors[holder->ancestor_count++] = facts.id;
    ledger_link_family(&manager->ledger, holder);
    if (holder->profile.ranks > 1)
        holder->job_cores = count_job_cores(manager, holder);
}

/* A program that an activity started has the mask of the worker that ran it: cores of its elder. */
static bool has_workers_mask(const struct manager *manager, const struct holder *holder)
{
    const struct holder *elder = holder->elder;
    if (elder == NULL || elder->board == NULL || holder_outlives_exec(elder) ||
        holder->profile.ranks > 0)
        return false;
    SET_FOREACH (core, holder->allowed, manager->ledger.words) {
        const struct booking *booking = manager->ledger.cores[core].booking;
        if (booking == NULL || booking->holder != elder)
            return false;
    }
    return true;
}

bool holder_inherit_mask(struct manager *manager, struct holder *holder)
{
    hwloc_const_cpuset_t wider = has_workers_mask(manager, holder)
                                     ? holder->elder->profile.cpus
                                     : restarts_find_mask(&manager->restarts, holder);
    if (wider == NULL || hwloc_bitmap_copy(holder->profile.cpus, wider) != 0)
        return false;
    apply_mask(manager, holder);
    return true;
}

static claim_status admit(struct manager *manager, struct peer *peer, struct profile *profile)
{
    const struct machine *machine = manager->ledger.machine;
    if (!profile->same_machine && !profile->simulated && !machine->simulated)
        return FAIL(CLAIM_SYSTEM,
                    "CPUs have gone online or offline since the manager (pid %d) started; "
                    "restart it once the programs that it serves have ended",
                    getpid());
    if (!profile->same_machine)
        return FAIL(CLAIM_INVALID,
                    "the manager runs %s machine of %u cores, and this process sees another; "
                    "CLAIMS_TOPOLOGY must match the manager's --topology",
                    machine->simulated ? "a simulated" : "the real", machine->core_count);
    uint64_t inode;
    struct board *board;
    const claim_status status =
        board_map(peer->board_descriptor, machine->core_count, &inode, &board);
    if (status != CLAIM_OK)
        return status;
    if (tenure_outlives_exec(profile->tenure))
        inode = boardless(profile->tenure);
    struct holder *holder = find_holder(manager, peer->pid, peer->uid, inode);
    if (holder == NULL)
        holder = add_holder(manager, (struct process_id){.pid = peer->pid}, peer->uid, inode);
    if (holder == NULL) {
        board_unmap(board, machine->core_count);
        return CLAIM_NO_MEMORY;
    }
    detach(manager, holder);
    manager->absent_count--;
    board_unmap(holder->board, machine->core_count);
    holder->board = board;
    holder->peer = peer;
    holder->hung_up = 0;
    holder->stopped = false;
    peer->holder = holder;
    peer->role = PEER_RESUMING;
    holder_take_profile(manager, holder, profile);
    holder_trace_family(manager, holder);
    if (holder->elder != NULL && holder->elder->board_inode == boardless(TENURE_PROVISIONAL) &&
        holder->elder->user == holder->user)
        manager_forget(manager, holder->elder);
    return CLAIM_OK;
}

claim_status on_hello(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct ledger *ledger = &manager->ledger;
    const bool first_greeting = wire_below(message, 2);
    struct profile profile;
    claim_status status = profile_get(message, ledger->machine, &profile);
    if (status == CLAIM_OK)
        status = admit(manager, peer, &profile);
    profile_finish(&profile);
    if (status != CLAIM_OK)
        return status;

    struct holder *holder = peer->holder;
    peer->inherits_mask = first_greeting && holder_inherit_mask(manager, holder);
    /* What it says next replaces what was known. Its tiles may be others, too. */
    struct booking *booking;
    TAILQ_FOREACH (booking, &holder->bookings, link) {
        booking->unconfirmed = true;
        SET_FOREACH (core, booking->now.cores, ledger->words)
            board_wipe(&holder->board->posts[core]);
    }
    return CLAIM_OK;
}

static claim_status get_holding(struct manager *manager, const struct holder *holder,
                                struct wire_reader *message, struct holding *holding)
{
    const claim_status status = want_from_text(&manager->wants, wire_text(message), &holding->want);
    if (status == CLAIM_OK)
        holding_get(message, holding, manager->ledger.machine->core_count,
                    holder->profile.tile_count);
    return status;
}

/* Its word is good for the cores that the record gives it, and for free ones if that was lost. */
static bool may_keep(const struct ledger *ledger, const struct holder *holder, unsigned core)
{
    const struct booking *booking = ledger->cores[core].booking;
    if (booking != NULL)
        return booking->holder == holder && booking->unconfirmed;
    return !set_has(ledger->reserved, core) && holder->user->held < ledger->user_cap;
}

static void confirm(struct manager *manager, struct booking *booking, bool well_formed)
{
    struct ledger *ledger = &manager->ledger;
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = booking_cores(booking, word); bits; bits &= bits - 1) {
            const unsigned core = word_first(word, bits);
            if (well_formed && may_keep(ledger, booking->holder, core)) {
                ledger_book(ledger, booking, core);
                if (set_has(booking->now.cores, core))
                    set_add(booking->now.tiles, holder_tile(ledger, booking->holder, core));
                else
                    ledger->cores[core].leaving_since = manager->now;
                continue;
            }
            set_remove(booking->now.cores, core);
            set_remove(booking->before.cores, core);
            booking->dozing = true; /* so that it is asked to come and learn what it holds */
        }
    set_add(booking->now.tiles, booking->now.home_tile);
    for (unsigned word = 0; word < ledger->words; word++) {
        booking->now.kept[word] &= booking->now.tiles[word];
        booking->before.kept[word] &= booking->before.tiles[word];
    }
}

claim_status on_resume(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct holder *holder = peer->holder;
    const uint64_t id = wire_number(message);
    /* For a moment, each of its leases has two bookings. */
    if (id == 0 || holder->user->claims >= 2 * LIMIT_CLAIMS)
        return FAIL(CLAIM_INVALID, "a user may have at most %d claims, and none has id 0",
                    LIMIT_CLAIMS);
    struct booking *booking = ledger_add_booking(&manager->ledger, holder, id, manager->now);
    if (booking == NULL)
        return CLAIM_NO_MEMORY;
    booking->changing = wire_below(message, 2);
    claim_status status = get_holding(manager, holder, message, &booking->now);
    if (status == CLAIM_OK && booking->changing)
        status = get_holding(manager, holder, message, &booking->before);
    wire_set(message, booking->idle_tiles, manager->ledger.words, holder->profile.tile_count);
    if (status == CLAIM_OK)
        status = wire_check(message);
    confirm(manager, booking, status == CLAIM_OK);
    if (status != CLAIM_OK)
        ledger_remove_booking(&manager->ledger, booking);
    else
        atomic_store(&holder->board->unsettled[board_slot(id)], false);
    return status;
}

claim_status on_ready(struct manager *manager, struct peer *peer, struct wire_reader *message)
{
    struct holder *holder = peer->holder;
    for (struct booking *booking = TAILQ_FIRST(&holder->bookings), *next; booking; booking = next) {
        next = TAILQ_NEXT(booking, link);
        if (booking->unconfirmed)
            ledger_remove_booking(&manager->ledger, booking);
    }
    holder->present = true;
    peer->role = PEER_CLIENT;
    wire_put_cpus(reply_begin(manager, WIRE_WELCOME),
                  peer->inherits_mask ? holder->profile.cpus : NULL);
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
