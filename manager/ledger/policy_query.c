#include "manager/ledger/policy_query.h"

#include "base/error.h"
#include "manager/ledger/request_rules.h"

void policy_query_finish(struct policy_query *query)
{
    buffers_free(&query->buffers);
    policy_free(query->policy);
}

/* A set of tiles has room for every core, but only these words of it are used. */
static unsigned tile_words(const struct holder *holder)
{
    return set_words(holder->profile.tile_count);
}

static size_t count_numbers(const struct ledger *ledger)
{
    size_t count = ledger->machine->core_count;
    const struct holder *holder;
    const struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            count += set_size(lease->now.tiles, tile_words(holder));
    return count;
}

/* A lease record takes at most two claims, and two processes of its own. */
static bool make_room(struct policy_query *query, const struct ledger *ledger)
{
    const unsigned needed = 2 * ledger->claim_count + ledger->holder_count + 1;
    const size_t numbers = count_numbers(ledger);
    if (needed <= query->capacity && numbers <= query->number_capacity)
        return true;
    struct buffers *buffers = &query->buffers;
    buffers_free(buffers);
    const size_t capacity = larger(2 * needed, query->capacity);
    if (numbers > query->number_capacity)
        query->number_capacity = 2 * numbers;
    query->leases = buffers_add(buffers, capacity, sizeof *query->leases);
    query->claims = buffers_add(buffers, capacity, sizeof *query->claims);
    query->demands = buffers_add(buffers, capacity, sizeof *query->demands);
    query->processes = buffers_add(buffers, capacity, sizeof *query->processes);
    query->user_caps = buffers_add(buffers, capacity, sizeof *query->user_caps);
    query->sets = buffers_add(buffers, capacity * ledger->words, sizeof(core_word));
    query->numbers = buffers_add(buffers, query->number_capacity, sizeof *query->numbers);
    query->booked = buffers_add(buffers, ledger->machine->node_count, sizeof *query->booked);
    query->withheld = buffers_add(buffers, ledger->words, sizeof(core_word));
    query->lendable = buffers_add(buffers, ledger->words, sizeof(core_word));
    query->capacity = buffers->failed ? 0 : (unsigned)capacity;
    return !buffers->failed;
}

static claim_status begin(struct policy_query *query, struct ledger *ledger)
{
    if (query->policy == NULL) {
        const claim_status status = policy_create(ledger->machine, &query->policy);
        if (status != CLAIM_OK)
            return status;
    }
    if (!make_room(query, ledger))
        return FAIL_NO_MEMORY("a decision of the manager");
    struct policy_input *input = &query->input;
    *input = (struct policy_input){
        .claims = query->claims,
        .processes = query->processes,
        .user_caps = query->user_caps,
        .withheld = query->withheld,
        .busy = ledger->busy,
        .team_cores = set_size(ledger->team_cores, ledger->words) > 0 ? ledger->team_cores : NULL,
        .loads = ledger->loads,
        .load_count = ledger->load_count,
    };
    query->number_count = query->set_count = 0;
    set_copy(query->withheld, ledger->reserved, ledger->words);
    set_clear(query->lendable, ledger->words);
    struct user *user;
    LIST_FOREACH (user, &ledger->users, link) {
        user->index = input->user_count++;
        query->user_caps[user->index] = ledger->user_cap;
    }
    struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link) {
        holder->index = input->process_count++;
        query->processes[holder->index] = (struct policy_process){
            .user = holder->user->index,
            .quota = holder->profile.quota,
            .allowed = holder->profile.cpus != NULL ? holder->allowed : NULL,
            .tiles = holder->profile.tiles,
        };
    }
    return CLAIM_OK;
}

