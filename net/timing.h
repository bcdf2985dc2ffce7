/* The time constants of net/. */
#pragma once

#include "base/timing.h"

/* A reply often comes within this time of the last packet, so until then the polling thread only
 * yields. During host_stay_alert() it never sleeps for longer. */
#define REPLY_NS (100 * MICROSECONDS)
