#include "manager/ledger/queue.h"

#include "base/error.h"
#include "manager/ledger/handover.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/idleness.h"
#include "manager/ledger/label.h"
#include "manager/ledger/loans.h"
#include "manager/ledger/notices.h"
#include "manager/ledger/reasons.h"
#include "manager/ledger/record.h"
#include "manager/ledger/request_rules.h"

static void refuse(struct manager *manager, struct request *request, claim_status status,
                   unsigned available)
{
    reply_refusal(manager, request->holder->peer, request->tag, status, available);
    ledger_remove_request(&manager->ledger, request);
    manager->dirty = true;
}

void queue_refuse_all(struct manager *manager, claim_status status)
{
    struct ledger *ledger = &manager->ledger;
    for (struct request *request = TAILQ_FIRST(&ledger->queue), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        refuse(manager, request, status, 0);
    }
}

/* The tile with the longest run of `cores`. */
static unsigned fullest_tile(const struct ledger *ledger, const struct holder *holder,
                             const core_word *cores)
{
    unsigned best = 0, best_run = 0, tile = 0, run = 0;
    SET_FOREACH (core, cores, ledger->words) {
        if (set_has(ledger->reserved, core))
            continue;
        run = holder_tile(ledger, holder, core) == tile ? run + 1 : 1;
        tile = holder_tile(ledger, holder, core);
        if (run > best_run) {
            best = tile;
            best_run = run;
        }
    }
    return best;
}

static void set_places(const struct ledger *ledger, struct lease_record *lease,
                       const struct request *request)
{
    struct holding *now = &lease->now;
    const struct holder *holder = lease->holder;
    if (request->lease != NULL)
        now->home_tile = request->home_tile;
    else if (set_next(now->cores, ledger->words, 0) != SET_END)
        now->home_tile = fullest_tile(ledger, holder, now->cores);
    else
        now->home_tile = fullest_tile(ledger, holder, holder->allowed);
    set_copy(now->kept, request->kept, ledger->words);
    set_add(now->kept, now->home_tile);
    set_copy(now->tiles, now->kept, ledger->words);
    SET_FOREACH (core, now->cores, ledger->words)
        set_add(now->tiles, holder_tile(ledger, holder, core));
    if (request->sticky)
        set_copy(now->kept, now->tiles, ledger->words);
}

static void enter_grant(struct manager *manager, struct lease_record *lease,
                        const struct request *request, struct want *want,
                        const struct policy_outcome *outcome)
{
    struct ledger *ledger = &manager->ledger;
    const uint64_t memory_before = lease_record_memory(lease);
    const bool was_exclusive = lease_record_is_exclusive(lease);
    struct holding *now = &lease->now;
    holding_swap(now, &lease->before);
    lease->changing = request->lease != NULL;
    lease->favorite_core = request->favorite_core;
    want_drop(now->want);
    now->want = want_share(want);
    now->alternative = outcome->alternative;
    set_assign(now->cores, ledger->words, outcome->cores, outcome->core_count);
    set_places(ledger, lease, request);
    set_clear(lease->idle_tiles, ledger->words);
    for (unsigned i = 0; i < outcome->core_count; i++) {
        struct lease_record *lender = ledger->cores[outcome->cores[i]].lease;
        if (ledger_find_on_core(ledger, outcome->cores[i], lease->holder) == NULL) {
            holder_reset_mailbox(lease->holder, outcome->cores[i]);
            if (lender != NULL)
                handover_withdraw_offer(ledger, lender, outcome->cores[i]);
        }
        ledger_book(ledger, lease, outcome->cores[i]);
        if (manager->record != NULL &&
            (lease_record_memory(lease) != memory_before || want->exclusive != was_exclusive))
            record_write(manager->record, ledger, outcome->cores[i]);
    }
    SET_FOREACH (core, lease->before.cores, ledger->words)
        if (ledger->cores[core].lease == lease)
            ledger->cores[core].leaving_since = set_has(now->cores, core) ? 0 : manager->now;
    notices_settle(manager, lease);
}

static void put_grant(struct wire_buffer *reply, const struct ledger *ledger,
                      const struct lease_record *lease)
{
    const struct numbering *numbering = &lease->holder->profile.numbering;
    struct holding grant = lease->now;
    grant.cores = numbering_export(numbering, grant.cores, ledger->words);
    holding_put(reply, &grant, numbering->words);
}

/* The first of the new lease records, which follow each other; NULL without memory. */
static struct lease_record *add_leases(struct manager *manager, const struct request *request)
{
    struct lease_record *first = NULL;
    for (unsigned i = 0; i < request->ask_count; i++) {
        struct lease_record *lease =
            ledger_add_lease(&manager->ledger, request->holder, request->asks[i].id, manager->now);
        if (lease == NULL) {
            for (struct lease_record *next; first != NULL; first = next) {
                next = TAILQ_NEXT(first, link);
                ledger_remove_lease(&manager->ledger, first);
            }
            return NULL;
        }
        first = first != NULL ? first : lease;
    }
    return first;
}

