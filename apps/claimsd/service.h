/* What a process does to become a service that others wait for. */
#pragma once

#include <claims/types.h>

/* Drop the descriptors, signal settings and affinity mask of the program that started this one. */
void service_forget_starter(void);

/* Return in a child that is not the starter's to wait for; the parent exits. */
claim_status service_detach(void);

/* Raise the limit on descriptors, and ask the kernel for a quick turn on a busy CPU. */
void service_tune(void);

/* Tell systemd, if it has asked, that clients can connect. */
void service_notify_ready(void);

/* A line on standard error, which is lost if writing it would block. */
void service_log(const char *format, ...) __attribute__((format(printf, 1, 2)));
