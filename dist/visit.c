#include "dist/visit.h"

#include "base/error.h"
#include "base/handle.h"
#include "runtime/host.h"

#include <claims.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES_WORTH_A_TRIP = 1 << 20 };

enum progress { NOT_SENT, SENT, DONE, FAILED };

struct errand {
    visit_fn *fn;
    unsigned seat;
    unsigned sender;         /* a host */
    unsigned char *progress; /* by seat, in the sender's memory */
    alignas(max_align_t) char arg[];
};

struct tour {
    const struct visit *visit;
    struct errand *errand;
    unsigned own_seat;
    claim_status status;
};

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    const claim_status status = errand->fn(errand->seat, errand->arg, true);
    if (errand->sender == host_self())
        errand->progress[errand->seat] = status == CLAIM_OK ? DONE : FAILED;
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static void send_errand(unsigned seat, void *arg)
{
    struct tour *tour = arg;
    const claim_place place = tour->visit->layout->seats[seat].place;
    if (place.id == claim_here().id) {
        tour->own_seat = seat;
        return;
    }
    tour->errand->seat = seat;
    tour->errand->progress[seat] = SENT;
    claim_at_async(place, run_errand, tour->errand, sizeof *tour->errand + tour->visit->size);
}

/* After a CLAIM_NO_SUCH_PLACE: if closed places were the only cause, do their errands here. */
static claim_status stand_in(const struct tour *tour)
{
    const struct visit *visit = tour->visit;
    const unsigned char *progress = tour->errand->progress;
    for (unsigned seat = 0; seat < visit->layout->count; seat++)
        if (progress[seat] != NOT_SENT &&
            (progress[seat] == FAILED ||
             handle_host(visit->layout->seats[seat].place.id) != host_self()))
            return CLAIM_NO_SUCH_PLACE;
    claim_status status = CLAIM_OK;
    for (unsigned seat = 0; seat < visit->layout->count && status == CLAIM_OK; seat++)
        if (progress[seat] == SENT) {
            memcpy(tour->errand->arg, visit->arg, visit->size);
            status = visit->fn(seat, tour->errand->arg, true);
        }
    return status;
}

static claim_status visit_from_inside(const struct visit *visit)
{
    struct errand *errand = calloc(1, sizeof *errand + visit->size + visit->layout->count);
    if (errand == NULL)
        return FAIL_NO_MEMORY("work on an array");
    errand->fn = visit->fn;
    errand->sender = host_self();
    errand->progress = (unsigned char *)errand->arg + visit->size;
    memcpy(errand->arg, visit->arg, visit->size);

    struct tour tour = {visit, errand, NO_SEAT, CLAIM_OK};
    claim_scope scope;
    claim_finish_begin(&scope);
    layout_each_seat(visit->layout, &visit->window, visit->replicas, send_errand, &tour);
    if (tour.own_seat != NO_SEAT) {
        errand->seat = tour.own_seat;
        run_errand(errand);
    }
    claim_status status = claim_finish_end(&scope);
    if (status == CLAIM_NO_SUCH_PLACE)
        status = stand_in(&tour);
    free(errand);
    return status;
}

static void visit_from_home(void *visit)
{
    const claim_status status = visit_from_inside(visit);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

claim_status visit_places(const struct visit *visit)
{
    if (claim_current().id == visit->claim.id)
        return visit_from_inside(visit);
    struct visit own = *visit;
    return claim_infect(visit->claim, visit_from_home, &own, 0);
}

static void visit_from_afar(unsigned seat, void *arg)
{
    struct tour *tour = arg;
    if (tour->status == CLAIM_OK)
        tour->status = tour->visit->fn(seat, tour->visit->arg, false);
}

claim_status visit_to_transfer(const struct visit *visit, size_t bytes)
{
    /* In a team the other cores are taken. */
    if (bytes >= BYTES_WORTH_A_TRIP && claim_team_size() == 1)
        return visit_places(visit);
    struct tour tour = {.visit = visit};
    layout_each_seat(visit->layout, &visit->window, visit->replicas, visit_from_afar, &tour);
    return tour.status;
}