static struct policy_claim *add_claim(struct policy_query *query, const struct holder *holder,
                                      enum policy_role role)
{
    const unsigned index = query->input.claim_count++;
    query->leases[index] = NULL;
    query->claims[index] = (struct policy_claim){
        .process = holder->index,
        .role = role,
        .held = query->numbers + query->number_count,
        .favorite_core = NO_CORE,
        .usable_cores = CLAIM_ALL,
        .ignores_teams = holder->profile.starts_command,
    };
    return &query->claims[index];
}

/* Cores must be added before tiles, and both before the next claim. */
static void add_core(struct policy_query *query, struct policy_claim *claim, unsigned core)
{
    query->numbers[query->number_count++] = core;
    claim->held_count++;
}

static void add_tiles(struct policy_query *query, const struct holder *holder,
                      struct policy_claim *claim, const core_word *tiles)
{
    unsigned *kept = query->numbers + query->number_count;
    claim->kept_tiles = kept;
    claim->kept_count = set_list(tiles, tile_words(holder), kept);
    query->number_count += claim->kept_count;
}

/* Cores that were to be let go of long ago stay where they are. Returns whether there are any. */
static bool add_overdue(struct policy_query *query, const struct ledger *ledger,
                        const struct lease_record *lease, int64_t now)
{
    if (!lease->changing && holding_elasticity(&lease->now) == PLAIN)
        return false;
    struct policy_claim *claim = NULL;
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = lease_record_cores(lease, word); bits; bits &= bits - 1) {
            if (!core_is_overdue(&ledger->cores[word_first(word, bits)], now))
                continue;
            if (claim == NULL) {
                claim = add_claim(query, lease->holder, POLICY_FIXED);
                claim->held_memory = lease_record_memory(lease);
            }
            add_core(query, claim, word_first(word, bits));
        }
    return claim != NULL;
}

static void add_fixed(struct policy_query *query, const struct ledger *ledger,
                      const struct lease_record *lease)
{
    struct policy_claim *claim = add_claim(query, lease->holder, POLICY_FIXED);
    claim->held_memory = lease_record_memory(lease);
    for (unsigned word = 0; word < ledger->words; word++)
        for (core_word bits = lease_record_cores(lease, word) & ~query->lendable[word]; bits;
             bits &= bits - 1)
            if (ledger->cores[word_first(word, bits)].lease == lease)
                add_core(query, claim, word_first(word, bits));
}

/* A mask belongs to a process, so a lease with some idle tiles is entered as a process of its own.
 */
static void leave_out_idle_tiles(struct policy_query *query, const struct ledger *ledger,
                                 struct policy_claim *claim, const struct lease_record *lease)
{
    const struct holder *holder = lease->holder;
    core_word *allowed = query->sets + (size_t)query->set_count++ * ledger->words;
    set_copy(allowed, holder->allowed, ledger->words);
    SET_FOREACH (core, allowed, ledger->words)
        if (set_has(lease->idle_tiles, holder_tile(ledger, holder, core)) &&
            !set_has(lease->now.cores, core))
            set_remove(allowed, core);
    claim->process = query->input.process_count++;
    struct policy_process *process = &query->processes[claim->process];
    *process = query->processes[holder->index];
    process->allowed = allowed;
    if (process->quota != CLAIM_ALL)
        process->quota = excess(process->quota, holder->held - claim->held_count);
}

static void replace_demand(struct policy_query *query, struct policy_claim *claim,
                           struct demand demand)
{
    query->demands[claim - query->claims] = demand;
    claim->demands = &query->demands[claim - query->claims];
    claim->demand_count = 1;
    claim->alternative = 0;
}

/* An elastic lease can be below its minimum while it is idle or out of turn. It is then entered as
 * the first waiter, so that those cores go only to claims from which they can be recalled. */
static void save_minimum(struct policy_query *query, struct policy_claim *claim,
                         struct demand demand)
{
    if (demand.elasticity == ELASTIC && claim->held_count < demand.min_cores) {
        demand.elasticity = PLAIN;
        replace_demand(query, claim, demand);
        claim->role = POLICY_ASKING;
        claim->saves_up = claim->only_saves = true;
        claim->held_memory = demand.memory_per_core;
    }
}

