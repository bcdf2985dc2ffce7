#include "interop/elastic/alarm.h"

#include "os-shim/manager/bounds.h"
#include "os-shim/manager/descriptor.h"

#include <sys/timerfd.h>

bool alarm_open(struct alarm *alarm)
{
    alarm->timer = descriptor_above_streams(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    alarm->at = NEVER;
    return alarm->timer >= 0;
}

void alarm_close(struct alarm *alarm)
{
    close(alarm->timer);
}

bool alarm_set(struct alarm *alarm, int64_t at)
{
    struct itimerspec setting = {0};
    if (at != NEVER)
        setting.it_value = (struct timespec){at / SECONDS, at % SECONDS};
    alarm->at = at;
    return timerfd_settime(alarm->timer, TFD_TIMER_ABSTIME, &setting, NULL) == 0;
}

/* Not read(), which would take the program's input if it had reused the descriptor. */
void alarm_await(const struct alarm *alarm)
{
    (void)poll(&(struct pollfd){.fd = alarm->timer, .events = POLLIN}, 1, -1);
}
