#include "tests/manager/stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_ACTORS = 256, FIRST_PID = 5000000 /* above any real one */ };

struct manager stage;
static struct machine *machine;
static struct actor actors[MOST_ACTORS];
static unsigned actor_count;
static struct wire_buffer outbox;

void stage_open(unsigned tiles, unsigned cores_each)
{
    char topology[96];
    (void)snprintf(topology, sizeof topology, "package:%u [numa(memory=1073741824)] core:%u pu:1",
                   tiles, cores_each);
    cr_assert_eq(machine_load(topology, NULL, &machine), CLAIM_OK);
    cr_assert_eq(manager_init(&stage, machine, NULL, 1000 * SECONDS), CLAIM_OK);
}

void stage_close(void)
{
    manager_finish(&stage);
    wire_release(&outbox);
    machine_free(machine);
}

static void decide(void)
{
    manager_decide(&stage);
    cr_assert_eq(ledger_check(&stage.ledger), CLAIM_OK, "%s", claim_error());
}

static void count_cpu(struct actor *actor)
{
    actor->cpu_ns += (stage.now - actor->counted_until) / 100 * actor->percent;
    actor->counted_until = stage.now;
}

void use_cpu(struct actor *actor, unsigned percent)
{
    count_cpu(actor);
    actor->percent = percent;
    actor->shared_page->usage.reports = true;
}

static void send_reports(void)
{
    for (struct actor *actor = actors; actor < actors + actor_count; actor++) {
        if (actor->is_silent || !actor->shared_page->usage.reports ||
            actor->answered_futex_word == actor->shared_page->usage.futex_word)
            continue;
        actor->answered_futex_word = actor->shared_page->usage.futex_word;
        count_cpu(actor);
        struct wire_reader report = {WIRE_USAGE, (char *)&actor->cpu_ns,
                                     (char *)(&actor->cpu_ns + 1), false};
        cr_assert_eq(manager_receive(&stage, &actor->peer, &report), CLAIM_OK);
        decide();
    }
}

/* As a host does, it calls the manager only at the times that the manager has named. */
void let_pass(int64_t ns)
{
    const int64_t end = stage.now + ns;
    for (send_reports(); stage.deadline <= end; send_reports()) {
        cr_assert_gt(stage.deadline, stage.now, "the manager would spin");
        stage.now = stage.deadline;
        decide();
    }
    stage.now = end;
}

static void hear(struct peer *peer, const struct wire_buffer *messages)
{
    struct actor *actor = (struct actor *)peer;
    struct wire_buffer view = *messages;
    struct wire_reader message;
    cr_assert_eq(wire_take(&view, UINT32_MAX, &message), WIRE_COMPLETE);
    if (message.type == WIRE_WELCOME)
        return;
    wire_number(&message);
    if (message.type != WIRE_WAITING)
        wire_number(&message);
    if (message.type == WIRE_GRANTED) {
        actor->answer = GRANTED;
        wire_number(&message);
        actor->cores = wire_number(&message);
        actor->tiles = wire_number(&message);
        return;
    }
    (void)snprintf(actor->text, sizeof actor->text, "%s", wire_text(&message));
    if (message.type == WIRE_WAITING) {
        actor->times_told++;
        return;
    }
    actor->answer = REFUSED;
    actor->available = wire_below(&message, UINT_MAX);
}

static void deliver(struct actor *actor)
{
    struct wire_reader message;
    wire_end(&outbox);
    stage.now++;
    cr_assert_eq(wire_take(&outbox, UINT32_MAX, &message), WIRE_COMPLETE);
    cr_assert_eq(manager_receive(&stage, &actor->peer, &message), CLAIM_OK, "%s", claim_error());
    decide();
}

static struct actor *enter(uid_t user, const char *mask, core_word resumed)
{
    cr_assert_lt(actor_count, MOST_ACTORS);
    struct actor *actor = &actors[actor_count];
    actor->peer = (struct peer){.pid = FIRST_PID + (pid_t)actor_count++, .uid = user, .send = hear};
    cr_assert_eq(shared_page_create(machine->core_count, &actor->peer.shared_page_descriptor,
                                    &actor->shared_page),
                 CLAIM_OK);
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(cpus, mask);
    wire_begin(&outbox, WIRE_HELLO);
    profile_put(&outbox, machine, cpus, CLAIM_ALL);
    hwloc_bitmap_free(cpus);
    deliver(actor);
    if (resumed != 0) {
        wire_begin(&outbox, WIRE_RESUME);
        wire_put_number(&outbox, ++actor->id);
        wire_put_number(&outbox, false);
        wire_put_text(&outbox, "cores(1,all)");
        core_word tile = 1;
        holding_put(&outbox, &(struct holding){.cores = &resumed, .tiles = &tile, .kept = &tile},
                    1);
        wire_put_number(&outbox, 0);
        deliver(actor);
    }
    wire_begin(&outbox, WIRE_READY);
    deliver(actor);
    return actor;
}

