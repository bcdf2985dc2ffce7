#include "manager/ledger/loans.h"

#include "manager/ledger/request_rules.h"

static bool request_is_exclusive(const struct request *request)
{
    for (unsigned i = 0; i < request->ask_count; i++)
        if (request->asks[i].want->exclusive)
            return true;
    return false;
}

enum access {
    IN_USE, /* free or busy, or not yet idle for long enough */
    OPEN,
    CLOSED, /* idle, and not to be had for as long as that lasts */
};

/* All who have the core must be idle, and twice as long for each loan. Revoked ones do not count.
 */
static enum access access_to(const struct ledger *ledger, const struct request *request,
                             unsigned core)
{
    const unsigned depth = ledger_depth(ledger, core);
    unsigned level = MOST_LOANS, counted = 0;
    bool closed = depth > MOST_LOANS;
    for (unsigned i = 0; i < depth; i++) {
        const struct lease_record *lease = ledger_lease_at(ledger, core, i);
        const struct holder *holder = lease->holder;
        closed |= holder == request->holder;
        if (holder->usage.revoked)
            continue;
        counted++;
        level = smaller(level, holder->usage.idle_level);
        closed |= lease_record_is_exclusive(lease) || request_is_exclusive(request);
    }
    if (depth == 0 || level == 0 ||
        (request->lease != NULL &&
         ledger_find_on_core(ledger, core, request->holder) == request->lease))
        return IN_USE;
    return closed ? CLOSED : level >= counted ? OPEN : IN_USE;
}

static bool could_be_had(const struct ledger *ledger, const struct loan_terms *terms, unsigned core)
{
    const struct lease_record *lease = ledger->cores[core].lease;
    return !set_has(terms->withheld, core) && (lease == NULL || set_has(terms->open, core) ||
                                               holding_elasticity(&lease->now) != PLAIN);
}

/* A core counts once for a user, so at the cap it may borrow only from its own. */
static void keep_within_cap(const struct ledger *ledger, const struct user *user,
                            const struct loan_terms *terms)
{
    unsigned room = ledger->user_cap;
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        room = excess(room, ledger_user_has(ledger, core, user));
    for (int takes_free = 1; takes_free >= 0; takes_free--)
        SET_FOREACH (core, terms->allowed, ledger->words) {
            if ((ledger->cores[core].lease == NULL) != takes_free ||
                ledger_user_has(ledger, core, user))
                continue;
            if (room > 0 && could_be_had(ledger, terms, core))
                room--;
            else
                set_remove(terms->allowed, core);
        }
}

/* Returns at most how many cores the request could get on those terms. */
static unsigned fill_in_terms(struct manager *manager, const struct request *request, bool borrows,
                              struct loan_terms *terms)
{
    const struct ledger *ledger = &manager->ledger;
    const unsigned words = ledger->words;
    *terms = (struct loan_terms){manager->scratch, manager->scratch + words,
                                 manager->scratch + (size_t)2 * words, borrows};
    set_clear(terms->open, words);
    set_copy(terms->withheld, ledger->reserved, words);
    set_copy(terms->allowed, request->holder->allowed, words);
    unsigned count = request->holder->held;
    SET_FOREACH (core, terms->allowed, words) {
        const enum access access = borrows ? access_to(ledger, request, core) : IN_USE;
        if (access != IN_USE)
            set_add(access == OPEN ? terms->open : terms->withheld, core);
        count += could_be_had(ledger, terms, core);
    }
    if (ledger->user_cap != CLAIM_ALL)
        keep_within_cap(ledger, request->holder->user, terms);
    return count;
}

claim_status loans_ask_for_lender(struct manager *manager, struct request *request)
{
    struct loan_terms terms;
    fill_in_terms(manager, request, false, &terms);
    return policy_query_alone(&manager->decision, &manager->ledger, manager->now, request, &terms);
}

static enum policy_verdict try_loan(struct manager *manager, struct request *request, bool saves_up)
{
    struct loan_terms terms;
    if (fill_in_terms(manager, request, true, &terms) < request_least_cores(request) && !saves_up)
        return POLICY_NOT_NOW;
    const unsigned index = request->index;
    if (policy_query_alone(&manager->probe, &manager->ledger, manager->now, request, &terms) !=
        CLAIM_OK)
        return POLICY_NEVER;
    const struct policy_outcome *obstacle = policy_query_obstacle(&manager->probe, request);
    request->index = index;
    return obstacle != NULL ? obstacle->verdict : POLICY_GRANTED;
}

static bool is_any_granted(const struct manager *manager)
{
    const struct request *request;
    TAILQ_FOREACH (request, &manager->ledger.queue, link)
        if (request->index != NOT_ASKED &&
            policy_query_obstacle(&manager->decision, request) == NULL)
            return true;
    return false;
}

/* No request may overtake one that MOST_PASSES borrowers have overtaken, or that one would starve.
 * The exception is a waiter that needs idle cores which it may not borrow: their holder may be
 * waiting for a request behind it. */
struct request *loans_find_borrower(struct manager *manager)
{
    struct ledger *ledger = &manager->ledger;
    if (manager->idle_count == 0 || is_any_granted(manager))
        return NULL;
    bool is_saved_up = false;
    struct request *request, *last_tried = NULL;
    TAILQ_FOREACH (request, &ledger->queue, link) {
        if (request->holder->stopped || (is_saved_up && !request_may_pass(ledger, request)) ||
            (last_tried != NULL && request->group != NULL && request->group == last_tried->group) ||
            (request->index != NOT_ASKED &&
             policy_query_obstacle(&manager->decision, request)->verdict == POLICY_NEVER))
            continue;
        const bool saves_up = request->times_overtaken >= MOST_PASSES;
        const enum policy_verdict verdict = try_loan(manager, request, saves_up);
        if (verdict == POLICY_GRANTED)
            break;
        is_saved_up |= saves_up && verdict == POLICY_NOT_NOW;
        last_tried = request;
    }
    return request;
}
