#include "manager/ledger/ledger.h"

#include "base/error.h"
#include "manager/ledger/backlog.h"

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
    TAILQ_INIT(&ledger->line);
    TAILQ_INIT(&ledger->backlog);
    ledger->cores = allocate(machine->core_count * sizeof *ledger->cores);
    ledger->reserved = allocate(ledger->words * sizeof(core_word));
    ledger->busy = allocate(ledger->words * sizeof(core_word));
    ledger->team_cores = allocate(ledger->words * sizeof(core_word));
    ledger->lenders = allocate(machine->core_count * sizeof *ledger->lenders);
    ledger->lent = allocate(ledger->words * sizeof(core_word));
    return ledger->cores && ledger->lenders && ledger->lent && ledger->reserved &&
                   ledger->team_cores && ledger->busy
               ? CLAIM_OK
               : CLAIM_NO_MEMORY;
}

void ledger_finish(struct ledger *ledger)
{
    /* The holders live on, so neither their boards nor the record may hear of this. */
    ledger->on_change = NULL;
    for (struct holder *holder = TAILQ_FIRST(&ledger->holders), *next; holder; holder = next) {
        next = TAILQ_NEXT(holder, link);
        board_unmap(holder->board, holder->profile.numbering.count);
        holder->board = NULL;
        ledger_remove_holder(ledger, holder);
    }
    free(ledger->cores);
    free(ledger->reserved);
    free(ledger->busy);
    free(ledger->lenders);
    free(ledger->lent);
    free(ledger->team_cores);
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
    TAILQ_INIT(&holder->bookings);
    TAILQ_INSERT_TAIL(&ledger->holders, holder, link);
    return holder;
}

void ledger_remove_holder(struct ledger *ledger, struct holder *holder)
{
    ledger_cancel_requests(ledger, holder);
    for (struct booking *booking = TAILQ_FIRST(&holder->bookings), *next; booking; booking = next) {
        next = TAILQ_NEXT(booking, link);
        ledger_remove_booking(ledger, booking);
    }
    TAILQ_REMOVE(&ledger->holders, holder, link);
    ledger->holder_count--;
    if (--holder->user->holders == 0) {
        LIST_REMOVE(holder->user, link);
        free(holder->user);
    }
    board_unmap(holder->board, holder->profile.numbering.count);
    profile_finish(&holder->profile);
    free(holder);
}

static void count_claims(struct ledger *ledger, struct holder *holder, int change)
{
    holder->user->claims += (unsigned)change;
    ledger->claim_count += (unsigned)change;
}

struct booking *ledger_add_booking(struct ledger *ledger, struct holder *holder, uint64_t id,
                                   int64_t now)
{
    const size_t set_bytes = ledger->words * sizeof(core_word);
    struct booking *booking = allocate(sizeof *booking + (2 * HOLDING_SETS + 1) * set_bytes);
    if (booking == NULL)
        return NULL;
    booking->holder = holder;
    booking->id = id;
    booking->since = now;
    booking->favorite_core = NO_CORE;
    core_word *sets = holding_init(&booking->now, booking->sets, ledger->words);
    booking->idle_tiles = holding_init(&booking->before, sets, ledger->words);
    TAILQ_INSERT_TAIL(&holder->bookings, booking, link);
    count_claims(ledger, holder, 1);
    ledger->version++;
    return booking;
}

void ledger_remove_booking(struct ledger *ledger, struct booking *booking)
{
    if (booking->request != NULL)
        ledger_remove_request(ledger, booking->request);
    ledger_end_change(ledger, booking);
    SET_FOREACH (core, booking->now.cores, ledger->words)
        ledger_let_go(ledger, booking, core);
    TAILQ_REMOVE(&booking->holder->bookings, booking, link);
    count_claims(ledger, booking->holder, -1);
    ledger->version++;
    want_drop(booking->now.want);
    want_drop(booking->before.want);
    free(booking);
}

struct booking *ledger_find_booking(const struct holder *holder, uint64_t id)
{
    struct booking *booking;
    TAILQ_FOREACH (booking, &holder->bookings, link)
        if (booking->id == id && !booking->unconfirmed)
            break;
    return booking;
}

struct request *ledger_add_request(struct ledger *ledger, struct holder *holder,
                                   struct booking *booking, unsigned ask_count, int64_t seniority)
{
    const size_t size = sizeof(struct request) + ask_count * sizeof(struct ask);
    struct request *request = allocate(size + ledger->words * sizeof(core_word));
    if (request == NULL)
        return NULL;
    request->holder = holder;
    request->booking = booking;
    request->ask_count = ask_count;
    request->seniority = seniority;
    request->favorite_core = NO_CORE;
    request->index = NOT_ASKED;
    request->kept = (core_word *)(request->asks + ask_count);
    if (booking != NULL)
        booking->request = request;
    else
        count_claims(ledger, holder, (int)ask_count);

    struct request *junior;
    TAILQ_FOREACH (junior, &ledger->line, link)
        if (junior->seniority > seniority)
            break;
    if (junior != NULL)
        TAILQ_INSERT_BEFORE(junior, request, link);
    else
        TAILQ_INSERT_TAIL(&ledger->line, request, link);
    return request;
}

