/* What the two forms of the actor share. See actor.c. */
#pragma once

#include <claims.h>

int actor_main(int argc, char **argv);

/* Each form defines this, for the lines that actor.c does not know. */
claim_status actor_perform_other(const char *words, char *answer, size_t size);
