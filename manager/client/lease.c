#include "manager/client/lease.h"

#include "manager/client/client.h"
#include "manager/client/link_socket.h"
#include "manager/client/messages.h"
#include "manager/client/release.h"
#include "os-shim/sleep.h"

#include <stdlib.h>

static struct shared_page *_Atomic shared_page; /* the client's, for use without its lock */
static _Thread_local unsigned last_available;

unsigned lease_last_available(void)
{
    return last_available;
}

struct core_mailbox *lease_mailboxes(void)
{
    /* Relaxed: a caller has a lease, and so is ordered after the store. */
    return atomic_load_explicit(&shared_page, memory_order_relaxed)->mailboxes;
}

_Atomic uint32_t *lease_unattended_word(void)
{
    return &atomic_load(&shared_page)->unattended_word;
}

uint64_t lease_id(const struct lease *lease)
{
    return lease->id;
}

const struct grant *lease_grant(const struct lease *lease)
{
    return &lease->grant;
}

static uint64_t epoch_of(const struct client *client)
{
    return atomic_load_explicit(&client->epoch, memory_order_relaxed);
}

static void list_grant(struct lease *lease)
{
    const unsigned words = lease->client->words;
    unsigned *tiles = lease->lists + lease->client->machine->core_count;
    lease->grant = (struct grant){
        .alternative = lease->now.alternative,
        .core_count = set_list(lease->now.cores, words, lease->lists),
        .tile_count = set_list(lease->now.tiles, words, tiles),
        .cores = lease->lists,
        .tiles = tiles,
        .home_tile = lease->now.home_tile,
    };
}

/* `epoch` is from before the request. Places that it had to keep may be free to go next time. */
static void settle(struct lease *lease, uint64_t epoch, bool sticky)
{
    list_grant(lease);
    const struct demand *demand = holding_demand(&lease->now);
    const bool overgrown =
        lease->grant.core_count > demand->max_cores || lease->grant.tile_count > demand->max_places;
    lease->settled_for = lease->now.want->constraint;
    lease->settled_epoch = epoch;
    lease->settled_if_sticky = (sticky || overgrown) && lease->grant.tile_count > 1;
}

static void destroy(struct lease *lease)
{
    set_remove(lease->client->slots, shared_page_slot(lease->id));
    want_drop(lease->now.want);
    want_drop(lease->before.want);
    free(lease->lists);
    free(lease);
}

static claim_status create(struct client *client, const claim_constraint *want, struct lease **out)
{
    unsigned word = 0;
    while (word < LIMIT_CLAIMS / WORD_BITS && ~client->slots[word] == 0)
        word++;
    if (word == LIMIT_CLAIMS / WORD_BITS)
        return FAIL(CLAIM_NOT_ENOUGH_RESOURCES, "a user may have at most %d claims", LIMIT_CLAIMS);
    const unsigned slot = word_first(word, ~client->slots[word]);

    const size_t set_bytes = client->words * sizeof(core_word);
    struct lease *lease = calloc(1, sizeof *lease + (2 * HOLDING_SETS + 1) * set_bytes);
    if (lease == NULL)
        return FAIL_NO_MEMORY("a claim");
    set_add(client->slots, slot);
    lease->client = client;
    lease->id = ++client->serial * LIMIT_CLAIMS + slot;
    lease->unsettled = &client->shared_page->unsettled[slot];
    atomic_store_explicit(&client->shared_page->in_the_way[slot], false, memory_order_relaxed);
    core_word *sets = holding_init(&lease->now, lease->sets, client->words);
    lease->idle_tiles = holding_init(&lease->before, sets, client->words);
    lease->lists = malloc(((size_t)client->machine->core_count + client->machine->tile_count) *
                          sizeof *lease->lists);
    const claim_status status =
        lease->lists == NULL ? FAIL_NO_MEMORY("a claim")
                             : want_from_constraint(&client->wants, want, &lease->before.want);
    if (status == CLAIM_OK)
        *out = lease;
    else
        destroy(lease);
    return status;
}

static claim_status open_all(size_t count, const claim_constraint *const *wants, struct lease **out)
{
    struct client *client;
    claim_status status = client_of_process(&client);
    if (status != CLAIM_OK)
        return status;
    atomic_store(&shared_page, client->shared_page);
    client_look(client);

    size_t created = 0;
    while (created < count && (status = create(client, wants[created], &out[created])) == CLAIM_OK)
        created++;
    const uint64_t epoch = epoch_of(client);
    struct call call = {.leases = out, .count = count};
    if (status == CLAIM_OK)
        status = client_call(client, &call);
    last_available = call.available;
    for (size_t i = 0; i < created; i++)
        if (status == CLAIM_OK) {
            settle(out[i], epoch, false);
        } else {
            destroy(out[i]);
            out[i] = NULL;
        }
    return status;
}