static char refusal[ERROR_CAPACITY];

static void hear_refusal(struct peer *peer, const struct wire_buffer *messages)
{
    (void)peer;
    struct wire_buffer view = *messages;
    struct wire_reader message;
    cr_assert_eq(wire_take(&view, UINT32_MAX, &message), WIRE_COMPLETE);
    wire_number(&message);
    (void)snprintf(refusal, sizeof refusal, "%s", wire_text(&message));
}

const char *revoke_as(uid_t user, pid_t pid)
{
    struct actor observer = {.peer = {.uid = user, .send = hear_refusal, .role = PEER_OBSERVER}};
    wire_begin(&outbox, WIRE_REVOKE);
    wire_put_number(&outbox, (uint64_t)pid);
    deliver(&observer);
    return refusal;
}

struct actor *actor_of(uid_t user)
{
    return enter(user, "0-63", 0);
}

struct actor *actor_saying_it_holds(uid_t user, core_word cores)
{
    return enter(user, "0-63", cores);
}

struct actor *actor_in_mask(const char *cpus)
{
    return enter(0, cpus, 0);
}

struct actor *rank_among(unsigned ranks)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%u", ranks);
    setenv("OMPI_COMM_WORLD_LOCAL_SIZE", text, 1);
    struct actor *actor = actor_of(0);
    unsetenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    return actor;
}

static void begin_request(struct actor *actor, enum wire_type type)
{
    actor->answer = UNANSWERED;
    wire_begin(&outbox, type);
    wire_put_number(&outbox, 1);
    wire_put_number(&outbox, 0);
}

enum answer invade(struct actor *actor, const char *want)
{
    begin_request(actor, WIRE_OPEN);
    wire_put_number(&outbox, 1);
    wire_put_number(&outbox, ++actor->id);
    wire_put_text(&outbox, want);
    deliver(actor);
    return actor->answer;
}

static enum answer ask(struct actor *actor, const char *want, bool sticky)
{
    begin_request(actor, WIRE_REQUEST);
    wire_put_number(&outbox, actor->id);
    wire_put_text(&outbox, want);
    wire_put_number(&outbox, word_first(0, actor->tiles));
    wire_put_number(&outbox, NO_CORE);
    wire_put_number(&outbox, sticky);
    wire_put_number(&outbox, sticky ? actor->tiles : 0);
    deliver(actor);
    return actor->answer;
}

enum answer request(struct actor *actor, const char *want)
{
    return ask(actor, want, true);
}

enum answer request_anywhere(struct actor *actor, const char *want)
{
    return ask(actor, want, false);
}

enum answer reinvade(struct actor *actor, const char *want)
{
    if (request(actor, want) == GRANTED)
        tell(actor, WIRE_COMMIT);
    return actor->answer;
}

static void begin_about(const struct actor *actor, enum wire_type type)
{
    wire_begin(&outbox, type);
    wire_put_number(&outbox, actor->id);
}

void tell(struct actor *actor, enum wire_type type)
{
    begin_about(actor, type);
    deliver(actor);
}

void mark_released(struct actor *actor, unsigned core, bool idle)
{
    set_remove(&actor->cores, core);
    actor->shared_page->mailboxes[core].notices = 0;
    handover_release(&actor->shared_page->mailboxes[core].word, actor->id, idle);
    actor->shared_page->releases |= RELEASES_MARKED;
}

void tell_released(struct actor *actor)
{
    wire_begin(&outbox, WIRE_RELEASED);
    deliver(actor);
}

void give_back(struct actor *actor, unsigned core, bool idle)
{
    mark_released(actor, core, idle);
    tell_released(actor);
}

void want_more(struct actor *actor, unsigned tile)
{
    begin_about(actor, WIRE_WANT_MORE);
    wire_put_number(&outbox, tile);
    deliver(actor);
}

void obey(struct actor *actor)
{
    for (unsigned core = 0; core < machine->core_count; core++) {
        struct core_mailbox *mailbox = &actor->shared_page->mailboxes[core];
        if (handover_take(&mailbox->word, actor->id, actor->id))
            set_add(&actor->cores, core);
        if (mailbox->notices & NOTICE_RECALLED)
            give_back(actor, core, false);
    }
}

unsigned held(const struct actor *actor)
{
    return actor->peer.holder->held;
}

bool is_unsettled(const struct actor *actor)
{
    return actor->shared_page->unsettled[shared_page_slot(actor->id)];
}

core_word noticed(const struct actor *actor, enum notice notice)
{
    core_word cores = 0;
    for (unsigned core = 0; core < machine->core_count; core++)
        if (actor->shared_page->mailboxes[core].notices & notice)
            set_add(&cores, core);
    return cores;
}

core_word in_state(const struct actor *actor, enum handover_state state)
{
    core_word cores = 0;
    for (unsigned core = 0; core < machine->core_count; core++)
        if (handover_read(&actor->shared_page->mailboxes[core].word).state == state)
            set_add(&cores, core);
    return cores;
}
