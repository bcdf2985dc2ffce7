#include "runtime/place/idle_lending.h"

#include "net/host.h"
#include "net/service_thread.h"
#include "os-shim/sleep.h"
#include "runtime/place/loan.h"

#include <unistd.h>

/* The first is well above the gaps in a claim's own work, which relief would delay. */
enum { IDLE_US = 50000, LENDING_LOOK_US = 2000 };

/* Over the groups' locks. A lender has seats when it is chosen under this, so its recall is later.
 */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned relieved_count;

static atomic_bool watched;

static bool is_paused(const struct group *group)
{
    return atomic_load(&group->elasticity) == BACKGROUND && atomic_load(&group->cores) == 0 &&
           atomic_load(&group->place_count) > 0;
}

static bool is_any_paused(void)
{
    const struct group *group = group_newest();
    while (group != NULL && !is_paused(group))
        group = group->older;
    return group != NULL;
}

static bool is_stuck(const struct group *group)
{
    for (unsigned i = 0; is_paused(group) && i < atomic_load(&group->place_count); i++)
        if (atomic_load(&atomic_load(&group->places[i])->crew.news) != 0)
            return true;
    return false;
}

struct pulse {
    uint32_t arrivals;
    bool at_work;
};

static struct pulse pulse_of(const struct group *group)
{
    struct pulse pulse = {0};
    for (unsigned i = 0; i < atomic_load(&group->place_count); i++) {
        struct crew *crew = &atomic_load(&group->places[i])->crew;
        pthread_mutex_lock(&crew->lock);
        pulse.arrivals += crew->own_arrivals;
        pulse.at_work |= crew->vacant_count < atomic_load(&crew->seat_count);
        pthread_mutex_unlock(&crew->lock);
    }
    return pulse;
}

/* A place with seats, of a claim that has been idle since the last call. */
static struct place *find_idle_place(void)
{
    struct place *found = NULL;
    for (struct group *group = group_newest(); group != NULL; group = group->older) {
        const struct pulse pulse = pulse_of(group);
        const bool idle = !pulse.at_work && pulse.arrivals == group->relief.arrivals_seen;
        group->relief.arrivals_seen = pulse.arrivals;
        for (unsigned i = 0; idle && found == NULL && i < atomic_load(&group->place_count); i++) {
            struct place *place = atomic_load(&group->places[i]);
            found = atomic_load(&place->crew.seat_count) > 0 ? place : NULL;
        }
    }
    return found;
}

static void set_lender(struct group *group, struct place *lender)
{
    pthread_mutex_lock(&group->lock);
    relieved_count += (unsigned)(lender != NULL) - (group->relief.lender != NULL);
    group->relief.lender = lender;
    if (lender != NULL)
        group->relief.lenders_arrivals = atomic_load(&lender->group)->relief.arrivals_seen;
    if (atomic_load(&group->cores) == 0)
        group_settle(group);
    pthread_mutex_unlock(&group->lock);
}

static void relieve_the_stuck(void)
{
    struct place *lender = find_idle_place();
    for (struct group *group = group_newest(); lender != NULL && group; group = group->older)
        if (is_stuck(group))
            set_lender(group, lender);
}

static void end_spent_relief(bool ends_if_idle)
{
    for (struct group *group = group_newest(); group != NULL; group = group->older) {
        if (group->relief.lender == NULL)
            continue;
        const struct pulse pulse = pulse_of(atomic_load(&group->relief.lender->group));
        if (pulse.arrivals != group->relief.lenders_arrivals || !is_paused(group) ||
            (ends_if_idle && !pulse.at_work))
            set_lender(group, NULL);
    }
}

static bool must_go_on_watching(void)
{
    if (is_any_paused())
        return true;
    atomic_store(&watched, false);
    return is_any_paused() && !atomic_exchange(&watched, true);
}

static void watch(void *arg)
{
    (void)arg;
    int64_t next_round = 0;
    for (bool lending = true; lending || must_go_on_watching();) {
        const int64_t now = clock_now_ns();
        const bool new_round = now >= next_round;
        pthread_mutex_lock(&lock);
        end_spent_relief(new_round);
        if (new_round) {
            next_round = now + IDLE_US * INT64_C(1000);
            relieve_the_stuck();
        }
        lending = relieved_count > 0;
        pthread_mutex_unlock(&lock);
        usleep(lending ? LENDING_LOOK_US : IDLE_US);
    }
}

void relief_watch(const struct group *group)
{
    if (is_paused(group) && host_count() > 1 && !atomic_exchange(&watched, true) &&
        service_start(watch, NULL) != CLAIM_OK)
        atomic_store(&watched, false);
}

void relief_recall(const struct place *place)
{
    if (host_count() == 1)
        return;
    pthread_mutex_lock(&lock);
    for (struct group *group = group_newest(); relieved_count > 0 && group; group = group->older)
        if (group->relief.lender == place)
            set_lender(group, NULL);
    pthread_mutex_unlock(&lock);
}
