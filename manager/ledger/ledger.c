#include "manager/ledger/ledger.h"

#include "base/error.h"

#include <stdlib.h>

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        (void)FAIL_NO_MEMORY("the manager's ledger");
    return memory;
}

claim_status ledger_init(struct ledger *ledger, const struct machine *machine)
{
    *ledger = (struct ledger){
        .machine = machine,
        .words = set_words(machine->core_count),
        .user_cap = CLAIM_ALL,
        .version = 1,
    };
    LIST_INIT(&ledger->users);
    TAILQ_INIT(&ledger->holders);
    TAILQ_INIT(&ledger->queue);
    TAILQ_INIT(&ledger->backlog);
    struct buffers *buffers = &ledger->buffers;
    ledger->cores = buffers_add(buffers, machine->core_count, sizeof *ledger->cores);
    ledger->reserved = buffers_add(buffers, ledger->words, sizeof(core_word));
    ledger->busy = buffers_add(buffers, ledger->words, sizeof(core_word));
    ledger->team_cores = buffers_add(buffers, ledger->words, sizeof(core_word));
    ledger->lenders = buffers_add(buffers, machine->core_count, sizeof *ledger->lenders);
    ledger->lent = buffers_add(buffers, ledger->words, sizeof(core_word));
    return buffers->failed ? FAIL_NO_MEMORY("the manager's ledger") : CLAIM_OK;
}

void ledger_finish(struct ledger *ledger)
{
    /* The holders live on, so neither their shared pages nor the record may hear of this. */
    ledger->on_change = NULL;
    for (struct holder *holder = TAILQ_FIRST(&ledger->holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        shared_page_unmap(holder->shared_page, holder->profile.numbering.count);
        holder->shared_page = NULL;
        ledger_remove_holder(ledger, holder);
    }
    buffers_free(&ledger->buffers);
}

static struct user *find_or_add_user(struct ledger *ledger, uid_t uid)
{
    struct user *user;
    LIST_FOREACH (user, &ledger->users, link)
        if (user->uid == uid)
            return user;
    if ((user = allocate(sizeof *user)) != NULL) {
        user->uid = uid;
        LIST_INSERT_HEAD(&ledger->users, user, link);
    }
    return user;
}

bool ledger_is_below_share(const struct ledger *ledger, const struct user *user)
{
    uint64_t users = 0;
    const struct user *other;
    LIST_FOREACH (other, &ledger->users, link)
        users += other->claims > 0;
    return user->held * users <
           ledger->machine->core_count - set_size(ledger->reserved, ledger->words);
}

struct holder *ledger_add_holder(struct ledger *ledger, struct process_id id, uid_t uid)
{
    struct holder *holder = allocate(sizeof *holder + ledger->words * sizeof(core_word));
    if (holder == NULL || (holder->user = find_or_add_user(ledger, uid)) == NULL) {
        free(holder);
        return NULL;
    }
    holder->id = id;
    holder->profile.quota = holder->job_cores = CLAIM_ALL;
    holder->profile.tile_count = ledger->machine->tile_count;
    holder->user->holders++;
    ledger->holder_count++;
    TAILQ_INIT(&holder->leases);
    TAILQ_INSERT_TAIL(&ledger->holders, holder, link);
    return holder;
}

void ledger_remove_holder(struct ledger *ledger, struct holder *holder)
{
    ledger_cancel_requests(ledger, holder);
    for (struct lease_record *lease = TAILQ_FIRST(&holder->leases), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, link);
        ledger_remove_lease(ledger, lease);
    }
    TAILQ_REMOVE(&ledger->holders, holder, link);
    ledger->holder_count--;
    if (--holder->user->holders == 0) {
        LIST_REMOVE(holder->user, link);
        free(holder->user);
    }
    shared_page_unmap(holder->shared_page, holder->profile.numbering.count);
    profile_finish(&holder->profile);
    free(holder);
}

static void count_claims(struct ledger *ledger, struct holder *holder, int change)
{
    holder->user->claims += (unsigned)change;
    ledger->claim_count += (unsigned)change;
}

