/* Whatever its clients say, the manager keeps its books straight, grants only what it has entered,
 * takes no core from a process that has not let go of it, and ends with nothing once all have died.
 *
 * Processes are imagined: a and b are one user's, and c and d are another's. */
#include "wire.h"

#include "base/error.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/manager.h"

#include <stdarg.h>

/* No real process has so high a pid. */
enum { PARTIES = 4, FIRST_PID = 1 << 23, CORES = 8 };

static struct party {
    struct peer peer;
    struct wire_buffer inbox;
    int descriptor;
    struct shared_page *shared_page;
    bool stopped, dead;
} parties[PARTIES];

static struct manager manager;

static struct party *party_of(pid_t pid)
{
    return pid >= FIRST_PID && pid < FIRST_PID + PARTIES ? &parties[pid - FIRST_PID] : NULL;
}

bool read_party(pid_t pid, struct process_facts *out) INSTEAD_OF(process_read);
bool read_party(pid_t pid, struct process_facts *out)
{
    const struct party *party = party_of(pid);
    if (party == NULL || party->dead)
        return false;
    *out = (struct process_facts){.id = {pid, 1}, .stopped = party->stopped, .name = "party"};
    return true;
}

bool has_ended(struct process_id id) INSTEAD_OF(process_has_ended);
bool has_ended(struct process_id id)
{
    return party_of(id.pid)->dead;
}

enum mapping_presence find_shared_page(pid_t pid, const char *name, uint64_t inode)
    INSTEAD_OF(process_find_mapping);
enum mapping_presence find_shared_page(pid_t pid, const char *name, uint64_t inode)
{
    (void)pid, (void)name, (void)inode;
    return MAPPING_PRESENT;
}

pid_t find_heir(uid_t user, struct process_id owner, unsigned depth)
    INSTEAD_OF(nested_pool_manager);
pid_t find_heir(uid_t user, struct process_id owner, unsigned depth)
{
    (void)user, (void)owner, (void)depth;
    return 0;
}

static void *watch(struct manager *watcher, struct holder *holder)
{
    (void)watcher;
    return holder;
}

static void unwatch(void *holder)
{
    (void)holder;
}

