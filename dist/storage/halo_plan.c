#include "dist/storage/halo_plan.h"

#include <stdlib.h>

/* For a list that doubles whenever its length is a power of two. NULL if there is no memory. */
static void *with_room_for_one_more(void *list, size_t count, size_t size)
{
    return (count & (count - 1)) == 0 ? realloc(list, (2 * count + 1) * size) : list;
}

static struct halo_neighbour *neighbour_for(struct halo_plan *plan, unsigned part_index)
{
    for (unsigned i = 0; i < plan->count; i++)
        if (plan->neighbours[i].part_index == part_index)
            return &plan->neighbours[i];
    struct halo_neighbour *list =
        with_room_for_one_more(plan->neighbours, plan->count, sizeof *list);
    if (list == NULL)
        return NULL;
    plan->neighbours = list;
    list[plan->count] = (struct halo_neighbour){.part_index = part_index};
    return &list[plan->count++];
}

bool halo_plan_add(struct halo_plan *plan, unsigned neighbour, bool is_sent,
                   const struct strided *copy)
{
    struct halo_neighbour *entry = neighbour_for(plan, neighbour);
    if (entry == NULL)
        return false;
    struct halo_stream *stream = is_sent ? &entry->sends : &entry->receives;
    struct strided *copies = with_room_for_one_more(stream->copies, stream->count, sizeof *copies);
    if (copies == NULL)
        return false;
    stream->copies = copies;
    copies[stream->count++] = *copy;
    stream->bytes += copy->bytes;
    return true;
}

void halo_plan_free(struct halo_plan *plan)
{
    for (unsigned i = 0; i < plan->count; i++) {
        free(plan->neighbours[i].sends.copies);
        free(plan->neighbours[i].receives.copies);
    }
    free(plan->neighbours);
}
