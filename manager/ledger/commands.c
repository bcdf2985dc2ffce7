#include "manager/ledger/commands.h"

#include "base/error.h"
#include "base/hash.h"
#include "manager/protocol/command_wire.h"

#include <stdio.h>
#include <stdlib.h>

claim_status commands_init(struct commands *commands, struct ledger *ledger)
{
    const unsigned cpu_bound = machine_cpu_bound(ledger->machine);
    *commands = (struct commands){
        .ledger = ledger,
        .cpu_words = set_words(cpu_bound),
        .turns = turns_create(cpu_bound),
        .deadline = NEVER,
        .held = hwloc_bitmap_alloc(),
        .closed = hwloc_bitmap_alloc(),
        .cpus = hwloc_bitmap_alloc(),
        .held_cores = buffers_add(&ledger->buffers, ledger->words, 2 * sizeof(core_word)),
        .scratch = buffers_add(&ledger->buffers, ledger->words, 2 * sizeof(core_word)),
    };
    TAILQ_INIT(&commands->list);
    if (!commands->turns || !commands->held || !commands->closed || !commands->cpus ||
        ledger->buffers.failed)
        return FAIL_NO_MEMORY("the manager");
    return CLAIM_OK;
}

static void destroy(struct shared_command *command)
{
    want_drop(command->bound);
    hwloc_bitmap_free(command->mask);
    free(command);
}

void commands_remove(struct commands *commands, struct shared_command *command)
{
    TAILQ_REMOVE(&commands->list, command, link);
    commands->count--;
    commands->ledger->load_count = 0; /* some point into it; the next review lists them anew */
    commands->dirty = true;
    if (commands->awaited == command)
        commands->awaited_until = 0;
    destroy(command);
}

void commands_finish(struct commands *commands)
{
    for (struct shared_command *command = TAILQ_FIRST(&commands->list), *next; command;
         command = next) {
        next = TAILQ_NEXT(command, link);
        destroy(command);
    }
    policy_free(commands->policy);
    turns_free(commands->turns);
    hwloc_bitmap_free(commands->held);
    hwloc_bitmap_free(commands->closed);
    hwloc_bitmap_free(commands->cpus);
    wire_release(&commands->outbox);
}

static void add_cpus(const struct ledger *ledger, const core_word *cores, hwloc_cpuset_t cpus)
{
    SET_FOREACH (core, cores, ledger->words)
        hwloc_bitmap_or(cpus, cpus, ledger->machine->cores[core].cpus);
}

static void add_cores(const struct ledger *ledger, hwloc_const_cpuset_t cpus, core_word *cores)
{
    const struct machine *machine = ledger->machine;
    for (unsigned core = 0; core < machine->core_count - machine->offline_count; core++)
        if (hwloc_bitmap_intersects(machine->cores[core].cpus, cpus))
            set_add(cores, core);
}

static void find_held(struct commands *commands)
{
    const struct ledger *ledger = commands->ledger;
    core_word *held = commands->scratch, *closed = held + ledger->words;
    set_clear(held, 2 * ledger->words);
    for (unsigned core = 0; core < ledger->machine->core_count; core++) {
        const struct lease_record *lease = ledger->cores[core].lease;
        if (lease == NULL || holding_elasticity(&lease->now) != PLAIN ||
            lease->holder->profile.starts_command)
            continue;
        set_add(held, core);
        if (lease_record_is_exclusive(lease))
            set_add(closed, core);
    }
    if (memcmp(held, commands->held_cores, sizeof *held * 2 * ledger->words) == 0)
        return;
    set_copy(commands->held_cores, held, 2 * ledger->words);
    commands->holdings++;
    hwloc_bitmap_zero(commands->held);
    hwloc_bitmap_zero(commands->closed);
    add_cpus(ledger, held, commands->held);
    add_cpus(ledger, closed, commands->closed);
}

/* Narrows the mask to what the bound would be granted if only plain claims were there. Cores that
 * other bounds have been given are taken last. */
