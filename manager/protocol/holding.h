/* What a lease holds and on which terms. A client and its manager each keep one, and a second for
 * the state before an open change. */
#pragma once

#include "manager/protocol/grant.h"
#include "manager/protocol/want.h"
#include "manager/protocol/wire.h"

struct holding {
    struct want *want; /* owned; NULL for cores known only from the last manager's record */
    unsigned alternative;
    unsigned home_tile;
    core_word *cores, *tiles;
    core_word *kept; /* the tiles that its last request had to keep; all of them if it was sticky */
};

enum { HOLDING_SETS = 3 };

/* `sets` is HOLDING_SETS empty sets. Returns what follows them. */
core_word *holding_init(struct holding *holding, core_word *sets, unsigned words);

void holding_swap(struct holding *a, struct holding *b);

/* The alternative in force. There must be a want. */
static inline const struct demand *holding_demand(const struct holding *holding)
{
    return &holding->want->demands[holding->alternative];
}

static inline enum elasticity holding_elasticity(const struct holding *holding)
{
    return holding->want != NULL ? holding_demand(holding)->elasticity : PLAIN;
}

/* All but the want, which holding_get() needs to have been set. */
void holding_put(struct wire_buffer *buffer, const struct holding *holding, unsigned words);
void holding_get(struct wire_reader *reader, struct holding *holding, unsigned core_count,
                 unsigned tile_count);
