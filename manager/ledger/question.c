#include "manager/ledger/question.h"

#include "base/error.h"

#include <stdlib.h>

#define RANK_PATIENCE_NS (30 * SECONDS)

int64_t request_patience(const struct request *request)
{
    int64_t stated = WAIT_UNSTATED;
    for (unsigned i = 0; i < request->ask_count; i++)
        if (request->asks[i].want->wait_ns > stated)
            stated = request->asks[i].want->wait_ns;
    if (stated != WAIT_UNSTATED)
        return stated;
    if (request->booking != NULL || request->holder->held > 0)
        return 0;
    return request->holder->profile.ranks > 0 ? RANK_PATIENCE_NS : NEVER;
}

unsigned request_least_cores(const struct request *request)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < request->ask_count; i++) {
        const struct want *want = request->asks[i].want;
        unsigned least = MACHINE_MAX_CPUS;
        for (const struct demand *each = want->demands; each < want->demands + want->count; each++)
            least = smaller(least, each->elasticity == BACKGROUND ? 0 : each->min_cores);
        sum += least;
    }
    return sum;
}

static bool holders_are_siblings(const struct holder *a, const struct holder *b)
{
    return a->profile.ranks > 1 && b->profile.ranks > 1 && a->profile.job == b->profile.job &&
           a->user == b->user;
}

bool request_may_pass(const struct ledger *ledger, const struct request *request)
{
    const struct holder *holder = request->holder, *other;
    if (holder->held > 0 && request_patience(request) > 0)
        return true;
    if (holder->profile.ranks > 1 && holder->held == 0)
        TAILQ_FOREACH (other, &ledger->holders, link)
            if (other->held > 0 && holders_are_siblings(holder, other))
                return true;
    return false;
}

/* Those that may pass, then the user who holds least, then the oldest. */
static uint64_t turn_of(const struct ledger *ledger, const struct request *request, unsigned place)
{
    const bool passes = request_may_pass(ledger, request);
    const struct user *user = request->holder->user;
    const uint64_t held = request->promoted && ledger_is_below_share(ledger, user) ? 0 : user->held;
    return (uint64_t)!passes << 63 | held << 32 | place;
}

static void free_room(struct question *question)
{
    free(question->bookings);
    free(question->claims);
    free(question->demands);
    free(question->processes);
    free(question->user_caps);
    free(question->sets);
    question->capacity = 0;
}

void question_finish(struct question *question)
{
    free_room(question);
    free(question->numbers);
    free(question->booked);
    free(question->withheld);
    policy_free(question->policy);
}

/* A booking takes at most two claims, and two processes of its own. */
static bool make_room(struct question *question, const struct ledger *ledger)
{
    const unsigned needed = 2 * ledger->claim_count + ledger->holder_count + 1;
    if (needed <= question->capacity)
        return true;
    free_room(question);
    const size_t capacity = (size_t)2 * needed;
    question->bookings = malloc(capacity * sizeof *question->bookings);
    question->claims = malloc(capacity * sizeof *question->claims);
    question->demands = malloc(capacity * sizeof *question->demands);
    question->processes = malloc(capacity * sizeof *question->processes);
    question->user_caps = malloc(capacity * sizeof *question->user_caps);
    question->sets = malloc(capacity * ledger->words * sizeof *question->sets);
    if (question->bookings && question->claims && question->demands && question->processes &&
        question->user_caps && question->sets)
        question->capacity = (unsigned)capacity;
    return question->capacity > 0;
}

/* A set of tiles has room for every core, but only these words of it are used. */
static unsigned tile_words(const struct holder *holder)
{
    return set_words(holder->profile.tile_count);
}

/* Every list of cores and tiles in the input lies in `numbers`. */
static bool make_room_for_numbers(struct question *question, const struct ledger *ledger)
{
    size_t needed = ledger->machine->core_count;
    const struct holder *holder;
    const struct booking *booking;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (booking, &holder->bookings, link)
            needed += set_size(booking->now.tiles, tile_words(holder));
    if (needed > question->number_capacity) {
        free(question->numbers);
        question->numbers = malloc(2 * needed * sizeof *question->numbers);
        question->number_capacity = question->numbers != NULL ? 2 * needed : 0;
    }
    return question->numbers != NULL;
}

