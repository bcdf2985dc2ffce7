#include "manager/policy/turns.h"

#include "manager/policy/buffers.h"

#include <stdlib.h>

/* How far a user may be behind the one who has had most. A longer absence earns no more. */
enum { MOST_CREDIT_TURNS = 2 };

/* With many teams, turns are shortened so that a round lasts no longer than this many full ones. */
enum { ROUND_TURNS = 16 };

struct turn_account {
    struct turn_account *next;
    unsigned user, teams_ranked;
    int64_t time;     /* for which it has kept other users waiting */
    int64_t standing; /* `time`, when the turn began */
    int64_t debt;     /* what its newcomers have run ahead of its other teams */

    /* Since the last decision. */
    bool blocks_others, runs_favoured, runs_unfavoured, has_old_paused;
    core_word paused_cpus[];
};

struct turns {
    unsigned cpu_bound, words;
    struct turn_account *accounts;
    uint64_t decision, last_ticket;
    int64_t last_time, turn_end;
    bool any_paused;

    /* A matching of running threads to CPUs. */
    const struct turn_team **owners; /* by CPU, for those in `taken` */
    unsigned *queue, *sources;       /* in a search: CPUs, and whose owner could move to each */
    core_word *taken, *seen;

    struct buffers buffers; /* with the accounts */
};

struct turns *turns_create(unsigned cpu_bound)
{
    struct turns *turns = calloc(1, sizeof *turns);
    if (turns == NULL)
        return NULL;
    turns->cpu_bound = cpu_bound;
    turns->words = set_words(cpu_bound);
    turns->owners = buffers_add(&turns->buffers, cpu_bound, sizeof *turns->owners);
    turns->queue = buffers_add(&turns->buffers, cpu_bound, sizeof *turns->queue);
    turns->sources = buffers_add(&turns->buffers, cpu_bound, sizeof *turns->sources);
    turns->taken = buffers_add(&turns->buffers, turns->words, sizeof *turns->taken);
    turns->seen = buffers_add(&turns->buffers, turns->words, sizeof *turns->seen);
    if (!turns->buffers.failed)
        return turns;
    turns_free(turns);
    return NULL;
}

void turns_free(struct turns *turns)
{
    if (turns == NULL)
        return;
    buffers_free(&turns->buffers);
    free(turns);
}

struct turn_account *turns_account(struct turns *turns, unsigned user)
{
    struct turn_account *account = turns->accounts;
    while (account != NULL && account->user != user)
        account = account->next;
    const size_t size = sizeof *account + turns->words * sizeof(core_word);
    if (account == NULL && (account = buffers_add(&turns->buffers, 1, size)) != NULL) {
        account->user = user;
        account->next = turns->accounts;
        turns->accounts = account;
    }
    return account;
}

