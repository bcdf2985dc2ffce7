#include "manager/ledger/request_rules.h"

int64_t request_wait_ns(const struct request *request)
{
    if (request->cancelled)
        return 0;
    int64_t stated = WAIT_UNSTATED;
    for (unsigned i = 0; i < request->ask_count; i++)
        if (request->asks[i].want->wait_ns > stated)
            stated = request->asks[i].want->wait_ns;
    if (stated != WAIT_UNSTATED)
        return stated;
    if (request->lease != NULL || request->holder->held > 0)
        return 0;
    return request->holder->profile.ranks > 0 ? RANK_WAIT_NS : NEVER;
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

bool holders_are_siblings(const struct holder *a, const struct holder *b)
{
    return a->profile.ranks > 1 && b->profile.ranks > 1 && a->profile.job == b->profile.job &&
           a->user == b->user;
}

bool request_may_pass(const struct ledger *ledger, const struct request *request)
{
    const struct holder *holder = request->holder, *other;
    if (holder->held > 0 && request_wait_ns(request) > 0)
        return true;
    if (holder->profile.ranks > 1 && holder->held == 0)
        TAILQ_FOREACH (other, &ledger->holders, link)
            if (other->held > 0 && holders_are_siblings(holder, other))
                return true;
    return false;
}

uint64_t request_turn(const struct ledger *ledger, const struct request *request, unsigned place)
{
    const bool passes = request_may_pass(ledger, request);
    const struct user *user = request->holder->user;
    const uint64_t held = request->promoted && ledger_is_below_share(ledger, user) ? 0 : user->held;
    return (uint64_t)!passes << 63 | held << 32 | place;
}
