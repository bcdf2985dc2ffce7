/* Passing core slots between workers, and adding them to or taking them from a place. */
#pragma once

#include "runtime/schedule/place_scheduler.h"

/* Both under the group's lock. A holder is evicted, and becomes a stray. */
void crew_attach(struct crew *crew, struct seat *seat);

void crew_detach(struct crew *crew, struct seat *seat);

/* Detach the seat if `holder` (NULL for a vacant one) has it. The holder is then without a seat. */
bool crew_surrender(struct crew *crew, struct seat *seat, struct worker *holder);

/* Keep the other workers off the seats, from their next activity boundary until the monopoly is
 * ended or its holder leaves its seat. False if another has it, or the caller has lost its seat. */
bool crew_monopolize(struct worker *self);

void crew_end_monopoly(struct crew *crew, const struct worker *monopolist);

/* A spare takes its seat, if that is called. */
bool crew_answer(struct seat *seat, struct worker *self);

void crew_stop_searching(struct worker *self);

/* Give a WORKER_READY worker a seat at its place, now or when one comes free. */
void crew_find_seat(struct worker *worker);

/* Give up the seat, whether or not it has been taken away. Tasks stay in reach of thieves. */
void crew_leave(struct worker *self);

/* As crew_leave(), but only if a ready worker takes the seat. */
bool crew_give_way(struct worker *self);

/* True if the worker still holds its seat. Then it no longer has anyone's call for attention. */
bool crew_confirm_seat(struct worker *self);

/* The places that this crew serves have changed: send on what belongs elsewhere. */
void crew_resort(struct crew *crew);
