/* A memory fence that one thread runs on behalf of all others, so that they need none of their own
 * on a hot path. It is the kernel's membarrier, which interrupts every running thread. */
#pragma once

#include <stdbool.h>

/* Whether remote_fence() may be relied on. The first call starts the registration with the kernel,
 * which takes milliseconds, on a service thread. False for good where the system forbids it. */
bool remote_fence_is_ready(void);

/* On return, each other thread has passed through a full fence since the call began. */
void remote_fence(void);