static unsigned losses_of(const struct ledger *ledger, const struct lease_record *lease)
{
    return lease->losses_since == ledger_events(ledger) ? lease->losses : 0;
}

static void add_holding(struct policy_query *query, const struct ledger *ledger,
                        struct lease_record *lease, bool overdue)
{
    const struct holding *now = &lease->now;
    const struct demand *demand = holding_demand(now);
    const bool is_fixed = lease->unresponsive ||
                          (lease->holder->profile.is_reservation && demand->elasticity == PLAIN);
    struct policy_claim *claim =
        add_claim(query, lease->holder, is_fixed ? POLICY_FIXED : POLICY_HOLDING);
    query->leases[claim - query->claims] = lease;
    SET_FOREACH (core, now->cores, ledger->words)
        if (ledger->cores[core].leaving_since == 0 && !lease->out_of_turn)
            add_core(query, claim, core);
    add_tiles(query, lease->holder, claim, demand->elasticity == PLAIN ? now->kept : now->tiles);
    claim->demands = now->want->demands;
    claim->demand_count = now->want->count;
    claim->alternative = now->alternative;
    claim->losses = losses_of(ledger, lease);
    claim->favorite_core = lease->favorite_core;
    const unsigned words = tile_words(lease->holder);
    const bool all_idle = set_within(now->tiles, lease->idle_tiles, words);
    if (overdue || all_idle)
        claim->usable_cores = claim->held_count;
    else if (set_next(lease->idle_tiles, words, 0) != SET_END)
        leave_out_idle_tiles(query, ledger, claim, lease);
    if (all_idle || lease->out_of_turn)
        save_minimum(query, claim, *demand);
}

static void add_lease(struct policy_query *query, const struct ledger *ledger,
                      struct lease_record *lease, int64_t now)
{
    if (!lease->holder->present || lease->lent > 0)
        add_fixed(query, ledger, lease);
    else
        add_holding(query, ledger, lease, add_overdue(query, ledger, lease, now));
}

/* An even part of what its job may use and plain claims of other programs have left. */
static unsigned rank_share(const struct ledger *ledger, const struct holder *rank)
{
    unsigned left = ledger->machine->core_count - set_size(ledger->reserved, ledger->words);
    const struct holder *other;
    const struct lease_record *lease;
    TAILQ_FOREACH (other, &ledger->holders, link)
        TAILQ_FOREACH (lease, &other->leases, link)
            if (!holders_are_siblings(rank, other) && holding_elasticity(&lease->now) == PLAIN)
                left = excess(left, set_size(lease->now.cores, ledger->words));
    const unsigned limit = smaller(rank->profile.quota, ledger->user_cap);
    return smaller(smaller(left, limit), rank->job_cores) / rank->profile.ranks;
}

static void add_request(struct policy_query *query, const struct ledger *ledger,
                        const struct request *request, uint64_t turn)
{
    const struct holder *holder = request->holder;
    const struct lease_record *lease = request->lease;
    const bool patient = request_wait_ns(request) > 0;
    for (unsigned i = 0; i < request->ask_count; i++) {
        const struct want *want = request->asks[i].want;
        struct policy_claim *claim = add_claim(query, holder, POLICY_ASKING);
        claim->demands = request->relaxed ? want->relaxed : want->demands;
        claim->demand_count = want->count;
        claim->favorite_core = request->favorite_core;
        claim->turn = turn;
        claim->saves_up = patient;
        claim->with_next = i + 1 < request->ask_count;
        if (lease != NULL) {
            SET_FOREACH (core, lease->now.cores, ledger->words)
                add_core(query, claim, core);
            add_tiles(query, holder, claim, request->kept);
            claim->held_memory = lease_record_memory(lease);
            if (!request->relaxed && want_equal(want, lease->now.want)) {
                claim->alternative = lease->now.alternative;
                claim->losses = losses_of(ledger, lease);
            }
        } else if (holder->profile.ranks > 1 && holder->held == 0) {
            claim->usable_cores = larger(1, rank_share(ledger, holder) / request->ask_count);
        }
    }
}