static claim_status begin(struct question *question, struct ledger *ledger)
{
    if (question->policy == NULL) {
        const claim_status status = policy_create(ledger->machine, &question->policy);
        if (status != CLAIM_OK)
            return status;
    }
    if (question->booked == NULL)
        question->booked = malloc(ledger->machine->node_count * sizeof *question->booked);
    if (question->withheld == NULL)
        question->withheld = malloc((size_t)2 * ledger->words * sizeof(core_word));
    if (question->booked == NULL || question->withheld == NULL || !make_room(question, ledger) ||
        !make_room_for_numbers(question, ledger))
        return FAIL_NO_MEMORY("a decision of the manager");
    struct policy_input *input = &question->input;
    *input = (struct policy_input){
        .claims = question->claims,
        .processes = question->processes,
        .user_caps = question->user_caps,
        .withheld = question->withheld,
        .busy = ledger->busy,
        .team_cores = set_size(ledger->team_cores, ledger->words) > 0 ? ledger->team_cores : NULL,
        .loads = ledger->loads,
        .load_count = ledger->load_count,
    };
    question->number_count = question->set_count = 0;
    question->lendable = question->withheld + ledger->words;
    set_copy(question->withheld, ledger->reserved, ledger->words);
    set_clear(question->lendable, ledger->words);
    struct user *user;
    LIST_FOREACH (user, &ledger->users, link) {
        user->index = input->user_count++;
        question->user_caps[user->index] = ledger->user_cap;
    }
    struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link) {
        holder->index = input->process_count++;
        question->processes[holder->index] = (struct policy_process){
            .user = holder->user->index,
            .quota = holder->profile.quota,
            .allowed = holder->profile.cpus != NULL ? holder->allowed : NULL,
            .tile_of = holder->profile.tile_of,
        };
    }
    return CLAIM_OK;
}

static struct policy_claim *add_claim(struct question *question, const struct holder *holder,
                                      enum policy_stance stance)
{
    const unsigned index = question->input.claim_count++;
    question->bookings[index] = NULL;
    question->claims[index] = (struct policy_claim){
        .process = holder->index,
        .stance = stance,
        .held = question->numbers + question->number_count,
        .favorite_core = NO_CORE,
        .appetite = CLAIM_ALL,
        .ignores_teams = holder->profile.starts_command,
    };
    return &question->claims[index];
}

/* Cores must be added before tiles, and both before the next claim. */
static void add_core(struct question *question, struct policy_claim *claim, unsigned core)
{
    question->numbers[question->number_count++] = core;
    claim->held_count++;
}

static void add_tiles(struct question *question, const struct holder *holder,
                      struct policy_claim *claim, const core_word *tiles)
{
    unsigned *kept = question->numbers + question->number_count;
    claim->kept_tiles = kept;
    claim->kept_count = set_list(tiles, tile_words(holder), kept);
    question->number_count += claim->kept_count;
}

/* Cores that were to be let go of long ago stay where they are. Returns whether there are any. */
static bool add_overdue(struct question *question, const struct ledger *ledger,
                        const struct booking *booking, int64_t now)
{
    if (!booking->changing && holding_elasticity(&booking->now) == PLAIN)
        return false;
    struct policy_claim *claim = NULL;
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = booking_cores(booking, word); bits; bits &= bits - 1) {
            if (!core_is_overdue(&ledger->cores[word_first(word, bits)], now))
                continue;
            if (claim == NULL) {
                claim = add_claim(question, booking->holder, POLICY_FIXED);
                claim->held_memory = booking_memory(booking);
            }
            add_core(question, claim, word_first(word, bits));
        }
    return claim != NULL;
}

static void add_fixed(struct question *question, const struct ledger *ledger,
                      const struct booking *booking)
{
    struct policy_claim *claim = add_claim(question, booking->holder, POLICY_FIXED);
    claim->held_memory = booking_memory(booking);
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = booking_cores(booking, word) & ~question->lendable[word]; bits;
             bits &= bits - 1)
            if (ledger->cores[word_first(word, bits)].booking == booking)
                add_core(question, claim, word_first(word, bits));
}