struct lease_record *ledger_add_lease(struct ledger *ledger, struct holder *holder, uint64_t id,
                                      int64_t now)
{
    const size_t set_bytes = ledger->words * sizeof(core_word);
    struct lease_record *lease = allocate(sizeof *lease + (2 * HOLDING_SETS + 1) * set_bytes);
    if (lease == NULL)
        return NULL;
    lease->holder = holder;
    lease->id = id;
    lease->since = now;
    lease->favorite_core = NO_CORE;
    core_word *sets = holding_init(&lease->now, lease->sets, ledger->words);
    lease->idle_tiles = holding_init(&lease->before, sets, ledger->words);
    TAILQ_INSERT_TAIL(&holder->leases, lease, link);
    count_claims(ledger, holder, 1);
    ledger->version++;
    return lease;
}

void ledger_remove_lease(struct ledger *ledger, struct lease_record *lease)
{
    if (lease->request != NULL)
        ledger_remove_request(ledger, lease->request);
    ledger_end_change(ledger, lease);
    SET_FOREACH (core, lease->now.cores, ledger->words)
        ledger_let_go(ledger, lease, core);
    TAILQ_REMOVE(&lease->holder->leases, lease, link);
    count_claims(ledger, lease->holder, -1);
    ledger->version++;
    want_drop(lease->now.want);
    want_drop(lease->before.want);
    free(lease);
}

struct lease_record *ledger_find_lease(const struct holder *holder, uint64_t id)
{
    struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        if (lease->id == id && !lease->unconfirmed)
            break;
    return lease;
}

/* From the tail, where a newcomer belongs. */
#define INSERT_BY_AGE(list, request, field)                                                        \
    do {                                                                                           \
        struct request *older = TAILQ_LAST(list, request_list);                                    \
        while (older != NULL && older->queued_at > (request)->queued_at)                           \
            older = TAILQ_PREV(older, request_list, field);                                        \
        if (older != NULL)                                                                         \
            TAILQ_INSERT_AFTER(list, older, request, field);                                       \
        else                                                                                       \
            TAILQ_INSERT_HEAD(list, request, field);                                               \
    } while (0)

struct request *ledger_add_request(struct ledger *ledger, struct holder *holder,
                                   struct lease_record *lease, unsigned ask_count,
                                   int64_t queued_at)
{
    const size_t size = sizeof(struct request) + ask_count * sizeof(struct ask);
    struct request *request = allocate(size + ledger->words * sizeof(core_word));
    if (request == NULL)
        return NULL;
    request->holder = holder;
    request->lease = lease;
    request->ask_count = ask_count;
    request->queued_at = queued_at;
    request->favorite_core = NO_CORE;
    request->index = NOT_ASKED;
    request->kept = (core_word *)(request->asks + ask_count);
    if (lease != NULL)
        lease->request = request;
    else
        count_claims(ledger, holder, (int)ask_count);
    INSERT_BY_AGE(&ledger->queue, request, link);
    return request;
}

void ledger_group(struct request_group *group, struct request *request)
{
    INSERT_BY_AGE(&group->members, request, group_link);
    request->group = group;
    request->holder->grouped = request;
}

void ledger_defer(struct ledger *ledger, struct request *request)
{
    TAILQ_REMOVE(&ledger->holders, request->holder, link);
    TAILQ_REMOVE(&ledger->queue, request, link);
    INSERT_BY_AGE(&ledger->backlog, request, link);
    request->deferred = true;
    request->index = NOT_ASKED;
    request->group->deferred++;
    ledger->untold_in_backlog += !request_is_told(request);
}

void ledger_undefer(struct ledger *ledger, struct request *request)
{
    TAILQ_INSERT_TAIL(&ledger->holders, request->holder, link);
    TAILQ_REMOVE(&ledger->backlog, request, link);
    INSERT_BY_AGE(&ledger->queue, request, link);
    request->deferred = false;
    request->group->deferred--;
    ledger->untold_in_backlog -= !request_is_told(request);
}

