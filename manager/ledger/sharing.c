#include "manager/ledger/sharing.h"

#include "base/hash.h"

#include <stdlib.h>

/* There is a team for each command and for each user's elastic claims, at most. */
static bool make_room(struct sharing *sharing, const struct commands *commands)
{
    const unsigned needed = commands->count + commands->ledger->holder_count + 1;
    if (needed <= sharing->capacity)
        return true;
    struct buffers *buffers = &sharing->buffers;
    buffers_free(buffers);
    const size_t capacity = (size_t)2 * needed;
    sharing->members = buffers_add(buffers, capacity, sizeof *sharing->members);
    sharing->teams = buffers_add(buffers, capacity, sizeof *sharing->teams);
    sharing->loads = buffers_add(buffers, 2 * capacity, sizeof *sharing->loads);
    sharing->team_cpus = buffers_add(buffers, capacity * commands->cpu_words, sizeof(core_word));
    sharing->capacity = buffers->failed ? 0 : (unsigned)capacity;
    return sharing->capacity > 0;
}

static unsigned cpus_of_core(const struct ledger *ledger, unsigned core)
{
    return (unsigned)hwloc_bitmap_weight(ledger->machine->cores[core].cpus);
}

static void mark_cpus(const struct ledger *ledger, unsigned core, core_word *cpus, bool member)
{
    hwloc_const_cpuset_t own = ledger->machine->cores[core].cpus;
    for (int cpu = hwloc_bitmap_first(own); cpu >= 0; cpu = hwloc_bitmap_next(own, cpu))
        (member ? set_add : set_remove)(cpus, (unsigned)cpu);
}

/* Returns the team's CPUs, which are none as yet. It is not listed before `team_count` rises. */
static core_word *begin_team(struct sharing *sharing, const struct commands *commands,
                             struct turn_team *team)
{
    core_word *cpus = sharing->team_cpus + (size_t)sharing->team_count * commands->cpu_words;
    set_clear(cpus, commands->cpu_words);
    team->cpus = cpus;
    team->threads = 0;
    sharing->teams[sharing->team_count] = team;
    return cpus;
}

static bool are_one_job(const struct shared_command *a, const struct shared_command *b)
{
    return a == b || (a->job != 0 && a->job == b->job && a->uid == b->uid);
}

static int by_job(const void *left, const void *right)
{
    const struct shared_command *a = *(struct shared_command *const *)left,
                                *b = *(struct shared_command *const *)right;
    if (a->uid != b->uid)
        return a->uid < b->uid ? -1 : 1;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->since != b->since ? (a->since < b->since ? -1 : 1) : (a > b) - (a < b);
}

/* The job whose first member is `first` becomes a team if it may take turns. Returns where the next
 * job begins. Linux keeps threads off busy CPUs where it can, so held ones are not counted on. */
static unsigned add_job(struct sharing *sharing, const struct commands *commands, unsigned first)
{
    const struct ledger *ledger = commands->ledger;
    struct shared_command *leader = sharing->members[first];
    core_word *cpus = begin_team(sharing, commands, &leader->turn);
    bool may_pause = true, has_only_held_cores = true;
    unsigned end = first;
    for (; end < sharing->member_count && are_one_job(leader, sharing->members[end]); end++) {
        const struct thread_group *group = &sharing->members[end]->team;
        may_pause &= !sharing->members[end]->no_pause;
        if (group->threads == 0)
            continue;
        leader->turn.threads += group->threads;
        has_only_held_cores &= set_within(group->cores, commands->held_cores, ledger->words);
        for (unsigned word = 0; word < commands->cpu_words; word++)
            cpus[word] |= group->cpus[word];
    }
    if (!has_only_held_cores)
        SET_FOREACH (core, commands->held_cores, ledger->words)
            mark_cpus(ledger, core, cpus, false);
    if (may_pause && leader->turn.threads > 1)
        sharing->team_count++;
    else
        leader->turn.paused = false;
    return end;
}

static void add_commands(struct sharing *sharing, const struct commands *commands)
{
    struct shared_command *command;
    TAILQ_FOREACH (command, &commands->list, link)
        if (command->team.threads > 0 || command->job != 0)
            sharing->members[sharing->member_count++] = command;
    qsort(sharing->members, sharing->member_count, sizeof *sharing->members, by_job);
    for (unsigned next = 0; next < sharing->member_count;)
        next = add_job(sharing, commands, next);
}

static bool is_busy_elastic(const struct ledger *ledger, const struct lease_record *lease)
{
    return holding_elasticity(&lease->now) == ELASTIC && lease->holder->present &&
           !lease->holder->stopped &&
           !set_within(lease->now.tiles, lease->idle_tiles, ledger->words);
}

/* At its minimum a claim gives back no idle core, so only its CPU time tells that it is idle. */
static bool wants_turns(const struct ledger *ledger, const struct lease_record *lease)
{
    return is_busy_elastic(ledger, lease) && lease->holder->usage.idle_level == 0;
}