static void check_log(const char *format, ...)
{
    char line[2 * ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    REQUIRE(is_sentence(line));
}

static void check_grant(const struct peer *peer, struct wire_reader *message)
{
    wire_number(message);
    do {
        wire_below(message, CONSTRAINT_MAX_ALTERNATIVES);
        const unsigned home = wire_below(message, peer->holder->profile.tile_count);
        core_word sets[HOLDING_SETS];
        for (unsigned i = 0; i < HOLDING_SETS; i++)
            wire_set(message, &sets[i], 1, CORES);
        REQUIRE(set_has(&sets[1], home));
        SET_FOREACH (core, sets, 1) {
            REQUIRE(ledger_find_on_core(&manager.ledger, core, peer->holder) != NULL);
            REQUIRE(set_has(&sets[1], holder_tile(&manager.ledger, peer->holder, core)));
        }
    } while (!message->failed && message->at < message->end);
    REQUIRE(wire_check(message) == CLAIM_OK);
}

static void check_replies(struct peer *peer, const struct wire_buffer *messages)
{
    struct wire_buffer view = *messages;
    struct wire_reader message;
    while (wire_take(&view, UINT32_MAX, &message) == WIRE_COMPLETE) {
        if (message.type == WIRE_GRANTED) {
            check_grant(peer, &message);
        } else if (message.type == WIRE_REFUSED || message.type == WIRE_WAITING) {
            wire_number(&message);
            if (message.type == WIRE_REFUSED)
                wire_number(&message);
            REQUIRE(is_sentence(wire_text(&message)) && !message.failed);
        }
    }
    REQUIRE(wire_size(&view) == 0);
}

static void connect_anew(struct party *party)
{
    const int index = (int)(party - parties);
    party->peer = (struct peer){.pid = FIRST_PID + index,
                                .uid = 1000 + index / 2,
                                .shared_page_descriptor = party->descriptor,
                                .send = check_replies};
    wire_release(&party->inbox);
}

static void send_line(struct party *party, const char *line)
{
    line_encode(line, &party->inbox);
    struct wire_reader message;
    enum wire_arrival arrival;
    claim_status status = CLAIM_OK;
    while (status == CLAIM_OK &&
           (arrival = wire_take(&party->inbox, LIMIT_MESSAGE_BYTES, &message)) != WIRE_INCOMPLETE)
        status = arrival == WIRE_COMPLETE ? manager_receive(&manager, &party->peer, &message)
                                          : FAIL(CLAIM_INVALID, "the frame is wrong");
    if (status != CLAIM_OK) {
        manager_dismiss(&manager, &party->peer, status);
        connect_anew(party);
    }
}

static void wipe_shared_page(const struct party *party)
{
    memset(party->shared_page, 0, sizeof *party->shared_page + CORES * sizeof(struct core_mailbox));
}

/* Its pid and shared page then serve a new process. */
static void die(struct party *party)
{
    party->dead = true;
    for (struct holder *holder = TAILQ_FIRST(&manager.ledger.holders), *next; holder;
         holder = next) {
        next = TAILQ_NEXT(holder, link);
        if (holder->id.pid == party->peer.pid)
            manager_forget(&manager, holder);
    }
    manager_hang_up(&manager, &party->peer);
    party->dead = party->stopped = false;
    wipe_shared_page(party);
    connect_anew(party);
}

static void act(struct party *party, const char *line)
{
    if (line_take(&line, "join")) {
        const bool is_new = party->peer.role == PEER_NEW && wire_size(&party->inbox) == 0;
        send_line(party, "hello P 255 8");
        send_line(party, "ready");
        REQUIRE(!is_new || party->peer.role == PEER_CLIENT);
    } else if (line_take(&line, "hangup")) {
        manager_hang_up(&manager, &party->peer);
        connect_anew(party);
    } else if (line_take(&line, "die")) {
        die(party);
    } else if (line_take(&line, "stop")) {
        party->stopped = !party->stopped;
    } else if (line_take(&line, "sleep")) {
        manager.now += (int64_t)(line_number(&line) % 100000) * MILLISECONDS;
    } else if (line_take(&line, "accept")) {
        struct core_mailbox *mailbox = &party->shared_page->mailboxes[line_number(&line) % CORES];
        const uint64_t id = mailbox_offered_to(mailbox);
        handover_take(&mailbox->word, id, id);
    } else if (line_take(&line, "mark")) {
        struct core_mailbox *mailbox = &party->shared_page->mailboxes[line_number(&line) % CORES];
        atomic_store(&mailbox->word.bits, line_number(&line));
        party->shared_page->releases |= RELEASES_MARKED;
    } else {
        send_line(party, line);
    }
}

/* The party that must still have the core after another has acted, or NULL. */
static const struct party *keeper_of(unsigned core)
{
    const struct ledger_core *entry = &manager.ledger.cores[core];
    if (entry->lease == NULL || entry->offered)
        return NULL;
    const struct holder *holder = entry->lease->holder;
    const struct party *party = party_of(holder->id.pid);
    if (!holder->present)
        return party;
    const struct handover seen = handover_read(&holder_mailbox(holder, core)->word);
    const bool has_let_go =
        manager.arrangements.next[core] != NULL
            ? seen.state != HANDOVER_ARRANGED || seen.party != (uint64_t)manager.arrangements.ticket
            : handover_is_released(seen);
    return has_let_go ? NULL : party;
}

static bool command_is_paused_alone(void)
{
    return !manager.commands.dirty && !manager.dirty && manager.commands.count == 1 &&
           manager.ledger.claim_count == 0 && TAILQ_FIRST(&manager.commands.list)->paused;
}

/* It may have lent the core. */
static bool still_has(const struct party *party, unsigned core)
{
    for (unsigned depth = 0; depth < ledger_depth(&manager.ledger, core); depth++)
        if (party_of(ledger_lease_at(&manager.ledger, core, depth)->holder->id.pid) == party)
            return true;
    return false;
}

/* A line that ends in a comma arrives together with the next, with no decision between them. */
static void step(struct party *party, const char *line)
{
    const struct party *keepers[CORES];
    for (unsigned core = 0; core < CORES; core++)
        keepers[core] = keeper_of(core);
    manager.now += MILLISECONDS;
    act(party, line);
    if (*line == '\0' || line[strlen(line) - 1] != ',')
        manager_decide(&manager);
    REQUIRE(ledger_check(&manager.ledger) == CLAIM_OK);
    REQUIRE(!command_is_paused_alone());
    for (unsigned core = 0; core < CORES; core++) {
        const struct lease_record *lease = manager.ledger.cores[core].lease;
        REQUIRE(lease == NULL || !set_has(manager.ledger.reserved, core));
        if (keepers[core] != NULL && keepers[core] != party)
            REQUIRE(still_has(keepers[core], core));
    }
}

void play_to_manager(char *script)
{
    static const struct manager_host host = {.watch = watch, .unwatch = unwatch, .log = check_log};
    REQUIRE(manager_init(&manager, wire_machine(), &host, 1000 * SECONDS) == CLAIM_OK);
    const char *settings = script;
    if (line_take(&settings, "pool")) {
        manager.ledger.reserved[0] = line_number(&settings) % (1 << (CORES - 1));
        manager.ledger.user_cap = 1 + line_number(&settings) % CORES;
    }
    for (struct party *party = parties; party < parties + PARTIES; party++) {
        if (party->shared_page == NULL)
            REQUIRE(shared_page_create(CORES, &party->descriptor, &party->shared_page) == CLAIM_OK);
        connect_anew(party);
    }
    for (const char *line; (line = strsep(&script, "\n")) != NULL;)
        if (line[0] >= 'a' && line[0] < 'a' + PARTIES)
            step(&parties[line[0] - 'a'], line + 1);
    for (struct party *party = parties; party < parties + PARTIES; party++)
        step(party, "die");
    const struct ledger *ledger = &manager.ledger;
    REQUIRE(ledger->holder_count == 0 && ledger->claim_count == 0 && TAILQ_EMPTY(&ledger->queue));
    REQUIRE(manager.idle_count == 0 && manager.absent_count == 0 && manager.commands.count == 0 &&
            ledger->load_count == 0);
    manager_finish(&manager);
}