/* A mask belongs to a process, so a lease with some idle tiles poses as a process of its own. */
static void leave_out_idle_tiles(struct question *question, const struct ledger *ledger,
                                 struct policy_claim *claim, const struct booking *booking)
{
    const struct holder *holder = booking->holder;
    core_word *allowed = question->sets + (size_t)question->set_count++ * ledger->words;
    set_copy(allowed, holder->allowed, ledger->words);
    SET_FOREACH (core, allowed, ledger->words)
        if (set_has(booking->idle_tiles, holder_tile(ledger, holder, core)) &&
            !set_has(booking->now.cores, core))
            set_remove(allowed, core);
    claim->process = question->input.process_count++;
    struct policy_process *process = &question->processes[claim->process];
    *process = question->processes[holder->index];
    process->allowed = allowed;
    if (process->quota != CLAIM_ALL)
        process->quota = excess(process->quota, holder->held - claim->held_count);
}

static void pose(struct question *question, struct policy_claim *claim, struct demand demand)
{
    question->demands[claim - question->claims] = demand;
    claim->demands = &question->demands[claim - question->claims];
    claim->demand_count = 1;
    claim->alternative = 0;
}

/* An elastic lease that is idle below its minimum has lent its cores, and so has one that is out of
 * turn. As the first in line, it keeps that minimum from all but those who can be recalled. */
static void pose_if_lent(struct question *question, struct policy_claim *claim,
                         struct demand demand)
{
    if (demand.elasticity == ELASTIC && claim->held_count < demand.min_cores) {
        demand.elasticity = PLAIN;
        pose(question, claim, demand);
        claim->stance = POLICY_ASKING;
        claim->saves_up = claim->only_saves = true;
        claim->held_memory = demand.memory_per_core;
    }
}

static unsigned losses_of(const struct ledger *ledger, const struct booking *booking)
{
    return booking->losses_since == ledger_news(ledger) ? booking->losses : 0;
}

static void add_holding(struct question *question, const struct ledger *ledger,
                        struct booking *booking, bool overdue)
{
    const struct holding *now = &booking->now;
    const struct demand *demand = holding_demand(now);
    struct policy_claim *claim =
        add_claim(question, booking->holder, booking->dozing ? POLICY_FIXED : POLICY_HOLDING);
    question->bookings[claim - question->claims] = booking;
    SET_FOREACH (core, now->cores, ledger->words)
        if (ledger->cores[core].leaving_since == 0 && !booking->out_of_turn)
            add_core(question, claim, core);
    add_tiles(question, booking->holder, claim,
              demand->elasticity == PLAIN ? now->kept : now->tiles);
    claim->demands = now->want->demands;
    claim->demand_count = now->want->count;
    claim->alternative = now->alternative;
    claim->losses = losses_of(ledger, booking);
    claim->favorite_core = booking->favorite_core;
    const unsigned words = tile_words(booking->holder);
    const bool all_idle = set_within(now->tiles, booking->idle_tiles, words);
    if (overdue || all_idle)
        claim->appetite = claim->held_count;
    else if (set_next(booking->idle_tiles, words, 0) != SET_END)
        leave_out_idle_tiles(question, ledger, claim, booking);
    if (all_idle || booking->out_of_turn)
        pose_if_lent(question, claim, *demand);
}

static void add_booking(struct question *question, const struct ledger *ledger,
                        struct booking *booking, int64_t now)
{
    if (!booking->holder->present || booking->lent > 0)
        add_fixed(question, ledger, booking);
    else
        add_holding(question, ledger, booking, add_overdue(question, ledger, booking, now));
}

/* An even part of what its job may use and plain claims of other programs have left. */
static unsigned rank_share(const struct ledger *ledger, const struct holder *rank)
{
    unsigned left = ledger->machine->core_count - set_size(ledger->reserved, ledger->words);
    const struct holder *other;
    const struct booking *booking;
    TAILQ_FOREACH (other, &ledger->holders, link)
        TAILQ_FOREACH (booking, &other->bookings, link)
            if (!holders_are_siblings(rank, other) && holding_elasticity(&booking->now) == PLAIN)
                left = excess(left, set_size(booking->now.cores, ledger->words));
    const unsigned limit = smaller(rank->profile.quota, ledger->user_cap);
    return smaller(smaller(left, limit), rank->job_cores) / rank->profile.ranks;
}

