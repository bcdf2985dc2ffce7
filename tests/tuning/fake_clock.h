/* A clock for each thread that moves only when told to. */
#pragma once

double fake_clock(void);

/* Move this thread's clock on. */
void spend(double seconds);

/* From now on this thread's spendings waver by `jitter` either way, and one in `spike_every` takes
 * five times as long. */
void add_noise(double jitter, unsigned spike_every);