/* Adds the CPUs of the cores that it could have, and returns how many `cores` of those have. */
static unsigned add_reach(const struct commands *commands, const struct lease_record *lease,
                          unsigned cores, core_word *cpus)
{
    const struct ledger *ledger = commands->ledger;
    const struct holder *holder = lease->holder;
    unsigned count = 0, threads = 0;
    SET_FOREACH (core, holder->allowed, ledger->words)
        if (!set_has(commands->held_cores, core) && !set_has(ledger->reserved, core) &&
            set_has(lease->now.tiles, holder_tile(ledger, holder, core))) {
            mark_cpus(ledger, core, cpus, true);
            threads += count++ < cores ? cpus_of_core(ledger, core) : 0;
        }
    return threads;
}

/* Whether the minimums of the elastic claims keep one of the teams from fitting. */
static bool minimums_are_in_the_way(const struct sharing *sharing, const struct commands *commands)
{
    const struct ledger *ledger = commands->ledger;
    core_word *reach = sharing->team_cpus + (size_t)sharing->team_count * commands->cpu_words;
    set_clear(reach, commands->cpu_words);
    unsigned least = 0;
    const struct holder *holder;
    const struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            if (is_busy_elastic(ledger, lease))
                least += add_reach(commands, lease,
                                   larger(holding_demand(&lease->now)->min_cores,
                                          set_size(lease->now.tiles, ledger->words)),
                                   reach);
    for (unsigned i = 0; least > 0 && i < sharing->team_count; i++) {
        const struct turn_team *team = sharing->teams[i];
        unsigned elsewhere = 0;
        for (unsigned word = 0; word < commands->cpu_words; word++)
            elsewhere += word_size(reach[word] & ~team->cpus[word]);
        if (least > elsewhere &&
            team->threads + least - elsewhere > set_size(team->cpus, commands->cpu_words))
            return true;
    }
    return false;
}

/* The elastic claims of a user share a turn, in which they have use for their maximums. */
static void add_elastic_claims(struct sharing *sharing, const struct commands *commands)
{
    const struct holder *holder;
    const struct lease_record *lease;
    TAILQ_FOREACH (holder, &commands->ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link) {
            struct turn_team *team = &holder->user->elastic_turn;
            if (!wants_turns(commands->ledger, lease) ||
                (team->account = turns_account(commands->turns, holder->user->uid)) == NULL)
                continue;
            if (team->threads == 0) {
                holder->user->elastic_cpus = begin_team(sharing, commands, team);
                sharing->team_count++;
            }
            const unsigned most = holding_demand(&lease->now)->max_cores;
            team->threads +=
                larger(1, add_reach(commands, lease, smaller(most, holder->profile.quota),
                                    holder->user->elastic_cpus));
        }
}

/* True if the turn of an elastic claim has begun or ended. */
static bool apply_turns(const struct sharing *sharing, const struct commands *commands)
{
    struct ledger *ledger = commands->ledger;
    struct shared_command *command;
    TAILQ_FOREACH (command, &commands->list, link)
        command->paused = false;
    const struct shared_command *leader = NULL;
    for (unsigned i = 0; i < sharing->member_count; i++) {
        command = sharing->members[i];
        leader = leader != NULL && are_one_job(leader, command) ? leader : command;
        command->paused = leader->turn.paused;
    }
    bool changed = false;
    struct holder *holder;
    struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link) {
            const struct turn_team *team = &holder->user->elastic_turn;
            const bool paused = team->threads > 0 && team->paused && wants_turns(ledger, lease);
            if (lease->out_of_turn && !paused) /* what it has yet to give back is its own again */
                ledger_cancel_recalls(ledger, lease);
            changed |= lease->out_of_turn != paused;
            lease->out_of_turn = paused;
        }
    return changed;
}

/* From the top down, which leaves whole tiles to the others. It takes at most `room` cores, and
 * returns the threads left over. */
static unsigned take_cores(const struct commands *commands, const core_word *among,
                           const core_word *avoided, unsigned threads, unsigned *room)
{
    const struct ledger *ledger = commands->ledger;
    for (unsigned core = ledger->machine->core_count; threads > 0 && *room > 0 && core-- > 0;)
        if (set_has(among, core) && !set_has(avoided, core) && !set_has(ledger->team_cores, core) &&
            !set_has(commands->held_cores, core) && !set_has(ledger->reserved, core)) {
            set_add(ledger->team_cores, core);
            --*room;
            threads = excess(threads, cpus_of_core(ledger, core));
        }
    return threads;
}

static unsigned room_under_cap(const struct ledger *ledger, uid_t uid)
{
    const struct user *user;
    LIST_FOREACH (user, &ledger->users, link)
        if (user->uid == uid)
            return excess(ledger->user_cap, user->held);
    return ledger->user_cap;
}