/* The policy does not see `lease` on the core. Its memory stays in use all the same. */
static void count_unseen(struct policy_query *query, const struct ledger *ledger,
                         const struct lease_record *lease, unsigned core)
{
    if (query->input.booked == NULL)
        memset(query->booked, 0, ledger->machine->node_count * sizeof *query->booked);
    query->input.booked = query->booked;
    query->booked[ledger->machine->cores[core].node] += lease_record_memory(lease);
    unsigned *quota = &query->processes[lease->holder->index].quota;
    *quota = *quota != CLAIM_ALL ? excess(*quota, 1) : CLAIM_ALL;
}

static void count_lenders(struct policy_query *query, const struct ledger *ledger)
{
    SET_FOREACH (core, ledger->lent, ledger->words)
        for (unsigned i = 0, depth = ledger_depth(ledger, core); i + 1 < depth; i++) {
            const struct lease_record *lender = ledger_lease_at(ledger, core, i);
            const struct user *user = lender->holder->user;
            count_unseen(query, ledger, lender, core);
            unsigned later = i + 1;
            while (later < depth && ledger_lease_at(ledger, core, later)->holder->user != user)
                later++;
            if (later == depth && ledger->user_cap != CLAIM_ALL)
                query->user_caps[user->index] = excess(query->user_caps[user->index], 1);
        }
}

/* While nobody else asks, a borrowed core for which a like one is free counts as out of the pool.
 * Its borrower then leaves it as it would a core that has gone offline. */
static void move_borrowers(struct policy_query *query, const struct ledger *ledger)
{
    const struct request *first = TAILQ_FIRST(&ledger->queue);
    if (first != NULL && (TAILQ_NEXT(first, link) != NULL || first->lease == NULL ||
                          !want_equal(first->asks[0].want, first->lease->now.want)))
        return;
    const struct machine_core *cores = ledger->machine->cores;
    core_word *destinations = query->sets + (size_t)query->set_count++ * ledger->words;
    set_copy(destinations, ledger->reserved, ledger->words);
    SET_FOREACH (core, ledger->lent, ledger->words) {
        const struct holder *holder = ledger->cores[core].lease->holder;
        if (!holder->present || holder->user->held > ledger->user_cap)
            continue;
        SET_FOREACH (other, holder->allowed, ledger->words)
            if (ledger->cores[other].lease == NULL && !set_has(destinations, other) &&
                holder_tile(ledger, holder, other) == holder_tile(ledger, holder, core) &&
                cores[other].kind == cores[core].kind && cores[other].node == cores[core].node) {
                set_add(destinations, other);
                set_add(query->withheld, core);
                break;
            }
    }
}

claim_status policy_query_all(struct policy_query *query, struct ledger *ledger, int64_t now)
{
    const claim_status status = begin(query, ledger);
    if (status != CLAIM_OK)
        return status;
    if (set_next(ledger->lent, ledger->words, 0) != SET_END) {
        count_lenders(query, ledger);
        move_borrowers(query, ledger);
    }
    struct holder *holder;
    struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            if (lease->request == NULL || holder->stopped || lease->lent > 0)
                add_lease(query, ledger, lease, now);
    unsigned place = 0;
    struct request *request;
    TAILQ_FOREACH (request, &ledger->queue, link) {
        request->index = request->holder->stopped || request_is_lenders(request)
                             ? NOT_ASKED
                             : query->input.claim_count;
        if (request->index != NOT_ASKED)
            add_request(query, ledger, request, request_turn(ledger, request, place++));
    }
    return policy_decide(query->policy, &query->input, &query->outcomes);
}