static claim_status apply_bound(struct commands *commands, struct shared_command *command)
{
    const struct ledger *ledger = commands->ledger;
    core_word *allowed = commands->scratch, *crowded = allowed + ledger->words;
    set_clear(allowed, 2 * ledger->words);
    add_cores(ledger, command->mask, allowed);
    const struct shared_command *other;
    TAILQ_FOREACH (other, &commands->list, link)
        if (other->bound != NULL)
            add_cores(ledger, other->mask, crowded);

    struct demand demands[CONSTRAINT_MAX_ALTERNATIVES];
    for (unsigned i = 0; i < command->bound->count; i++) {
        demands[i] = command->bound->demands[i];
        demands[i].elasticity = PLAIN;
    }
    const struct policy_input input = {
        .claims = &(struct policy_claim){.role = POLICY_ASKING,
                                         .demands = demands,
                                         .demand_count = command->bound->count,
                                         .favorite_core = UINT_MAX,
                                         .usable_cores = CLAIM_ALL},
        .processes = &(struct policy_process){.quota = CLAIM_ALL, .allowed = allowed},
        .user_caps = &ledger->user_cap,
        .claim_count = 1,
        .process_count = 1,
        .user_count = 1,
        .busy = crowded,
    };
    const struct policy_outcome *outcome;
    claim_status status =
        commands->policy != NULL ? CLAIM_OK : policy_create(ledger->machine, &commands->policy);
    if (status != CLAIM_OK ||
        (status = policy_decide(commands->policy, &input, &outcome)) != CLAIM_OK)
        return status;
    set_assign(allowed, ledger->words, outcome->cores, outcome->core_count);
    hwloc_bitmap_zero(commands->cpus);
    add_cpus(ledger, allowed, commands->cpus);
    hwloc_bitmap_and(command->mask, command->mask, commands->cpus);
    return CLAIM_OK;
}

static claim_status read_greeting(struct commands *commands, struct shared_command *command,
                                  struct wire_reader *message, struct want_cache *wants)
{
    const struct ledger *ledger = commands->ledger;
    (void)snprintf(command->name, sizeof command->name, "%s", wire_text(message));
    const bool same_machine = wire_number(message) == machine_fingerprint(ledger->machine);
    const uint64_t age = wire_number(message);
    command->since -= age < (uint64_t)command->since ? (int64_t)age : 0;
    const char *bound = wire_text(message);
    hwloc_cpuset_t own = commands->cpus;
    wire_cpus(message, own);
    wire_cpus(message, command->mask);
    claim_status status = wire_check(message);
    if (status == CLAIM_OK && !same_machine)
        status = profile_refuse_machine(ledger->machine);
    if (status == CLAIM_OK && bound[0] != '\0')
        status = want_from_text(wants, bound, &command->bound);
    if (status != CLAIM_OK)
        return status;

    const bool has_cpus = !hwloc_bitmap_iszero(command->mask);
    find_held(commands);
    hwloc_bitmap_andnot(own, own, commands->held);
    SET_FOREACH (core, ledger->reserved, ledger->words)
        hwloc_bitmap_andnot(own, own, ledger->machine->cores[core].cpus);
    hwloc_bitmap_or(command->mask, command->mask, own);
    return command->bound != NULL && !has_cpus ? apply_bound(commands, command) : CLAIM_OK;
}

static struct wire_buffer *begin_message(struct commands *commands, enum wire_type type)
{
    wire_reset(&commands->outbox);
    wire_begin(&commands->outbox, type);
    return &commands->outbox;
}

static void send_message(struct commands *commands, const struct shared_command *command)
{
    wire_end(&commands->outbox);
    command->send(command->peer, &commands->outbox);
}

claim_status commands_add(struct commands *commands, struct shared_command identity,
                          struct wire_reader *message, struct want_cache *wants, int64_t now,
                          struct shared_command **out)
{
    *out = NULL;
    const size_t group_words = commands->cpu_words + commands->ledger->words;
    struct shared_command *command =
        calloc(1, sizeof *command + 2 * group_words * sizeof(core_word));
    if (command == NULL)
        return FAIL_NO_MEMORY("a command");
    *command = identity;
    command->since = now;
    command->used = USE_UNKNOWN;
    command->team.cpus = command->sets;
    command->team.cores = command->team.cpus + commands->cpu_words;
    command->others.cpus = command->sets + group_words;
    command->others.cores = command->others.cpus + commands->cpu_words;
    command->mask = hwloc_bitmap_alloc();
    command->turn.account = turns_account(commands->turns, command->uid);
    const claim_status status = command->mask != NULL && command->turn.account != NULL
                                    ? read_greeting(commands, command, message, wants)
                                    : FAIL_NO_MEMORY("a command");
    if (status == CLAIM_OK) {
        wire_put_cpus(begin_message(commands, WIRE_WELCOME), command->mask);
        send_message(commands, command);
    }
    if (status != CLAIM_OK || hwloc_bitmap_iszero(command->mask)) {
        destroy(command);
        return status;
    }
    TAILQ_INSERT_TAIL(&commands->list, command, link);
    commands->count++;
    commands->dirty = true;
    *out = command;
    return CLAIM_OK;
}