static void charge(struct turns *turns, int64_t elapsed)
{
    int64_t most = 0;
    for (struct turn_account *account = turns->accounts; account; account = account->next) {
        account->time += account->blocks_others ? elapsed : 0;
        most = account->time > most ? account->time : most;
        if (account->runs_favoured && account->has_old_paused)
            account->debt += elapsed;
        else if (account->runs_unfavoured || !account->has_old_paused)
            account->debt = account->debt > elapsed ? account->debt - elapsed : 0;
    }
    for (struct turn_account *account = turns->accounts; account; account = account->next)
        if (account->time < most - MOST_CREDIT_TURNS * TURN_NS)
            account->time = most - MOST_CREDIT_TURNS * TURN_NS;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Newcomers go first or last, as their user's older teams are owed no time or some. */
static int class_of(const struct turn_team *team)
{
    return team->favoured ? -1 : team->is_new;
}

static int by_ticket(const void *left, const void *right)
{
    const struct turn_team *a = *(struct turn_team *const *)left;
    const struct turn_team *b = *(struct turn_team *const *)right;
    return class_of(a) != class_of(b) ? class_of(a) - class_of(b) : ORDER(a->ticket, b->ticket);
}

/* Every user's first team goes before anyone's second. */
static int by_precedence(const void *left, const void *right)
{
    const struct turn_team *a = *(struct turn_team *const *)left;
    const struct turn_team *b = *(struct turn_team *const *)right;
    if (a->rank != b->rank)
        return ORDER(a->rank, b->rank);
    if (a->account->standing != b->account->standing)
        return ORDER(a->account->standing, b->account->standing);
    return by_ticket(left, right);
}

static bool awaits_favour(const struct turn_team *team)
{
    return team->is_new && team->paused && !team->favoured;
}

/* Those that were not in the last decision count as paused until this one. True if a newcomer may
 * cut the turn short. */
static bool take_in(struct turns *turns, struct turn_team **teams, unsigned count, int64_t now)
{
    bool any_due = false;
    turns->decision++;
    for (unsigned i = 0; i < count; i++) {
        struct turn_team *team = teams[i];
        if (team->decision == 0 || team->decision + 1 != turns->decision) {
            team->paused = true;
            team->favoured = false;
            team->is_new |= team->decision == 0 || now - team->last_seen >= IDLE_NS;
            if (team->is_new) {
                team->ticket = ++turns->last_ticket;
                team->first_turn_left = TURN_NS;
            }
        } else if (!team->paused) {
            team->first_turn_left -= turns->any_paused ? now - team->last_seen : TURN_NS;
        }
        team->decision = turns->decision;
        team->last_seen = now;
        any_due |= awaits_favour(team) && team->account->debt == 0;
    }
    return any_due;
}

/* Those that ran go to the back in the order that they had, so that teams which can all run in that
 * order go on doing so. */
static void begin_turn(struct turns *turns, struct turn_team **teams, unsigned count, int64_t now)
{
    unsigned running = 0;
    qsort(teams, count, sizeof *teams, by_ticket);
    for (unsigned i = 0; i < count; i++) {
        struct turn_team *team = teams[i];
        running += !team->paused;
        team->is_new &= team->first_turn_left > 0;
        if (!team->paused && !team->is_new) {
            team->ticket = ++turns->last_ticket;
        }
        team->favoured = team->is_new && team->account->debt == 0;
    }
    for (struct turn_account *account = turns->accounts; account; account = account->next)
        account->standing = account->time;
    /* A round of very many teams is shortened, so that each runs within a second. */
    const int64_t fair = ROUND_TURNS * TURN_NS * larger(1, running) / larger(1, count);
    turns->turn_end = now + (fair > TURN_NS ? TURN_NS : fair > TURN_NS / 5 ? fair : TURN_NS / 5);
}

static void put_in_order(struct turns *turns, struct turn_team **teams, unsigned count)
{
    for (struct turn_account *account = turns->accounts; account; account = account->next)
        account->teams_ranked = 0;
    qsort(teams, count, sizeof *teams, by_ticket);
    for (unsigned i = 0; i < count; i++)
        teams[i]->rank = teams[i]->account->teams_ranked++;
    qsort(teams, count, sizeof *teams, by_precedence);
}

/* One more CPU for `team`, by the shortest chain of moves of other teams within their masks. */
static bool take_cpu(struct turns *turns, const struct turn_team *team)
{
    set_clear(turns->seen, turns->words);
    const struct turn_team *mover = team;
    for (unsigned from = SET_END, head = 0, tail = 0;; mover = turns->owners[from]) {
        for (unsigned word = 0; word < turns->words; word++) {
            const core_word untaken = mover->cpus[word] & ~turns->taken[word];
            if (untaken == 0)
                continue;
            unsigned cpu = word_first(word, untaken);
            set_add(turns->taken, cpu);
            for (; from != SET_END; cpu = from, from = turns->sources[from])
                turns->owners[cpu] = turns->owners[from];
            turns->owners[cpu] = team;
            return true;
        }
        for (unsigned word = 0; word < turns->words; word++) {
            for (core_word bits = mover->cpus[word] & ~turns->seen[word]; bits; bits &= bits - 1) {
                turns->sources[word_first(word, bits)] = from;
                turns->queue[tail++] = word_first(word, bits);
            }
            turns->seen[word] |= mover->cpus[word];
        }
        if (head == tail)
            return false;
        from = turns->queue[head++];
    }
}

static bool admit(struct turns *turns, const struct turn_team *team)
{
    const unsigned needed = smaller(team->threads, set_size(team->cpus, turns->words));
    const unsigned room = turns->cpu_bound - set_size(turns->taken, turns->words);
    unsigned count = 0;
    while (2 * room > needed && count < needed && take_cpu(turns, team))
        count++;
    if (2 * count > needed || needed == 0)
        return true;
    if (count > 0)
        SET_FOREACH (cpu, turns->taken, turns->words)
            if (turns->owners[cpu] == team)
                set_remove(turns->taken, cpu);
    return false;
}

static bool blocks_another_user(const struct turns *turns, const struct turn_team *team)
{
    for (const struct turn_account *other = turns->accounts; other; other = other->next)
        for (unsigned word = 0; other != team->account && word < turns->words; word++)
            if (other->paused_cpus[word] & team->cpus[word])
                return true;
    return false;
}

/* What the time until the next decision is to be charged as. */
static void note_charges(struct turns *turns, struct turn_team *const *teams, unsigned count)
{
    turns->any_paused = false;
    for (struct turn_account *account = turns->accounts; account; account = account->next) {
        account->blocks_others = account->has_old_paused = false;
        account->runs_favoured = account->runs_unfavoured = false;
        set_clear(account->paused_cpus, turns->words);
    }
    for (unsigned i = 0; i < count; i++)
        for (unsigned word = 0; teams[i]->paused && word < turns->words; word++) {
            teams[i]->account->paused_cpus[word] |= teams[i]->cpus[word];
            teams[i]->account->has_old_paused |= !teams[i]->is_new;
            turns->any_paused = true;
        }
    for (unsigned i = 0; i < count; i++) {
        struct turn_account *account = teams[i]->account;
        if (teams[i]->paused)
            continue;
        account->blocks_others = account->blocks_others || blocks_another_user(turns, teams[i]);
        account->runs_favoured |= teams[i]->favoured;
        account->runs_unfavoured |= !teams[i]->favoured;
    }
}

int64_t turns_decide(struct turns *turns, struct turn_team **teams, unsigned count, int64_t now)
{
    charge(turns, now - turns->last_time);
    turns->last_time = now;
    if (take_in(turns, teams, count, now) || (turns->any_paused && now >= turns->turn_end))
        begin_turn(turns, teams, count, now);
    else if (now >= turns->turn_end)
        turns->turn_end = now + TURN_NS;
    put_in_order(turns, teams, count);
    set_clear(turns->taken, turns->words);
    for (unsigned i = 0; i < count; i++)
        teams[i]->paused = !admit(turns, teams[i]);
    note_charges(turns, teams, count);

    int64_t next = turns->any_paused ? turns->turn_end : INT64_MAX;
    for (unsigned i = 0; i < count; i++) {
        const struct turn_account *account = teams[i]->account;
        const bool repays = account->runs_unfavoured && !account->runs_favoured;
        if (awaits_favour(teams[i]) && repays && now + account->debt < next)
            next = now + account->debt;
    }
    return next;
}