claim_status lease_open(size_t count, const claim_constraint *const *wants, struct lease **out)
{
    for (size_t i = 0; i < count; i++)
        if (wants[i] == NULL)
            return constraint_check(NULL);
    if (count == 0)
        return CLAIM_OK;
    client_lock();
    const claim_status status = open_all(count, wants, out);
    client_unlock();
    return status;
}

/* Takes the lock, unless the lease is the parent's in the child of a fork. */
static bool enter(const struct lease *lease)
{
    client_lock();
    if (!client_is_inherited(lease->client))
        return true;
    client_unlock();
    return false;
}

static struct wire_buffer *begin_about(const struct lease *lease, enum wire_type type)
{
    struct wire_buffer *message = client_begin(lease->client, type);
    wire_put_number(message, lease->id);
    return message;
}

/* claimsd will tell the other leases that cores are free, but their next reinvade may come first.
 */
static void unsettle_others(struct lease *lease)
{
    if (lease->client->private_manager != NULL)
        return;
    atomic_fetch_add_explicit(&lease->client->epoch, 1, memory_order_relaxed);
    lease->settled_epoch++;
}

/* The client whose manager this thread has yet to tell of a release. */
static _Thread_local struct client *untold;

static void announce_releases(struct lease *lease)
{
    if (lease->has_released &&
        !(atomic_fetch_or(&lease->client->shared_page->releases, RELEASES_MARKED) &
          RELEASES_UNHEARD))
        untold = lease->client;
    lease->has_released = false;
}

/* The manager collects before it reads any message, so this one does for WIRE_RELEASED. */
static void tell_with_releases(const struct lease *lease, enum wire_type type)
{
    untold = NULL;
    begin_about(lease, type);
    client_tell(lease->client);
}

void lease_flush(void)
{
    release_wake();
    struct client *client = untold;
    if (client == NULL)
        return;
    untold = NULL;
    client_lock();
    if (client->channel != NULL && !client_is_inherited(client)) {
        socket_link_flush(client);
    } else if (!client_is_inherited(client)) {
        client_begin(client, WIRE_RELEASED);
        client_tell(client);
    }
    client_unlock();
}

void lease_close(struct lease *lease)
{
    if (!enter(lease))
        return;
    LIST_REMOVE(lease, link);
    SET_FOREACH (core, lease->now.cores, lease->client->words)
        release_core(lease, core, false);
    announce_releases(lease);
    unsettle_others(lease);
    tell_with_releases(lease, WIRE_CLOSE);
    destroy(lease);
    client_unlock();
    release_wake();
}

static bool is_time_to_look(const struct client *client)
{
    return clock_coarse_ns() >= atomic_load_explicit(&client->next_look, memory_order_relaxed);
}

__attribute__((noinline)) static void look(const struct lease *lease)
{
    if (!enter(lease))
        return;
    if (is_time_to_look(lease->client))
        client_look(lease->client);
    client_unlock();
}

bool lease_is_settled(struct lease *lease, const claim_constraint *want, bool sticky)
{
    if (is_time_to_look(lease->client))
        look(lease);
    return !atomic_load_explicit(lease->unsettled, memory_order_relaxed) &&
           lease->settled_epoch == epoch_of(lease->client) &&
           (sticky || !lease->settled_if_sticky) && lease->settled_for != NULL && want != NULL &&
           constraint_equal(lease->settled_for, want);
}

bool lease_has_news(struct lease *lease)
{
    return !lease_is_settled(lease, lease->settled_for, true);
}

bool lease_is_in_the_way(const struct lease *lease)
{
    return atomic_load(&lease->client->shared_page->in_the_way[shared_page_slot(lease->id)]);
}

uint32_t lease_openings(void)
{
    const struct shared_page *page = atomic_load(&shared_page);
    return page != NULL ? atomic_load(&page->openings) : 0;
}

void lease_describe(struct lease *lease, const struct job_part *part)
{
    if (!enter(lease))
        return;
    if (!job_part_equal(&lease->part, part)) {
        lease->part = *part;
        job_part_put(begin_about(lease, WIRE_JOB_PART), part);
        client_tell(lease->client);
    }
    client_unlock();
}

static claim_status prepare_request(struct lease *lease, const claim_constraint *want,
                                    const struct lease_terms *terms)
{
    const struct client *client = lease->client;
    struct holding *next = &lease->before;
    if (lease->changing)
        return FAIL(CLAIM_BUSY, "another change of the claim is under way");
    next->home_tile = terms->kept_count > 0 ? terms->kept_tiles[0] : lease->now.home_tile;
    set_clear(next->kept, client->words);
    for (unsigned i = 0; i < terms->kept_count; i++) {
        const unsigned tile = terms->kept_tiles[i];
        if (tile >= client->machine->tile_count || !set_has(lease->now.tiles, tile))
            return FAIL(CLAIM_INVALID, "the claim cannot keep tile %u, which it does not have",
                        tile);
        set_add(next->kept, tile);
    }
    want_drop(next->want);
    next->want = NULL;
    return want_from_constraint(&lease->client->wants, want, &next->want);
}

