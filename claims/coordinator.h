/* The steps of a change, on host 0. The caller owns the claim's change, and holds no lock. */
#pragma once

#include "claims/host_claim.h"

/* Before gathering offers: forget the last one, and list the hosts where the claim has places. */
void coordinator_begin(struct claim *claim);
void coordinator_add_host(struct claim *claim, unsigned host);

/* From the offer: the coming places in order, and those that arrive and leave. */
void coordinator_plan(struct claim *claim);

/* Whether the coming places, or their sizes, differ from the present ones. */
bool coordinator_places_change(const struct claim *claim);

/* Have every host of the claim take a step. */
void coordinator_send_step(struct claim *claim, enum change_step_kind kind);

/* STEP_ADMIT and STEP_KEEP_NEW as one, after adopt_coming_places(), if no place leaves. */
void coordinator_admit_and_keep(struct claim *claim);

/* If the caller is an activity of another claim that may be paused, lend it the home's cores. */
void coordinator_lend_to_caller(struct claim *claim);
void coordinator_end_loan(struct claim *claim);

/* Counts the changes of all this program's claims that gave a core up. */
uint64_t coordinator_epoch(void);
