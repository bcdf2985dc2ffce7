#include "tests/tuning/fake_clock.h"

#include "tests/support/support.h"

static _Thread_local struct {
    double now, jitter;
    unsigned spike_every;
    uint64_t seed;
} state;

double fake_clock(void)
{
    return state.now;
}

void spend(double seconds)
{
    seconds *= 1 + state.jitter * ((double)random_below(&state.seed, 2001) / 1000 - 1);
    if (state.spike_every != 0 && random_below(&state.seed, state.spike_every) == 0)
        seconds *= 5;
    state.now += seconds;
}

void add_noise(double jitter, unsigned spike_every)
{
    state.jitter = jitter;
    state.spike_every = spike_every;
}
