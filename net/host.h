/* The hosts of a program: the processes that it runs as, numbered from 0. */
#pragma once

#include <claims/types.h>

enum { MOST_HOSTS = 4096 };

unsigned host_self(void);
unsigned host_count(void);

/* A failure goes back to the caller with its error message. */
typedef claim_status host_fn(void *arg);

/* For job.c, while no claim has activities. */
void host_set(unsigned self, unsigned count);

/* Finds the memory that another host reads or writes, from a closure of at most this size. */
enum { HOST_LOCATOR_BYTES = 1024 };
typedef claim_status host_locate_fn(void *arg, void **memory);

/* CLAIM_INVALID, with the cause, unless there is such a host. */
claim_status host_check(unsigned host);
