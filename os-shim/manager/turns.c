#include "os-shim/manager/turns.h"

static bool takes_turns(const struct holder *holder)
{
    return holder->profile.tenure == TENURE_TURNS;
}

/* In a serial phase it asks for one core, and cannot give that up. */
static bool is_rival(const struct holder *holder)
{
    const struct booking *booking = TAILQ_FIRST(&holder->bookings);
    return takes_turns(holder) && holder->present && !holder->stopped && booking != NULL &&
           holding_demand(&booking->now)->max_cores > 1;
}

struct demand turns_raise(const struct ledger *ledger, const struct holder *holder,
                          const struct demand *demand)
{
    unsigned reach = 0;
    SET_FOREACH (core, holder->allowed, ledger->words) {
        const struct booking *booking = ledger->cores[core].booking;
        reach += booking == NULL
                     ? !set_has(ledger->reserved, core)
                     : is_rival(booking->holder) || holding_elasticity(&booking->now) == BACKGROUND;
    }
    const unsigned most = smaller(smaller(holder->profile.quota, ledger->user_cap), reach);
    struct demand raised = *demand;
    raised.min_cores = larger(demand->min_cores, smaller(demand->max_cores, most));
    return raised;
}

static unsigned count_rivals(const struct ledger *ledger)
{
    unsigned count = 0;
    const struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        count += is_rival(holder);
    return count;
}

bool turns_are_ahead(const struct ledger *ledger, const struct request *request)
{
    const struct request *older = TAILQ_FIRST(&ledger->line);
    while (older != request && !older->raised)
        older = TAILQ_NEXT(older, link);
    return older != request || count_rivals(ledger) > 0;
}

/* A provisional request is about to become a rival. It needs a turn if no share would meet it. */
static bool waits_for_turn(const struct request *request, const struct question *decision)
{
    if (request->booking != NULL || request->index == NOT_ASKED)
        return false;
    const struct policy_outcome *outcome = &decision->outcomes[request->index];
    return outcome->verdict == POLICY_NOT_NOW &&
           (takes_turns(request->holder) ||
            (request->holder->profile.tenure == TENURE_PROVISIONAL && outcome->share == 0));
}

void turns_post(const struct ledger *ledger, const struct question *decision)
{
    const struct holder *holder = TAILQ_FIRST(&ledger->holders);
    while (holder != NULL && !takes_turns(holder))
        holder = TAILQ_NEXT(holder, link);
    if (holder == NULL)
        return;
    uint32_t company = ledger->claim_count > 1 ? COMPANY_ANY : 0;
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->line, link)
        company |= waits_for_turn(request, decision) ? COMPANY_RIVAL_WAITS : 0;
    const unsigned rivals = count_rivals(ledger);
    for (; holder != NULL; holder = TAILQ_NEXT(holder, link))
        if (takes_turns(holder) && holder->present)
            atomic_store(&holder->board->company,
                         company | (rivals > is_rival(holder) ? COMPANY_RIVAL_HOLDS : 0));
}