/* A team holds up only those that came after its command, or new ones could do so for ever. */
static void find_team_cores(const struct sharing *sharing, const struct commands *commands)
{
    const struct ledger *ledger = commands->ledger;
    const struct request *first = TAILQ_FIRST(&ledger->queue);
    unsigned room = 0; /* the members are sorted by user */
    for (unsigned i = 0; i < sharing->member_count; i++) {
        const struct shared_command *command = sharing->members[i];
        if (i == 0 || command->uid != sharing->members[i - 1]->uid)
            room = room_under_cap(ledger, command->uid);
        if (command->hosts_claims || command->revoked ||
            (first != NULL && first->queued_at < command->since))
            continue;
        const struct thread_group *team = &command->team;
        const unsigned left =
            first != NULL
                ? take_cores(commands, team->cores, first->holder->allowed, team->threads, &room)
                : team->threads;
        take_cores(commands, team->cores, ledger->reserved, left, &room);
    }
}

static int by_choice(const void *left, const void *right, void *words)
{
    const struct policy_load *a = left, *b = right;
    return (int)set_size(a->cores, *(unsigned *)words) -
           (int)set_size(b->cores, *(unsigned *)words);
}

static void sum_elastic_maximums(const struct ledger *ledger)
{
    const struct holder *holder;
    const struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            if (is_busy_elastic(ledger, lease))
                holder->user->elastic_cores +=
                    smaller(holding_demand(&lease->now)->max_cores, MACHINE_MAX_CPUS);
}

/* For how many threads of that user room is made: the elastic claims of each other user keep an
 * equal share, if they can use it. */
static unsigned most_threads_of(const struct ledger *ledger, uid_t uid)
{
    const unsigned pool = ledger->machine->core_count - set_size(ledger->reserved, ledger->words);
    unsigned users = 1, kept = 0;
    const struct user *user;
    LIST_FOREACH (user, &ledger->users, link)
        users += user->uid != uid && user->elastic_cores > 0;
    LIST_FOREACH (user, &ledger->users, link)
        kept += user->uid != uid ? smaller(user->elastic_cores, pool / users) : 0;
    return kept > 0 ? (pool - kept) * cpus_of_core(ledger, 0) : UINT_MAX;
}

/* A team is always counted whole, as it would spin beside an elastic claim. */
static void list_loads(const struct sharing *sharing, const struct commands *commands)
{
    struct ledger *ledger = commands->ledger;
    struct policy_load *loads = sharing->loads;
    unsigned counted = 0;
    sum_elastic_maximums(ledger);
    const struct shared_command *command;
    TAILQ_FOREACH (command, &commands->list, link) {
        if (command->team.threads > 0 && !command->paused)
            *loads++ = (struct policy_load){command->team.cores, command->team.threads};
        const unsigned others = smaller(command->others.threads,
                                        excess(most_threads_of(ledger, command->uid), counted));
        counted += others;
        if (others > 0)
            *loads++ = (struct policy_load){command->others.cores, others};
    }
    ledger->loads = sharing->loads;
    ledger->load_count = (unsigned)(loads - sharing->loads);
    qsort_r(sharing->loads, ledger->load_count, sizeof *loads, by_choice, &ledger->words);
}

static uint64_t digest_of(const struct commands *commands)
{
    const struct ledger *ledger = commands->ledger;
    const size_t size = ledger->words * sizeof(core_word);
    uint64_t digest =
        hash_bytes(commands->awaited != NULL ? HASH_SEED : 0, ledger->team_cores, size);
    for (unsigned i = 0; i < ledger->load_count; i++)
        digest =
            hash_bytes(hash_mix(digest, ledger->loads[i].threads), ledger->loads[i].cores, size);
    return digest;
}

bool sharing_review(struct sharing *sharing, struct commands *commands, int64_t now)
{
    struct ledger *ledger = commands->ledger;
    if (!commands->dirty && now < commands->deadline &&
        (commands->count == 0 || commands->seen_version == ledger->version))
        return false;
    commands->dirty = sharing->waits_for_elastic = false;
    sharing->member_count = sharing->team_count = ledger->load_count = 0;
    set_clear(ledger->team_cores, ledger->words);
    struct user *user;
    LIST_FOREACH (user, &ledger->users, link)
        user->elastic_turn.threads = user->elastic_cores = 0;

    commands->deadline = NEVER;
    commands_refresh(commands, now);
    /* Without memory nobody is paused or counted. */
    const bool has_room = make_room(sharing, commands);
    if (has_room) {
        add_commands(sharing, commands);
        sharing->waits_for_elastic =
            sharing->team_count > 0 && minimums_are_in_the_way(sharing, commands);
        if (sharing->waits_for_elastic)
            add_elastic_claims(sharing, commands);
        const int64_t next =
            turns_decide(commands->turns, sharing->teams, sharing->team_count, now);
        commands->deadline = next < commands->deadline ? next : commands->deadline;
    }
    bool changed = apply_turns(sharing, commands);
    if (has_room && ledger->claim_count > 0) {
        find_team_cores(sharing, commands);
        list_loads(sharing, commands);
    }
    commands_send_orders(commands, now);

    const uint64_t digest = digest_of(commands);
    changed |= digest != sharing->digest;
    sharing->digest = digest;
    ledger->version += changed;
    commands->seen_version = ledger->version;
    return changed;
}
