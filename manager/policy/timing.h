/* The time constants of the policy. */
#pragma once

#include "base/timing.h"

/* A team's turn: long beside the millisecond that a switch costs, and short beside what a person
 * notices. */
#define TURN_NS (50 * MILLISECONDS)

/* A holder is idle while it uses less than IDLE_CPU_NS in each IDLE_NS. That leaves room for a
 * prompt, a progress bar or a heartbeat. A team that has not run for as long comes back as new
 * work, and not as the same after a serial stretch. */
#define IDLE_NS (1 * SECONDS)
#define IDLE_CPU_NS (50 * MILLISECONDS)