/* It may shrink for the request, and takes no other core. */
static void add_elastic(struct policy_query *query, const struct ledger *ledger,
                        struct lease_record *lease, int64_t now)
{
    add_lease(query, ledger, lease, now);
    struct policy_claim *claim = &query->claims[query->input.claim_count - 1];
    claim->usable_cores = claim->held_count;
    core_word *allowed = query->sets + (size_t)query->set_count++ * ledger->words;
    for (unsigned word = 0; word < ledger->words; word++)
        allowed[word] = lease->holder->allowed[word] & ~query->lendable[word];
    query->processes[query->input.process_count] = query->processes[claim->process];
    claim->process = query->input.process_count++;
    query->processes[claim->process].allowed = allowed;
}

static bool can_shrink(const struct policy_query *query, const struct ledger *ledger,
                       const struct lease_record *lease)
{
    for (unsigned word = 0; word < ledger->words; word++)
        if (lease_record_cores(lease, word) & query->lendable[word])
            return false;
    return holding_elasticity(&lease->now) != PLAIN && lease->request == NULL &&
           lease->holder->usage.idle_level == 0;
}

claim_status policy_query_alone(struct policy_query *query, struct ledger *ledger, int64_t now,
                                struct request *request, const struct loan_terms *terms)
{
    const claim_status status = begin(query, ledger);
    if (status != CLAIM_OK)
        return status;
    const struct lease_record *own = request->lease;
    for (unsigned word = 0; word < ledger->words; word++) {
        query->lendable[word] = terms->open[word] | (own != NULL ? own->now.cores[word] : 0);
        query->withheld[word] = terms->withheld[word];
    }
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        for (unsigned i = 0; i < ledger_depth(ledger, core); i++) {
            const struct lease_record *lease = ledger_lease_at(ledger, core, i);
            if (lease != own &&
                (lease != ledger->cores[core].lease || set_has(query->lendable, core)))
                count_unseen(query, ledger, lease, core);
        }
    for (unsigned user = 0; user < query->input.user_count; user++)
        query->user_caps[user] = CLAIM_ALL;
    query->input.busy = terms->open;
    query->processes[request->holder->index].allowed = terms->allowed;
    request->index = 0;
    add_request(query, ledger, request, 0);
    struct holder *holder;
    struct lease_record *lease;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        TAILQ_FOREACH (lease, &holder->leases, link)
            if (lease != own && terms->recalls && can_shrink(query, ledger, lease))
                add_elastic(query, ledger, lease, now);
            else if (lease != own)
                add_fixed(query, ledger, lease);
    return policy_decide(query->policy, &query->input, &query->outcomes);
}

static void count_loss(const struct ledger *ledger, struct lease_record *lease,
                       const struct policy_outcome *outcome)
{
    if (lease == NULL || !outcome->is_loss)
        return;
    lease->losses = smaller(losses_of(ledger, lease) + 1, POLICY_MOST_LOSSES);
    lease->losses_since = ledger_events(ledger);
}

void policy_query_count_losses(const struct policy_query *query, const struct ledger *ledger)
{
    for (unsigned i = 0; i < query->input.claim_count; i++)
        count_loss(ledger, query->leases[i], &query->outcomes[i]);
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->queue, link)
        if (request->index != NOT_ASKED)
            count_loss(ledger, request->lease, &query->outcomes[request->index]);
}

const struct policy_outcome *policy_query_obstacle(const struct policy_query *query,
                                                   const struct request *request)
{
    const struct policy_outcome *outcomes = query->outcomes + request->index;
    for (unsigned i = 0; i < request->ask_count; i++)
        if (outcomes[i].verdict != POLICY_GRANTED && outcomes[i].obstacle != OBSTACLE_PARTNER)
            return &outcomes[i];
    return outcomes->verdict != POLICY_GRANTED ? outcomes : NULL;
}
