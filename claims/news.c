#include "claims/news.h"

#include "claims/claim.h"
#include "manager/client/lease.h"
#include "net/call.h"
#include "net/link.h"
#include "os-shim/sleep.h"

static _Atomic uint64_t from_all;
static _Atomic uint32_t from_host[MOST_HOSTS];

/* One more than lease_openings() when room was first awaited; 0 while it is not. */
static _Atomic uint64_t awaits_room_since;

uint64_t news_count(void)
{
    return atomic_load(&from_all);
}

uint32_t news_count_from(unsigned host)
{
    return atomic_load(&from_host[host]);
}

void news_note_release(unsigned host)
{
    atomic_fetch_add(&from_host[host], 1);
}

static claim_status on_news(void *host)
{
    atomic_fetch_add(&from_host[*(const unsigned *)host], 1);
    atomic_fetch_add(&from_all, 1);
    return CLAIM_OK;
}

/* Once between two requests. A claim that is locked is looked at the next time. */
static bool take_news(struct claim *claim)
{
    struct local_claim *local = &claim->local;
    if (atomic_load(&local->id) == 0 || pthread_mutex_trylock(&local->lock) != 0)
        return false;
    pthread_mutex_lock(&local->lease_lock);
    const bool has_news = local->lease != NULL && !local->frozen &&
                          !claim->host_claim.has_sent_news && lease_has_news(local->lease);
    pthread_mutex_unlock(&local->lease_lock);
    claim->host_claim.has_sent_news |= has_news;
    unlock_claim(claim);
    return has_news;
}

/* Such news is spaced out, since each time the job asks all its hosts. */
static bool take_news_of_room(void)
{
    static int64_t next_ns; /* the polling thread's */
    const uint64_t since = atomic_load(&awaits_room_since);
    if (since == 0 || since == (uint64_t)lease_openings() + 1 || clock_coarse_ns() < next_ns)
        return false;
    next_ns = clock_coarse_ns() + POLL_NS;
    atomic_store(&awaits_room_since, 0);
    return true;
}

static void send_any_news(void)
{
    bool has_news = take_news_of_room();
    for (struct local_claim *each = local_claim_newest(); each != NULL; each = each->older)
        has_news |= take_news((struct claim *)each);
    const unsigned self = host_self();
    if (has_news)
        (void)host_post(0, on_news, &self, sizeof self); /* so small a closure needs no memory */
}

void news_expect(bool of_room)
{
    link_set_watcher(send_any_news);
    uint64_t none = 0;
    if (of_room)
        atomic_compare_exchange_strong(&awaits_room_since, &none, (uint64_t)lease_openings() + 1);
}
