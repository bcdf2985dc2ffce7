/* Files that get their name only when they are complete and on disk. */
#pragma once

#include "fault.h"

#include <limits.h>
#include <stdatomic.h>

struct draft_file {
    char path[PATH_MAX], temporary[PATH_MAX];
    atomic_bool exists; /* a signal handler reads it */
};

/* Aims at `name` + `suffix`, or at the file that this links to. Nothing is made yet. */
bool draft_aim(struct draft_file *draft, const char *name, const char *suffix, struct fault *fault);

/* Returns a descriptor for writing, or -1. */
int draft_create(struct draft_file *draft, struct fault *fault);

/* These do nothing unless the draft exists. */
bool draft_sync(const struct draft_file *draft, struct fault *fault);
bool draft_commit(struct draft_file *draft, struct fault *fault);
void draft_discard(struct draft_file *draft);
