/* When a program's regions and the pauses between them begin, and an alarm that rings once a pause
 * is long enough to be a serial phase. Regions keep putting the alarm off, so it interrupts no
 * team, as a thread that woke to look would. Times are those of clock_now_ns(). `has_company` says
 * whether another claim could gain from a serial phase. One thread at a time. */
#pragma once

#include "os-shim/manager/bounds.h"

#include <stdbool.h>

/* Between looks for what nobody announces: company, kin and other threads. */
#define QUICK_LOOK_NS (1 * MILLISECONDS)
#define SLOW_LOOK_NS (20 * MILLISECONDS)

/* All zero at first. Without its alarm it only keeps the times. */
struct rhythm {
    int64_t region_began, pause_began, last_region_ns;
    int64_t keen_until, alarm_at;
    bool has_alarm;
    int timer;
};

bool rhythm_open_alarm(struct rhythm *rhythm);
void rhythm_close_alarm(struct rhythm *rhythm);

/* `at` may be NEVER. False if the program has closed the alarm's descriptor. */
bool rhythm_set_alarm(struct rhythm *rhythm, int64_t at);

/* Returns once the alarm has rung, and then at once until it is set again. Any thread may call it.
 */
void rhythm_await_alarm(const struct rhythm *rhythm);

void rhythm_program_begins(struct rhythm *rhythm);
void rhythm_region_begins(struct rhythm *rhythm, bool has_company);
void rhythm_region_ends(struct rhythm *rhythm, bool has_company);

/* From when the present pause counts as a serial phase. */
int64_t rhythm_serial_from(const struct rhythm *rhythm, bool has_company, int64_t now);
