#include "manager/policy/buffers.h"

#include <stdint.h>
#include <stdlib.h>

struct buffer_link {
    struct buffer_link *previous;
    uint64_t data[];
};

void *buffers_add(struct buffers *buffers, size_t count, size_t size)
{
    struct buffer_link *link = calloc(1, sizeof *link + count * size);
    if (link == NULL) {
        buffers->failed = true;
        return NULL;
    }
    link->previous = buffers->last;
    buffers->last = link;
    return link->data;
}

void buffers_free(struct buffers *buffers)
{
    for (struct buffer_link *link = buffers->last, *previous; link != NULL; link = previous) {
        previous = link->previous;
        free(link);
    }
    *buffers = (struct buffers){0};
}