/* By count alone. Such a request may wait, but should hold up no other user. */
static bool needs_own_users_cores(const struct ledger *ledger, const struct request *request)
{
    unsigned others = 0;
    SET_FOREACH (core, request->holder->allowed, ledger->words) {
        const struct lease_record *lease = ledger->cores[core].lease;
        others += !set_has(ledger->reserved, core) &&
                  (lease == NULL || lease->holder->user != request->holder->user ||
                   holding_elasticity(&lease->now) != PLAIN);
    }
    return request_least_cores(request) > others;
}

/* A user whose small jobs keep coming holds nothing whenever a large request could be met, and so
 * would go before it for ever if that request's user holds a single core. */
static void count_pass(struct manager *manager, const struct request *passer)
{
    struct ledger *ledger = &manager->ledger;
    for (struct request *older = TAILQ_FIRST(&ledger->queue); older != passer;
         older = TAILQ_NEXT(older, link)) {
        const struct user *user = older->holder->user;
        if (!request_waits(older) || older->holder->stopped || user == passer->holder->user ||
            user->held == 0 || !ledger_is_below_share(ledger, user))
            continue;
        if (++older->times_passed % MOST_PASSES == 0)
            older->promoted = !needs_own_users_cores(ledger, older);
        return;
    }
}

static void grant(struct manager *manager, struct request *request)
{
    struct ledger *ledger = &manager->ledger;
    if (TAILQ_EMPTY(&request->holder->leases)) {
        idleness_forget(manager, request->holder);
        idleness_tell(request->holder);
    }
    struct lease_record *lease = request->lease ? request->lease : add_leases(manager, request);
    if (lease == NULL) {
        refuse(manager, request, CLAIM_NO_MEMORY, 0);
        return;
    }
    const struct policy_outcome *outcomes = manager->decision.outcomes + request->index;
    struct wire_buffer *reply = reply_begin(manager, WIRE_GRANTED);
    wire_put_number(reply, request->tag);
    for (unsigned i = 0; i < request->ask_count; i++, lease = TAILQ_NEXT(lease, link)) {
        enter_grant(manager, lease, request, request->asks[i].want, &outcomes[i]);
        put_grant(reply, ledger, lease);
        if (request->lease == NULL)
            MANAGER_LOG(manager, "%s of user %u is granted %u of the cores",
                        holder_label(request->holder).text, request->holder->user->uid,
                        outcomes[i].core_count);
    }
    if (request->lease != NULL)
        handover_stop_listening(manager, request->holder);
    else
        count_pass(manager, request);
    /* Not left to the next decision: the answer may wake a client that keeps us off our CPU. */
    if (request->lease != NULL && ledger->claim_count > 1 &&
        !set_within(request->lease->before.cores, request->lease->now.cores, ledger->words))
        notices_name_next_holders(manager);
    reply_send(manager, request->holder->peer);
    ledger_remove_request(ledger, request);
    /* With one claim on the machine, another decision would find nothing to do. */
    manager->dirty |= ledger->claim_count > 1;
}

/* When the first core of its target that another still holds will be overdue; NEVER if none. */
static int64_t next_overdue(const struct manager *manager, const struct request *request)
{
    int64_t first = NEVER;
    for (unsigned i = 0; i < request->ask_count; i++) {
        const struct policy_outcome *outcome = &manager->decision.outcomes[request->index + i];
        for (unsigned k = 0; k < outcome->core_count; k++) {
            const struct ledger_core *core = &manager->ledger.cores[outcome->cores[k]];
            const int64_t since = core->leaving_since != 0 ? core->leaving_since : manager->now;
            if (core->lease != NULL && core->lease != request->lease && since < first &&
                !set_has(manager->decision.lendable, outcome->cores[k]))
                first = since;
        }
    }
    return first == NEVER ? NEVER : first + OVERDUE_NS;
}

/* Until when it is worth waiting for overdue cores that the request could use. */
static int64_t overdue_cores_deadline(const struct manager *manager, const struct request *request)
{
    int64_t last = 0;
    SET_FOREACH (core, request->holder->allowed, manager->ledger.words) {
        const struct ledger_core *entry = &manager->ledger.cores[core];
        if (core_is_overdue(entry, manager->now) && entry->leaving_since + GRACE_NS > last)
            last = entry->leaving_since + GRACE_NS;
    }
    return last;
}

static int64_t gives_up_at(const struct manager *manager, const struct request *request,
                           bool has_target)
{
    const int64_t wait_ns = request_wait_ns(request);
    if (wait_ns >= NEVER - request->since)
        return NEVER;
    const int64_t overdue_end = has_target ? NEVER : overdue_cores_deadline(manager, request);
    const int64_t brief =
        overdue_end < request->arrived + GRACE_NS ? overdue_end : request->arrived + GRACE_NS;
    return request->since + wait_ns > brief ? request->since + wait_ns : brief;
}

