#include "runtime/place/ancestry.h"

#include "runtime/place/place.h"
#include "runtime/schedule/wait_graph.h"

/* The last entries are kept for claims and teams, which are few and must not go missing. */
enum { MOST_PLACES = MOST_ANCESTORS - 30 };

bool ancestry_has(const struct ancestry *ancestry, uint64_t id)
{
    for (uint32_t i = 0; i < ancestry->count; i++)
        if (ancestry->ids[i] == id)
            return true;
    return false;
}

bool ancestry_has_team(const struct ancestry *ancestry, uint64_t claim_id)
{
    return ancestry_has(ancestry, wait_id_of_team(claim_id));
}

static void add(struct ancestry *ancestry, uint64_t id)
{
    if (ancestry_has(ancestry, id))
        return;
    if (ancestry->count < (handle_kind(id) == HANDLE_PLACE ? MOST_PLACES : MOST_ANCESTORS))
        ancestry->ids[ancestry->count++] = id;
    else
        ancestry->overflowed = true;
}

static void add_place(struct ancestry *ancestry, const struct place *place)
{
    add(ancestry, place_handle(place).id);
    add(ancestry, atomic_load(&atomic_load(&place->claim)->id));
}

void ancestry_of_scope(const struct scope *scope, struct ancestry *out)
{
    out->count = out->overflowed = 0;
    out->finish = 0;
    for (const struct place *last = NULL; scope->parent != NULL; scope = scope->parent) {
        const struct place *place = scope->waiter != NULL ? worker_place(scope->waiter)
                                                          : ((const struct message *)scope)->place;
        if (place != NULL && place != last)
            add_place(out, last = place);
        if (out->finish == 0 && scope->waiter != NULL)
            out->finish = wait_id_of(scope);
        if (scope->team != NULL)
            add(out, wait_id_of_team(atomic_load(&scope->team->id)));
    }
    if (scope == &root_scope)
        return;
    const struct ancestry *beyond = ((const struct proxy_scope *)scope)->ancestry;
    out->overflowed |= beyond->overflowed;
    out->finish = out->finish != 0 ? out->finish : beyond->finish;
    for (uint32_t i = 0; i < beyond->count; i++)
        add(out, beyond->ids[i]);
}

void ancestry_of_caller(struct ancestry *out)
{
    ancestry_of_scope(this_worker->scope, out);
    if (worker_place(this_worker) != NULL)
        add_place(out, worker_place(this_worker));
}
