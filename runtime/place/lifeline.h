/* Lifelines, after X10's: the few places with which a place trades activities that may run
 * anywhere.
 *
 * Two places have one if their indices differ in one bit, so work reaches any place in a
 * logarithmic number of steps. A place counts each neighbour as hungry until work has passed
 * between them, and again once the neighbour has run dry and said so. An idle place thus asks once,
 * and then sleeps. */
#pragma once

#include "runtime/place/place.h"

/* List the neighbours again if the claim has changed. All of them are then hungry. */
void lifelines_refresh(struct place *place);

/* Note that a neighbour has asked for work, or has sent some. Both return its bit, or 0 if it is no
 * neighbour. */
uint32_t lifeline_note_request(struct place *place, uint64_t neighbour);
uint32_t lifeline_note_delivery(struct place *place, uint64_t neighbour);
