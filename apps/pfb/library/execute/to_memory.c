#include "to_memory.h"

#include <claims.h>
#include <stdlib.h>
#include <string.h>

struct block_message {
    double *memory;
    struct cell_box whole, block;
    double cells[];
};

static void copy_rows(const struct block_message *where, const double *cells)
{
    const size_t *count = where->block.count;
    for (size_t z = 0; z < count[PFB_Z]; z++)
        for (size_t y = 0; y < count[PFB_Y]; y++, cells += count[PFB_X])
            memcpy(where->memory + box_row(&where->whole, &where->block, y, z), cells,
                   count[PFB_X] * sizeof *cells);
}

static void receive_block(void *arg)
{
    const struct block_message *message = arg;
    copy_rows(message, message->cells);
}

/* Waiting for each block keeps a fast reader from filling the owner's memory with messages. */
static void send_block(claim_place owner, const struct block_message *where, const double *cells,
                       struct pfb_fault *fault)
{
    const size_t bytes = cells_in(where->block.count) * sizeof *cells;
    struct block_message *message = malloc(sizeof *message + bytes);
    if (message == NULL) {
        fail_memory(fault);
        return;
    }
    *message = *where;
    memcpy(message->cells, cells, bytes);
    claim_scope scope;
    claim_finish_begin(&scope);
    claim_at_async(owner, receive_block, message, sizeof *message + bytes);
    free(message);
    succeeded(fault, claim_finish_end(&scope));
}

void store_in_memory(const struct field_graph *graph, const struct field_output *output,
                     const struct cell_box *block, const double *cells, struct pfb_fault *fault)
{
    struct block_message where = {output->memory, .block = *block};
    memcpy(where.whole.count, shape_of(graph, output->node), sizeof where.whole.count);
    claim_place_info here;
    if (!succeeded(fault, claim_place_inspect(claim_here(), &here)))
        return;
    if (here.host == output->owner_host)
        copy_rows(&where, cells);
    else
        send_block(output->owner, &where, cells, fault);
}
