#include "runtime/observe/stats.h"

#include "base/lock.h"
#include "net/host.h"
#include "os-shim/sleep.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Invariant: busy_ns + waiting_ns + idle_ns is the sum of the times that its cores were held. */
struct place_stats {
    pthread_mutex_t lock;
    struct place_counts counts;
    int64_t since_ns, busy_ns, waiting_ns, idle_ns;
};

static struct place_stats *places;
static unsigned place_count;
static _Atomic unsigned own_host; /* host_self() is 0 again once the job has ended */
static _Atomic int64_t change_ns, move_ns;

bool stats_init(unsigned tile_count)
{
    places = calloc(tile_count, sizeof *places);
    for (; places != NULL && place_count < tile_count; place_count++)
        lock_init(&places[place_count].lock);
    return places != NULL;
}

/* A core with nothing to run counts as waiting for as long as an activity of the place waits. */
static void bring_up_to_date(struct place_stats *place)
{
    const struct place_counts *counts = &place->counts;
    const int64_t now = clock_now_ns(), length = now - place->since_ns;
    const int busy = MIN(counts->running, counts->cores),
              waiting = MIN(counts->waiting, counts->cores - busy);
    place->since_ns = now;
    place->busy_ns += busy * length;
    place->waiting_ns += waiting * length;
    place->idle_ns += (counts->cores - busy - waiting) * length;
}

void stats_add(unsigned tile, const struct place_counts *change)
{
    if (change->cores > 0)
        own_host = host_self();
    struct place_stats *place = &places[tile];
    pthread_mutex_lock(&place->lock);
    bring_up_to_date(place);
    place->counts.cores += change->cores;
    place->counts.running += change->running;
    place->counts.waiting += change->waiting;
    place->counts.steals += change->steals;
    place->counts.bytes += change->bytes;
    pthread_mutex_unlock(&place->lock);
}

void stats_add_span(bool is_move, int64_t length_ns)
{
    *(is_move ? &move_ns : &change_ns) += length_ns;
}

static double seconds(int64_t ns)
{
    return (double)ns * 1e-9;
}

void stats_print(void)
{
    for (unsigned tile = 0; tile < place_count; tile++) {
        struct place_stats *place = &places[tile];
        pthread_mutex_lock(&place->lock);
        bring_up_to_date(place);
        if (place->busy_ns + place->waiting_ns + place->idle_ns > 0)
            (void)fprintf(stderr,
                          "claims: host %u tile %u: busy %.3f s, waiting %.3f s, idle %.3f s, "
                          "%" PRIu64 " steals, %" PRIu64 " bytes sent\n",
                          own_host, tile, seconds(place->busy_ns), seconds(place->waiting_ns),
                          seconds(place->idle_ns), place->counts.steals, place->counts.bytes);
        pthread_mutex_unlock(&place->lock);
    }
    if (change_ns + move_ns > 0)
        (void)fprintf(stderr, "claims: changes took %.3f s, and moves of arrays %.3f s\n",
                      seconds(change_ns), seconds(move_ns));
}