void ledger_ungroup(struct ledger *ledger, struct holder *holder)
{
    struct request *request = holder->grouped;
    if (request == NULL)
        return;
    if (request->deferred)
        ledger_undefer(ledger, request);
    struct request_group *group = request->group;
    TAILQ_REMOVE(&group->members, request, group_link);
    request->group = NULL;
    holder->grouped = NULL;
    if (TAILQ_EMPTY(&group->members)) {
        LIST_REMOVE(group, link);
        free(group);
    }
}

void ledger_remove_request(struct ledger *ledger, struct request *request)
{
    ledger_ungroup(ledger, request->holder);
    TAILQ_REMOVE(&ledger->queue, request, link);
    if (request->lease != NULL)
        request->lease->request = NULL;
    else
        count_claims(ledger, request->holder, -(int)request->ask_count);
    ledger->version += request_waits(request);
    for (unsigned i = 0; i < request->ask_count; i++)
        want_drop(request->asks[i].want);
    free(request);
}

void ledger_cancel_requests(struct ledger *ledger, struct holder *holder)
{
    ledger_ungroup(ledger, holder);
    for (struct request *request = TAILQ_FIRST(&ledger->queue), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->holder == holder)
            ledger_remove_request(ledger, request);
    }
}

struct lease_record *ledger_find_on_core(const struct ledger *ledger, unsigned core,
                                         const struct holder *holder)
{
    for (unsigned i = 0; i < ledger_depth(ledger, core); i++)
        if (ledger_lease_at(ledger, core, i)->holder == holder)
            return ledger_lease_at(ledger, core, i);
    return NULL;
}

bool ledger_user_has(const struct ledger *ledger, unsigned core, const struct user *user)
{
    for (unsigned i = 0; i < ledger_depth(ledger, core); i++)
        if (ledger_lease_at(ledger, core, i)->holder->user == user)
            return true;
    return false;
}

bool lease_record_has_loans(const struct ledger *ledger, const struct lease_record *lease)
{
    core_word shared = 0;
    for (unsigned word = 0; word < ledger->words; word++)
        shared |= lease_record_cores(lease, word) & ledger->lent[word];
    return shared != 0;
}

static void announce(struct ledger *ledger, unsigned core)
{
    (ledger->lenders[core].count > 0 ? set_add : set_remove)(ledger->lent, core);
    ledger->version++;
    ledger->moves++;
    if (ledger->on_change != NULL)
        ledger->on_change(ledger, core);
}

void ledger_restate(struct ledger *ledger, const struct holder *holder)
{
    for (unsigned core = 0; core < ledger->machine->core_count; core++)
        if (ledger_find_on_core(ledger, core, holder) != NULL)
            ledger->on_change(ledger, core);
}

static void remove_from_lease(struct lease_record *lease, unsigned core)
{
    set_remove(lease->now.cores, core);
    set_remove(lease->before.cores, core);
    lease->holder->held--;
    lease->holder->user->held--;
}

static void wipe_mailbox(const struct ledger *ledger, unsigned core)
{
    const struct ledger_core *entry = &ledger->cores[core];
    const struct holder *holder = entry->lease->holder;
    if ((entry->notices != 0 || entry->offered) && holder->shared_page != NULL &&
        holder_knows(holder, core))
        shared_page_wipe(holder_mailbox(holder, core));
}

static struct lease_record **slot_of(struct lenders *lenders, const struct lease_record *lender)
{
    struct lease_record **slot = lenders->leases;
    while (*slot != lender)
        slot++;
    return slot;
}

void ledger_book(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    struct lenders *lenders = &ledger->lenders[core];
    struct lease_record *last = ledger->cores[core].lease;
    struct lease_record *own = ledger_find_on_core(ledger, core, lease->holder);
    if (own == lease)
        return;
    if (own != NULL) {
        remove_from_lease(own, core);
    } else if (last != NULL) {
        wipe_mailbox(ledger, core);
        lenders->leases[lenders->count++] = last;
        last->lent++;
    }
    if (own != NULL && own != last) {
        *slot_of(lenders, own) = lease;
        own->lent--;
        lease->lent++;
    } else {
        ledger->cores[core] = (struct ledger_core){.lease = lease};
    }
    lease->holder->held++;
    lease->holder->user->held++;
    announce(ledger, core);
}