void ledger_remove_request(struct ledger *ledger, struct request *request)
{
    backlog_release(ledger, request->holder);
    TAILQ_REMOVE(&ledger->line, request, link);
    if (request->booking != NULL)
        request->booking->request = NULL;
    else
        count_claims(ledger, request->holder, -(int)request->ask_count);
    ledger->version += request_waits(request);
    for (unsigned i = 0; i < request->ask_count; i++)
        want_drop(request->asks[i].want);
    free(request);
}

void ledger_cancel_requests(struct ledger *ledger, struct holder *holder)
{
    backlog_release(ledger, holder);
    for (struct request *request = TAILQ_FIRST(&ledger->line), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->holder == holder)
            ledger_remove_request(ledger, request);
    }
}

struct booking *ledger_find_on_core(const struct ledger *ledger, unsigned core,
                                    const struct holder *holder)
{
    for (unsigned i = 0; i < ledger_depth(ledger, core); i++)
        if (ledger_booking_at(ledger, core, i)->holder == holder)
            return ledger_booking_at(ledger, core, i);
    return NULL;
}

bool ledger_user_has(const struct ledger *ledger, unsigned core, const struct user *user)
{
    for (unsigned i = 0; i < ledger_depth(ledger, core); i++)
        if (ledger_booking_at(ledger, core, i)->holder->user == user)
            return true;
    return false;
}

bool booking_has_loans(const struct ledger *ledger, const struct booking *booking)
{
    core_word shared = 0;
    for (unsigned word = 0; word < ledger->words; word++)
        shared |= booking_cores(booking, word) & ledger->lent[word];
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

static void strike_off(struct booking *booking, unsigned core)
{
    set_remove(booking->now.cores, core);
    set_remove(booking->before.cores, core);
    booking->holder->held--;
    booking->holder->user->held--;
}

static void wipe_post(const struct ledger *ledger, unsigned core)
{
    const struct ledger_core *entry = &ledger->cores[core];
    const struct holder *holder = entry->booking->holder;
    if ((entry->notices != 0 || entry->offered) && holder->board != NULL &&
        holder_knows(holder, core))
        board_wipe(holder_post(holder, core));
}

static struct booking **slot_of(struct lenders *lenders, const struct booking *lender)
{
    struct booking **slot = lenders->bookings;
    while (*slot != lender)
        slot++;
    return slot;
}

void ledger_book(struct ledger *ledger, struct booking *booking, unsigned core)
{
    struct lenders *lenders = &ledger->lenders[core];
    struct booking *last = ledger->cores[core].booking;
    struct booking *own = ledger_find_on_core(ledger, core, booking->holder);
    if (own == booking)
        return;
    if (own != NULL) {
        strike_off(own, core);
    } else if (last != NULL) {
        wipe_post(ledger, core);
        lenders->bookings[lenders->count++] = last;
        last->lent++;
    }
    if (own != NULL && own != last) {
        *slot_of(lenders, own) = booking;
        own->lent--;
        booking->lent++;
    } else {
        ledger->cores[core] = (struct ledger_core){.booking = booking};
    }
    booking->holder->held++;
    booking->holder->user->held++;
    announce(ledger, core);
}

void ledger_let_go(struct ledger *ledger, struct booking *booking, unsigned core)
{
    struct lenders *lenders = &ledger->lenders[core];
    struct booking *lender = booking;
    if (booking == ledger->cores[core].booking) {
        wipe_post(ledger, core);
        lender = lenders->count > 0 ? lenders->bookings[lenders->count - 1] : NULL;
        ledger->cores[core] = (struct ledger_core){.booking = lender};
    }
    if (lender != NULL) {
        lender->lent--;
        lenders->count--;
        for (struct booking **slot = slot_of(lenders, lender);
             slot < lenders->bookings + lenders->count; slot++)
            slot[0] = slot[1];
    }
    strike_off(booking, core);
    announce(ledger, core);
}

void ledger_release(struct ledger *ledger, unsigned core)
{
    ledger_let_go(ledger, ledger->cores[core].booking, core);
}

void ledger_end_change(struct ledger *ledger, struct booking *booking)
{
    SET_FOREACH (core, booking->before.cores, ledger->words)
        if (!set_has(booking->now.cores, core))
            ledger_let_go(ledger, booking, core);
    set_clear(booking->before.cores, ledger->words);
    booking->changing = false;
}

static const char *check_holder(const struct ledger *ledger, const struct holder *holder,
                                unsigned *claims)
{
    unsigned held = 0;
    const struct booking *booking;
    TAILQ_FOREACH (booking, &holder->bookings, link) {
        if (!booking->changing && set_size(booking->before.cores, ledger->words) > 0)
            return "a finished change still holds cores";
        unsigned lent = 0;
        for (unsigned word = 0; word < ledger->words; word++)
            for (core_word bits = booking_cores(booking, word); bits; bits &= bits - 1, held++) {
                if (ledger_find_on_core(ledger, word_first(word, bits), holder) != booking)
                    return "a booking has a core that is not entered as its own";
                lent += ledger->cores[word_first(word, bits)].booking != booking;
            }
        if (lent != booking->lent)
            return "a booking's count of lent cores is wrong";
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
    TAILQ_FOREACH (request, &ledger->line, link)
        if (request->holder->user == user && request->booking == NULL)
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
    return held == 0 ? NULL : "a core is entered for a booking that does not have it";
}

claim_status ledger_check(const struct ledger *ledger)
{
    const char *fault = find_fault(ledger);
    return fault == NULL ? CLAIM_OK : FAIL(CLAIM_INVALID, "the ledger is inconsistent: %s", fault);
}
