/* A program that resizes a lone claim again and again sleeps during each request. Its CPU is then
 * the quickest for claimsd to wake on, but the kernel picks an idle one, which must first be woken
 * itself. So claimsd keeps to that program's CPU while this lasts. */
#pragma once

#include "os-shim/job_mask.h"
#include "os-shim/manager/manager.h"

/* All zero at first. */
struct escort {
    bool bound;
    unsigned cpu;
    int64_t until;        /* the end of the run of requests, if no other comes */
    union cpu_mask usual; /* while bound */
};

/* Call it after each decision, with whether a request had come. Returns by when to call it again.
 */
int64_t escort_update(struct escort *escort, const struct manager *manager, bool asked);
