/* Ending long calls early, as for Ctrl-C. Thread-safe. Only claim_resume() may suspend. */
#pragma once

#include <claims/types.h>

/**
 * Interrupt the whole program, on all ranks, until claim_resume(). Safe in a signal handler.
 *
 * Meanwhile these calls fail with CLAIM_INTERRUPTED, whether they are under way or begin later:
 * an invade or reinvade that has to wait for cores, and parallel loops and reductions, which stop
 * between two pieces. Everything else goes on working, so the program can save and retreat.
 */
CLAIM_API void claim_interrupt(void);

/** Whether the program is interrupted. One load, for long work of your own to poll. */
CLAIM_API bool claim_interrupted(void);

/** End the interrupt, on all ranks. Does nothing if there is none. */
CLAIM_API claim_status claim_resume(void);
