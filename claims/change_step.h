/* The steps of a change, as the coordinator sends them to the hosts of a claim. */
#pragma once

#include <claims/types.h>

enum change_step_kind {
    STEP_DECLINE,
    STEP_ADMIT, /* add the new places and cores beside the old ones */
    STEP_CLOSE_LEAVING,
    STEP_REOPEN_LEAVING,
    STEP_CLOSE_ARRIVING,
    STEP_DRAIN, /* the closed places */
    /* For the last three, what goes has been drained, and no team is running. Afterwards nothing
     * runs on the cores that went. */
    STEP_KEEP_NEW,
    STEP_KEEP_OLD,
    STEP_RETREAT,
};

struct change_step {
    enum change_step_kind kind;
    bool admits_too;           /* a STEP_KEEP_NEW with no STEP_ADMIT before it */
    bool keeps_order;          /* so `order` is left out */
    struct claim *coordinator; /* valid on host 0, even after its handle has closed */
    uint64_t claim_id;
    /* The whole claim after the step. */
    bool elastic;
    unsigned cores, alternative, count;
    uint64_t order[];
};

static inline size_t change_step_size(size_t places)
{
    return sizeof(struct change_step) + places * sizeof(uint64_t);
}