static void add_request(struct question *question, const struct ledger *ledger,
                        const struct request *request, uint64_t turn)
{
    const struct holder *holder = request->holder;
    const struct booking *booking = request->booking;
    const bool patient = request_patience(request) > 0;
    for (unsigned i = 0; i < request->ask_count; i++) {
        const struct want *want = request->asks[i].want;
        struct policy_claim *claim = add_claim(question, holder, POLICY_ASKING);
        claim->demands = request->relaxed ? want->relaxed : want->demands;
        claim->demand_count = want->count;
        claim->favorite_core = request->favorite_core;
        claim->turn = turn;
        claim->saves_up = patient;
        claim->with_next = i + 1 < request->ask_count;
        if (booking != NULL) {
            SET_FOREACH (core, booking->now.cores, ledger->words)
                add_core(question, claim, core);
            add_tiles(question, holder, claim, request->kept);
            claim->held_memory = booking_memory(booking);
            if (!request->relaxed && want_equal(want, booking->now.want)) {
                claim->alternative = booking->now.alternative;
                claim->losses = losses_of(ledger, booking);
            }
        } else if (holder->profile.ranks > 1 && holder->held == 0) {
            claim->appetite = larger(1, rank_share(ledger, holder) / request->ask_count);
        }
    }
}

/* The policy does not see `booking` on the core. Its memory stays in use all the same. */
static void count_unseen(struct question *question, const struct ledger *ledger,
                         const struct booking *booking, unsigned core)
{
    if (question->input.booked == NULL)
        memset(question->booked, 0, ledger->machine->node_count * sizeof *question->booked);
    question->input.booked = question->booked;
    question->booked[ledger->machine->cores[core].node] += booking_memory(booking);
    unsigned *quota = &question->processes[booking->holder->index].quota;
    *quota = *quota != CLAIM_ALL ? excess(*quota, 1) : CLAIM_ALL;
}

static void count_lenders(struct question *question, const struct ledger *ledger)
{
    SET_FOREACH (core, ledger->lent, ledger->words)
        for (unsigned i = 0, depth = ledger_depth(ledger, core); i + 1 < depth; i++) {
            const struct booking *lender = ledger_booking_at(ledger, core, i);
            const struct user *user = lender->holder->user;
            count_unseen(question, ledger, lender, core);
            unsigned later = i + 1;
            while (later < depth && ledger_booking_at(ledger, core, later)->holder->user != user)
                later++;
            if (later == depth && ledger->user_cap != CLAIM_ALL)
                question->user_caps[user->index] = excess(question->user_caps[user->index], 1);
        }
}

/* While nobody else asks, a borrowed core for which a like one is free counts as out of the pool.
 * Its borrower then leaves it as it would a core that has gone offline. */
static void move_borrowers(struct question *question, const struct ledger *ledger)
{
    const struct request *first = TAILQ_FIRST(&ledger->line);
    if (first != NULL && (TAILQ_NEXT(first, link) != NULL || first->booking == NULL ||
                          !want_equal(first->asks[0].want, first->booking->now.want)))
        return;
    const struct machine_core *cores = ledger->machine->cores;
    core_word *spoken_for = question->sets + (size_t)question->set_count++ * ledger->words;
    set_copy(spoken_for, ledger->reserved, ledger->words);
    SET_FOREACH (core, ledger->lent, ledger->words) {
        const struct holder *holder = ledger->cores[core].booking->holder;
        if (!holder->present || holder->user->held > ledger->user_cap)
            continue;
        SET_FOREACH (other, holder->allowed, ledger->words)
            if (ledger->cores[other].booking == NULL && !set_has(spoken_for, other) &&
                holder_tile(ledger, holder, other) == holder_tile(ledger, holder, core) &&
                cores[other].kind == cores[core].kind && cores[other].node == cores[core].node) {
                set_add(spoken_for, other);
                set_add(question->withheld, core);
                break;
            }
    }
}