void ledger_let_go(struct ledger *ledger, struct lease_record *lease, unsigned core)
{
    struct lenders *lenders = &ledger->lenders[core];
    struct lease_record *lender = lease;
    if (lease == ledger->cores[core].lease) {
        wipe_mailbox(ledger, core);
        lender = lenders->count > 0 ? lenders->leases[lenders->count - 1] : NULL;
        ledger->cores[core] = (struct ledger_core){.lease = lender};
    }
    if (lender != NULL) {
        lender->lent--;
        lenders->count--;
        for (struct lease_record **slot = slot_of(lenders, lender);
             slot < lenders->leases + lenders->count; slot++)
            slot[0] = slot[1];
    }
    remove_from_lease(lease, core);
    announce(ledger, core);
}

void ledger_release(struct ledger *ledger, unsigned core)
{
    ledger_let_go(ledger, ledger->cores[core].lease, core);
}

void ledger_cancel_recalls(struct ledger *ledger, const struct lease_record *lease)
{
    SET_FOREACH (core, lease->now.cores, ledger->words)
        if (ledger->cores[core].lease == lease)
            ledger->cores[core].leaving_since = 0;
}

void ledger_end_change(struct ledger *ledger, struct lease_record *lease)
{
    SET_FOREACH (core, lease->before.cores, ledger->words)
        if (!set_has(lease->now.cores, core))
            ledger_let_go(ledger, lease, core);
    set_clear(lease->before.cores, ledger->words);
    lease->changing = false;
}

static const char *check_holder(const struct ledger *ledger, const struct holder *holder,
                                unsigned *claims)
{
    unsigned held = 0;
    const struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link) {
        if (!lease->changing && set_size(lease->before.cores, ledger->words) > 0)
            return "a finished change still holds cores";
        unsigned lent = 0;
        for (unsigned word = 0; word < ledger->words; word++)
            for (core_word bits = lease_record_cores(lease, word); bits; bits &= bits - 1, held++) {
                if (ledger_find_on_core(ledger, word_first(word, bits), holder) != lease)
                    return "a lease record has a core that is not entered as its own";
                lent += ledger->cores[word_first(word, bits)].lease != lease;
            }
        if (lent != lease->lent)
            return "a lease record's count of lent cores is wrong";
        ++*claims;
    }
    return held == holder->held ? NULL : "a holder's count of cores is wrong";
}

static const char *check_user(const struct ledger *ledger, const struct user *user)
{
    unsigned held = 0, claims = 0;
    const struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link) {
        const char *fault = holder->user == user ? check_holder(ledger, holder, &claims) : NULL;
        if (fault != NULL)
            return fault;
        held += holder->user == user ? holder->held : 0;
    }
    const struct request *request;
    TAILQ_FOREACH (request, &ledger->queue, link)
        if (request->holder->user == user && request->lease == NULL)
            claims += request->ask_count;
    TAILQ_FOREACH (request, &ledger->backlog, link)
        claims += request->holder->user == user;
    return held == user->held && claims == user->claims ? NULL : "a user's counts are wrong";
}

static const char *find_fault(const struct ledger *ledger)
{
    unsigned held = 0;
    const struct user *user;
    LIST_FOREACH (user, &ledger->users, link) {
        const char *fault = check_user(ledger, user);
        if (fault != NULL)
            return fault;
        held += user->held;
    }
    for (unsigned core = 0; core < ledger->machine->core_count; core++) {
        if ((ledger->lenders[core].count > 0) != set_has(ledger->lent, core) ||
            ledger->lenders[core].count > ledger_depth(ledger, core))
            return "a core is lent, and has no borrower";
        held -= ledger_depth(ledger, core);
    }
    return held == 0 ? NULL : "a core is entered for a lease record that does not have it";
}

claim_status ledger_check(const struct ledger *ledger)
{
    const char *fault = find_fault(ledger);
    return fault == NULL ? CLAIM_OK : FAIL(CLAIM_INVALID, "the ledger is inconsistent: %s", fault);
}
