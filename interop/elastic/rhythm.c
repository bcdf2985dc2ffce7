#include "interop/elastic/rhythm.h"

#include "os-shim/manager/descriptor.h"
#include "os-shim/sleep.h"

#include <sys/timerfd.h>

/* How long a pause lasts before it counts as a serial phase: briefly while another claim can gain
 * and the program is known to have such phases, and longest if it is alone. */
#define KEEN_PAUSE_NS (400 * INT64_C(1000))
#define WARY_PAUSE_NS (5 * MILLISECONDS)
#define LONE_PAUSE_NS (20 * MILLISECONDS)
#define KEEN_FOR_NS (1 * SECONDS)

bool rhythm_open_alarm(struct rhythm *rhythm)
{
    rhythm->timer = descriptor_above_streams(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    rhythm->alarm_at = NEVER;
    return rhythm->has_alarm = rhythm->timer >= 0;
}

void rhythm_close_alarm(struct rhythm *rhythm)
{
    if (rhythm->has_alarm)
        close(rhythm->timer);
    rhythm->has_alarm = false;
}

bool rhythm_set_alarm(struct rhythm *rhythm, int64_t at)
{
    struct itimerspec setting = {0};
    if (at != NEVER)
        setting.it_value = (struct timespec){at / SECONDS, at % SECONDS};
    rhythm->alarm_at = at;
    return rhythm->has_alarm &&
           timerfd_settime(rhythm->timer, TFD_TIMER_ABSTIME, &setting, NULL) == 0;
}

/* Not read(), which would take the program's input if it had reused the descriptor. */
void rhythm_await_alarm(const struct rhythm *rhythm)
{
    (void)poll(&(struct pollfd){.fd = rhythm->timer, .events = POLLIN}, 1, -1);
}

/* Most programs begin with a serial phase. */
void rhythm_program_begins(struct rhythm *rhythm)
{
    rhythm->pause_began = clock_now_ns();
    rhythm->keen_until = rhythm->pause_began + WARY_PAUSE_NS;
    (void)rhythm_set_alarm(rhythm, rhythm->pause_began + QUICK_LOOK_NS);
}

static int64_t patience(const struct rhythm *rhythm, bool has_company, int64_t now)
{
    return has_company && now < rhythm->keen_until ? KEEN_PAUSE_NS : WARY_PAUSE_NS;
}

/* A region that is likely to be short leaves the alarm set. */
void rhythm_region_begins(struct rhythm *rhythm, bool has_company)
{
    const int64_t now = rhythm->region_began = clock_now_ns();
    if (rhythm->pause_began != 0 && now - rhythm->pause_began >= WARY_PAUSE_NS)
        rhythm->keen_until = now + KEEN_FOR_NS;
    if (rhythm->alarm_at != NEVER &&
        rhythm->last_region_ns > patience(rhythm, has_company, now) / 4)
        (void)rhythm_set_alarm(rhythm, NEVER);
}

/* The alarm is put off only when half its time has gone. */
void rhythm_region_ends(struct rhythm *rhythm, bool has_company)
{
    const int64_t now = rhythm->pause_began = clock_now_ns();
    const int64_t length = patience(rhythm, has_company, now);
    rhythm->last_region_ns = now - rhythm->region_began;
    if (rhythm->alarm_at < now + length / 2 || rhythm->alarm_at > now + length)
        (void)rhythm_set_alarm(rhythm, now + length);
}

int64_t rhythm_serial_from(const struct rhythm *rhythm, bool has_company, int64_t now)
{
    return rhythm->pause_began + (has_company ? patience(rhythm, true, now) : LONE_PAUSE_NS);
}