claim_status question_ask_all(struct question *question, struct ledger *ledger, int64_t now)
{
    const claim_status status = begin(question, ledger);
    if (status != CLAIM_OK)
        return status;
    if (set_next(ledger->lent, ledger->words, 0) != SET_END) {
        count_lenders(question, ledger);
        move_borrowers(question, ledger);
    }
    struct holder *holder;
    struct booking *booking;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (booking, &holder->bookings, link)
            if (booking->request == NULL || holder->stopped || booking->lent > 0)
                add_booking(question, ledger, booking, now);
    unsigned place = 0;
    struct request *request;
    TAILQ_FOREACH (request, &ledger->line, link) {
        request->index = request->holder->stopped || request_is_lenders(request)
                             ? NOT_ASKED
                             : question->input.claim_count;
        if (request->index != NOT_ASKED)
            add_request(question, ledger, request, turn_of(ledger, request, place++));
    }
    return policy_decide(question->policy, &question->input, &question->outcomes);
}

/* It may shrink for the request, and takes no other core. */
static void add_elastic(struct question *question, const struct ledger *ledger,
                        struct booking *booking, int64_t now)
{
    add_booking(question, ledger, booking, now);
    struct policy_claim *claim = &question->claims[question->input.claim_count - 1];
    claim->appetite = claim->held_count;
    core_word *allowed = question->sets + (size_t)question->set_count++ * ledger->words;
    for (unsigned word = 0; word < ledger->words; word++)
        allowed[word] = booking->holder->allowed[word] & ~question->lendable[word];
    question->processes[question->input.process_count] = question->processes[claim->process];
    claim->process = question->input.process_count++;
    question->processes[claim->process].allowed = allowed;
}

static bool can_shrink(const struct question *question, const struct ledger *ledger,
                       const struct booking *booking)
{
    for (unsigned word = 0; word < ledger->words; word++)
        if (booking_cores(booking, word) & question->lendable[word])
            return false;
    return holding_elasticity(&booking->now) != PLAIN && booking->request == NULL &&
           booking->holder->usage.idle_level == 0;
}

claim_status question_ask_alone(struct question *question, struct ledger *ledger, int64_t now,
                                struct request *request, const struct loan_terms *terms)
{
    const claim_status status = begin(question, ledger);
    if (status != CLAIM_OK)
        return status;
    const struct booking *own = request->booking;
    for (unsigned word = 0; word < ledger->words; word++) {
        question->lendable[word] = terms->open[word] | (own != NULL ? own->now.cores[word] : 0);
        question->withheld[word] = terms->withheld[word];
    }
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        for (unsigned i = 0; i < ledger_depth(ledger, core); i++) {
            const struct booking *booking = ledger_booking_at(ledger, core, i);
            if (booking != own &&
                (booking != ledger->cores[core].booking || set_has(question->lendable, core)))
                count_unseen(question, ledger, booking, core);
        }
    for (unsigned user = 0; user < question->input.user_count; user++)
        question->user_caps[user] = CLAIM_ALL;
    question->input.busy = terms->open;
    question->processes[request->holder->index].allowed = terms->allowed;
    request->index = 0;
    add_request(question, ledger, request, 0);
    struct holder *holder;
    struct booking *booking;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (booking, &holder->bookings, link)
            if (booking != own && terms->recalls && can_shrink(question, ledger, booking))
                add_elastic(question, ledger, booking, now);
            else if (booking != own)
                add_fixed(question, ledger, booking);
    return policy_decide(question->policy, &question->input, &question->outcomes);
}

static void count_loss(const struct ledger *ledger, struct booking *booking,
                       const struct policy_outcome *outcome)
{
    if (booking == NULL || !outcome->is_loss)
        return;
    booking->losses = smaller(losses_of(ledger, booking) + 1, POLICY_MOST_LOSSES);
    booking->losses_since = ledger_news(ledger);
}

void question_count_losses(const struct question *question, const struct ledger *ledger)
{
    for (unsigned i = 0; i < question->input.claim_count; i++)
        count_loss(ledger, question->bookings[i], &question->outcomes[i]);
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->line, link)
        if (request->index != NOT_ASKED)
            count_loss(ledger, request->booking, &question->outcomes[request->index]);
}
