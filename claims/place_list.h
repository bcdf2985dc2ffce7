/* A claim's places over all hosts, with the size of each. */
#pragma once

#include <claims/types.h>

struct place_share {
    claim_place place;
    unsigned cores; /* at least 1, even for a place that is paused */
    unsigned node;  /* an index into machine_of_process()'s nodes */
};

/* A claim's places in order, home first. */
struct place_list {
    unsigned count;
    struct place_share *shares;
    bool changing; /* from listener_places(): a change is open, and these are the old places */
};