static bool asks_for_what_it_has(const struct lease *lease)
{
    const struct client *client = lease->client;
    if (!want_equal(lease->before.want, lease->now.want))
        return false;
    SET_FOREACH (core, lease->now.cores, client->words)
        if (!hwloc_bitmap_intersects(client->machine->cores[core].cpus, client->cpus))
            return false;
    return true;
}

static claim_status ask(struct lease *lease, const struct lease_terms *terms)
{
    struct call call; /* not cleared, as most of it is room for a reason */
    call.leases = &lease;
    call.count = 1;
    call.terms = terms;
    call.optional = asks_for_what_it_has(lease);
    const claim_status status = client_call(lease->client, &call);
    last_available = call.available;
    if (status != CLAIM_SYSTEM || !call.optional)
        return status;
    /* Between managers, the program keeps running on what it has. */
    atomic_store_explicit(lease->unsettled, false, memory_order_relaxed);
    return CLAIM_OK;
}

claim_status lease_request(struct lease *lease, const claim_constraint *want,
                           const struct lease_terms *terms)
{
    if (!enter(lease))
        return FAIL(CLAIM_INVALID, "the claim belongs to the parent of this process");
    struct client *client = lease->client;
    if (is_time_to_look(client))
        client_look(client);
    const uint64_t epoch = epoch_of(client);
    claim_status status = prepare_request(lease, want, terms);
    if (status == CLAIM_OK)
        status = ask(lease, terms);
    if (status == CLAIM_OK)
        settle(lease, epoch, terms->sticky);
    client_unlock();
    return status;
}

static bool is_leaving(const struct lease *lease, unsigned core)
{
    return lease->changing && set_has(lease->before.cores, core) &&
           !set_has(lease->now.cores, core);
}

static void release_leaving_cores(struct lease *lease)
{
    SET_FOREACH (core, lease->before.cores, lease->client->words)
        if (is_leaving(lease, core))
            release_core(lease, core, false);
    if (lease->has_released)
        unsettle_others(lease);
    announce_releases(lease);
}

static void end_change(struct lease *lease, enum wire_type type)
{
    if (!enter(lease))
        return;
    if (lease->changing) {
        if (type == WIRE_ABORT) {
            holding_swap(&lease->now, &lease->before);
            lease->settled_for = NULL;
            list_grant(lease);
        }
        release_leaving_cores(lease);
        lease->changing = false;
        /* A plain lease is posted no notices, so its next request can stand in for the commit. */
        if (type == WIRE_ABORT || holding_elasticity(&lease->now) != PLAIN)
            tell_with_releases(lease, type);
    }
    client_unlock();
}

void lease_commit(struct lease *lease)
{
    end_change(lease, WIRE_COMMIT);
}

void lease_abort(struct lease *lease)
{
    end_change(lease, WIRE_ABORT);
}

bool lease_accept(struct lease *lease, unsigned core)
{
    /* Under the lock, so that a greeting has either the core or no offer of it. */
    if (!enter(lease))
        return false;
    const bool taken =
        handover_take(&lease->client->shared_page->mailboxes[core].word, lease->id, lease->id);
    if (taken)
        set_add(lease->now.cores, core);
    client_unlock();
    return taken;
}

void lease_give_back(struct lease *lease, unsigned core, bool idle)
{
    if (!enter(lease))
        return;
    struct client *client = lease->client;
    if (set_has(lease->now.cores, core)) {
        set_remove(lease->now.cores, core);
        set_remove(lease->before.cores, core);
        if (idle)
            set_add(lease->idle_tiles, client->machine->cores[core].tile);
        release_core(lease, core, idle);
        announce_releases(lease);
    }
    client_unlock();
}

void lease_want_more(struct lease *lease, unsigned tile)
{
    if (!enter(lease))
        return;
    if (set_has(lease->idle_tiles, tile)) {
        set_remove(lease->idle_tiles, tile);
        wire_put_number(begin_about(lease, WIRE_WANT_MORE), tile);
        client_tell(lease->client);
    }
    client_unlock();
}

void lease_release_before_commit(unsigned core, uint64_t ticket)
{
    client_lock();
    struct client *client;
    struct lease *lease =
        client_of_process(&client) == CLAIM_OK ? LIST_FIRST(&client->leases) : NULL;
    for (; lease != NULL; lease = LIST_NEXT(lease, link))
        if (is_leaving(lease, core) &&
            handover_read(&lease_mailboxes()[core].word).party == ticket) {
            set_remove(lease->before.cores, core);
            release_core(lease, core, false);
        }
    client_unlock();
}
