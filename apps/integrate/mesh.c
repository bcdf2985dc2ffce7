#include "mesh.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

void mesh_finish(struct mesh *mesh)
{
    free(mesh->open);
}

static void append(struct mesh *mesh, const struct interval *interval)
{
    if (mesh->count == mesh->capacity) {
        const size_t capacity = 2 * mesh->capacity + 1024;
        struct interval *open = reallocarray(mesh->open, capacity, sizeof *open);
        if (open == NULL) {
            mesh->out_of_memory = true;
            return;
        }
        mesh->open = open;
        mesh->capacity = capacity;
    }
    mesh->open[mesh->count++] = *interval;
}

void mesh_add_known(struct mesh *mesh, const struct interval *interval)
{
    append(mesh, interval);
    mesh->known = mesh->count;
}

/* In a narrower part, more than one node would round to the edge. */
static bool has_room(double low, double high, unsigned parts)
{
    const double spacing = DBL_EPSILON * (-low > high ? -low : high) + 1e-300;
    return high - low >= 512 * spacing * parts;
}

void mesh_add_parts(struct mesh *mesh, double low, double high, unsigned parts, double hidden)
{
    while (parts > 1 && !has_room(low, high, parts))
        parts--;
    const double width = high / parts - low / parts;
    for (unsigned left = parts; left > 0; left--) {
        const double next = left == 1 ? high : low + width;
        append(mesh, &(struct interval){.low = low, .high = next, .hidden = hidden});
        low = next;
    }
}

static void add_parts_of(struct mesh *mesh, struct interval whole)
{
    enum { ZOOM = 10 };
    if (whole.parts > 0 || !has_room(whole.low, whole.high, 2 * ZOOM)) {
        mesh_add_parts(mesh, whole.low, whole.high, whole.parts > 0 ? whole.parts : 2,
                       whole.hidden);
        return;
    }
    const double step = whole.high / ZOOM - whole.low / ZOOM, focus = ZOOM * (double)whole.focus;
    const double low = focus < 1 ? whole.low : whole.low + (focus - 0.5) * step;
    const double high = focus > ZOOM - 1 ? whole.high : whole.low + (focus + 0.5) * step;
    if (low > whole.low)
        mesh_add_parts(mesh, whole.low, low, 1, whole.hidden);
    mesh_add_parts(mesh, low, high, 1, whole.hidden);
    if (high < whole.high)
        mesh_add_parts(mesh, high, whole.high, 1, whole.hidden);
}

static void add(struct totals *totals, const struct interval *interval)
{
    totals->value += interval->value;
    totals->magnitude += interval->magnitude;
    totals->error += interval->error;
    totals->hidden += interval->hidden;
    totals->noise_squared += (long double)interval->noise * interval->noise;
}

const struct interval *mesh_review(struct mesh *mesh, struct totals *open)
{
    *open = (struct totals){0};
    size_t kept = 0;
    for (size_t i = 0; i < mesh->count; i++) {
        struct interval *interval = &mesh->open[i];
        if (isnan(interval->value))
            return interval;
        if (interval->error + interval->hidden > 0 && has_room(interval->low, interval->high, 2)) {
            add(open, interval);
            mesh->open[kept++] = *interval;
            continue;
        }
        /* The interval is too narrow to split. The rule's own estimate then covers a pole, and any
         * jump that its points have seen. */
        if (isinf(interval->hidden) || interval->hidden < KRONROD_EVALUATIONS * interval->error)
            interval->hidden = 0;
        add(&mesh->closed, interval);
        if (interval->error > mesh->worst_narrow.error)
            mesh->worst_narrow = *interval;
    }
    mesh->known = mesh->count = kept;
    return NULL;
}

bool mesh_split(struct mesh *mesh, double threshold, size_t most)
{
    /* Gather those to split at the end. */
    size_t kept = 0, cost = 0;
    for (size_t i = 0; i < mesh->count; i++) {
        const struct interval interval = mesh->open[i];
        if (interval.error + interval.hidden > threshold) {
            cost += (interval.parts > 0 ? interval.parts : 3) * kronrod_cost(&interval);
        } else {
            mesh->open[i] = mesh->open[kept];
            mesh->open[kept++] = interval;
        }
    }
    if (cost > most)
        return false;
    mesh->known = kept;
    for (size_t i = kept, end = mesh->count; i < end && !mesh->out_of_memory; i++) {
        const size_t first_part = mesh->count;
        add_parts_of(mesh, mesh->open[i]);
        for (size_t part = first_part; part < mesh->count; part++)
            mesh->open[part].cancels = mesh->open[i].cancels;
        mesh->open[i] = mesh->open[--mesh->count];
    }
    return true;
}
