/* Wakes one thread at a time that others keep putting off. Unlike a thread that wakes to look, it
 * interrupts nobody for as long as it is put off. Times are those of clock_now_ns(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct alarm {
    int timer;
    int64_t at; /* or NEVER */
};

bool alarm_open(struct alarm *alarm);
void alarm_close(struct alarm *alarm);

/* False if the program has closed the alarm's descriptor. */
bool alarm_set(struct alarm *alarm, int64_t at);

/* Returns once it has rung, and from then on at once until it is set again. Needs no lock. */
void alarm_await(const struct alarm *alarm);