static void read_group(struct commands *commands, const struct shared_command *command,
                       struct wire_reader *message, struct thread_group *group)
{
    const struct ledger *ledger = commands->ledger;
    group->threads = smaller(wire_below(message, UINT_MAX), MACHINE_MAX_CPUS);
    hwloc_cpuset_t cpus = commands->cpus;
    wire_cpus(message, cpus);
    hwloc_bitmap_and(cpus, hwloc_bitmap_iszero(cpus) ? command->mask : cpus, ledger->machine->cpus);
    set_clear(group->cpus, commands->cpu_words + ledger->words);
    for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu))
        if ((unsigned)cpu < commands->cpu_words * WORD_BITS)
            set_add(group->cpus, (unsigned)cpu);
    add_cores(ledger, cpus, group->cores);
}

/* Of all that a review reads. */
static uint64_t digest_of_report(const struct commands *commands,
                                 const struct shared_command *command)
{
    const uint64_t facts[] = {command->team.threads, command->others.threads, command->job,
                              command->no_pause, command->hosts_claims};
    const size_t words = (size_t)2 * (commands->cpu_words + commands->ledger->words);
    uint64_t digest = hash_bytes(HASH_SEED, command->sets, words * sizeof(core_word));
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        digest = hash_mix(digest, facts[i]);
    return digest;
}

claim_status commands_take_report(struct commands *commands, struct shared_command *command,
                                  struct wire_reader *message, int64_t now)
{
    const uint64_t before = digest_of_report(commands, command);
    command->used = wire_below(message, (uint64_t)USE_UNKNOWN + 1);
    read_group(commands, command, message, &command->team);
    read_group(commands, command, message, &command->others);
    command->job = wire_number(message);
    command->no_pause = wire_below(message, 2);
    command->hosts_claims = wire_below(message, 2);
    command->heard = now;
    /* A review walks all commands, so a mere repeat must not cause one. */
    commands->dirty |=
        commands->awaited == command || digest_of_report(commands, command) != before;
    if (commands->awaited == command)
        commands->awaited_until = 0;
    return wire_check(message);
}

/* Sampling goes on for a while after its reason, which tends to come back. */
void commands_watch(struct commands *commands, int64_t now)
{
    commands->dirty |= now >= commands->watched_until;
    commands->watched_until = now + 2 * REVIEW_NS;
}

static void review_by(struct commands *commands, int64_t time)
{
    if (time < commands->deadline)
        commands->deadline = time;
}

void commands_refresh(struct commands *commands, int64_t now)
{
    find_held(commands);
    if (commands->count > 1 || commands->ledger->claim_count > 0 || now < commands->watched_until)
        commands->sampled_until = now + 2 * REVIEW_NS;
    struct shared_command *command = TAILQ_FIRST(&commands->list);
    if (command != NULL && command->is_alone && now < commands->sampled_until) {
        commands->awaited = command;
        commands->awaited_until = now + POLL_NS;
    }
    if (now < commands->awaited_until)
        review_by(commands, commands->awaited_until);
    else
        commands->awaited = NULL;
    TAILQ_FOREACH (command, &commands->list, link) {
        command->is_alone = now >= commands->sampled_until;
        if (command->is_alone || now >= command->heard + LAPSE_NS)
            command->team.threads = command->others.threads = 0;
        if (command->team.threads + command->others.threads > 0)
            review_by(commands, command->heard + LAPSE_NS);
        if (now >= commands->watched_until)
            command->used = USE_UNKNOWN;
    }
}

static void send_orders(struct commands *commands, struct shared_command *command, unsigned orders,
                        int64_t now)
{
    orders |= command->paused ? ORDER_PAUSE : 0;
    if (orders != command->told || command->told_holdings != commands->holdings ||
        (command->paused && now >= command->told_at + REPEAT_NS)) {
        struct wire_buffer *message = begin_message(commands, WIRE_ORDERS);
        wire_put_number(message, orders);
        wire_put_cpus(message, commands->held);
        wire_put_cpus(message, commands->closed);
        send_message(commands, command);
        command->told = orders;
        command->told_holdings = commands->holdings;
        command->told_at = now;
    }
    if (command->paused)
        review_by(commands, command->told_at + REPEAT_NS);
}

void commands_send_orders(struct commands *commands, int64_t now)
{
    const unsigned orders = (now < commands->sampled_until ? ORDER_SAMPLE : 0) |
                            (now < commands->watched_until ? ORDER_MEASURE : 0);
    if (orders != 0 && commands->count > 0)
        review_by(commands,
                  orders & ORDER_MEASURE ? commands->watched_until : commands->sampled_until);
    /* Pauses go first: a team that resumed would keep the other's parent off the CPUs. */
    struct shared_command *command;
    TAILQ_FOREACH (command, &commands->list, link)
        if (command->paused)
            send_orders(commands, command, orders, now);
    TAILQ_FOREACH (command, &commands->list, link)
        if (!command->paused)
            send_orders(commands, command, orders, now);
}
