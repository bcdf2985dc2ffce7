/* The beginning and end of the claim that claim_main() runs in. On host 0. */
#pragma once

#include <claims/invade.h>

/* As claim_invade(), with the home on this host. */
claim_status invade_here(const claim_constraint *want, claim_t *out);

/* Retreat as soon as the claim's activities have ended, cancelling a change that was left open. */
void retreat_when_idle(claim_t handle);
