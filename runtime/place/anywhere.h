/* Activities that any place of the claim may take. */
#pragma once

struct place;

/* For an idle worker of a place that has been sent work: if none is left, ask for more. */
void anywhere_ask_for_work(struct place *place);