static void start_waiting(struct manager *manager, struct request *request)
{
    request->state = REQUEST_WAITING;
    /* A little late, so that a waiter which borrows after a second has nothing to be told. */
    const int64_t review = manager->now + REVIEW_NS + OVERDUE_NS;
    if (review < manager->next_review)
        manager->next_review = review;
}

/* A claim that has lost cores to its cpuset goes on with fewer than it asks for. */
static bool may_relax(const struct request *request)
{
    return request->lease != NULL && !request->relaxed &&
           want_equal(request->asks[0].want, request->lease->now.want);
}

static void serve(struct manager *manager, struct request *request)
{
    const struct policy_outcome *obstacle = policy_query_obstacle(&manager->decision, request);
    const int64_t overdue = obstacle == NULL ? next_overdue(manager, request) : NEVER;
    if (obstacle == NULL && overdue == NEVER) {
        grant(manager, request);
        return;
    }
    if (obstacle != NULL && may_relax(request)) {
        request->relaxed = manager->dirty = true;
        return;
    }
    const int64_t end = gives_up_at(manager, request, obstacle == NULL);
    if (manager->now >= end || (obstacle != NULL && obstacle->verdict == POLICY_NEVER)) {
        reasons_record(manager, &manager->decision, request);
        refuse(manager, request, CLAIM_NOT_ENOUGH_RESOURCES,
               obstacle != NULL ? obstacle->available : 0);
        return;
    }
    manager_wake_by(manager, end);
    manager_wake_by(manager, overdue > manager->now ? overdue : manager->now + OVERDUE_NS);
    if (obstacle != NULL && !request_waits(request) && request_wait_ns(request) > 0)
        start_waiting(manager, request);
    if (request_waits(request))
        idleness_note_waiter(manager);
}

void queue_serve(struct manager *manager)
{
    struct ledger *ledger = &manager->ledger;
    for (struct request *request = TAILQ_FIRST(&ledger->queue), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->index != NOT_ASKED)
            serve(manager, request);
        else if (manager->next_review == NEVER)
            manager->next_review = manager->now + REVIEW_NS;
    }
}

claim_status queue_serve_lenders(struct manager *manager)
{
    struct ledger *ledger = &manager->ledger;
    if (set_next(ledger->lent, ledger->words, 0) == SET_END)
        return CLAIM_OK;
    for (struct request *request = TAILQ_FIRST(&ledger->queue), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (!request_is_lenders(request) || request->holder->stopped)
            continue;
        const claim_status status = loans_ask_for_lender(manager, request);
        if (status != CLAIM_OK)
            return status;
        serve(manager, request);
    }
    return CLAIM_OK;
}

void queue_serve_borrower(struct manager *manager, struct request *borrower)
{
    borrower->index = NOT_ASKED;
    queue_serve(manager);
    const struct policy_query decision = manager->decision;
    manager->decision = manager->probe;
    manager->probe = decision;
    notices_post(manager);
    borrower->index = 0;
    if (next_overdue(manager, borrower) == NEVER) {
        for (struct request *older = TAILQ_FIRST(&manager->ledger.queue); older != borrower;
             older = TAILQ_NEXT(older, link))
            older->times_overtaken++;
        idleness_note_activity(manager, borrower->holder);
    }
    serve(manager, borrower);
}

static void tell_whom_it_waits_for(struct manager *manager, struct request *request)
{
    char others[ERROR_CAPACITY];
    reasons_name_others(manager, request, others, sizeof others);
    request->state = REQUEST_TOLD;
    struct wire_buffer *reply = reply_begin(manager, WIRE_WAITING);
    wire_put_number(reply, request->tag);
    wire_put_text(reply, others);
    reply_send(manager, request->holder->peer);
}

static void tell_if_due(struct manager *manager, struct request *request)
{
    const int64_t due = request->arrived + REVIEW_NS;
    if (manager->now >= due)
        tell_whom_it_waits_for(manager, request);
    else if (due + OVERDUE_NS < manager->next_review)
        manager->next_review = due + OVERDUE_NS; /* a little late, to tell several at once */
}

void queue_review(struct manager *manager)
{
    struct ledger *ledger = &manager->ledger;
    manager->last_sweep = 0;
    holders_sweep(manager);
    manager->next_review = TAILQ_EMPTY(&ledger->queue) ? NEVER : manager->now + REVIEW_NS;
    if (TAILQ_EMPTY(&ledger->queue))
        return;
    holders_look_for_stopped(manager);
    struct request *request;
    TAILQ_FOREACH (request, &ledger->queue, link)
        if (!request_is_told(request))
            tell_if_due(manager, request);
    /* In the backlog, those that have not been told are the youngest. */
    request = TAILQ_LAST(&ledger->backlog, request_list);
    for (unsigned left = ledger->untold_in_backlog; left > 0;
         request = TAILQ_PREV(request, request_list, link)) {
        if (request_is_told(request))
            continue;
        left--;
        tell_if_due(manager, request);
        ledger->untold_in_backlog -= request_is_told(request);
    }
}
