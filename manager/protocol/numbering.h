/* A process numbers the cores that were online when it started, and the manager those that are
 * online now. So the manager translates each core that a client names, is granted, or has a mailbox
 * for. Tiles are always the client's. */
#pragma once

#include "manager/protocol/wire.h"

struct numbering {
    unsigned count, words;            /* of the client's cores, and of its sets */
    unsigned *to_manager, *to_client; /* both NULL if its cores are the manager's first `count` */
    core_word *scratch;
};

static inline unsigned numbering_to_manager(const struct numbering *numbering, unsigned core)
{
    return numbering->to_manager != NULL ? numbering->to_manager[core] : core;
}

/* SET_END for a core that the client does not know. */
static inline unsigned numbering_to_client(const struct numbering *numbering, unsigned core)
{
    if (numbering->to_client != NULL)
        return numbering->to_client[core];
    return core < numbering->count ? core : SET_END;
}

/* The client's side. A simulated machine is the same in every process, so nothing is sent. */
void numbering_put(struct wire_buffer *buffer, const struct machine *machine);

/* Call numbering_finish() whether or not they succeed. */
claim_status numbering_get(struct wire_reader *reader, const struct machine *machine,
                           struct numbering *out);
claim_status numbering_alike(const struct machine *machine, struct numbering *out);
void numbering_finish(struct numbering *numbering);

/* Rewrites a set of the client's, which has room for the manager's `words`. */
void numbering_import(const struct numbering *numbering, core_word *cores, unsigned words);

/* The client's set for one of the manager's. Valid until the next import or export. */
core_word *numbering_export(const struct numbering *numbering, const core_word *cores,
                            unsigned words);
