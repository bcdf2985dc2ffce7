/* Reading and writing ranges of a file, all or with an error. */
#pragma once

#include <claims/types.h>
#include <stdbool.h>
#include <sys/uio.h>

claim_status read_at(int file, void *into, size_t size, size_t offset);
claim_status write_at(int file, const void *from, size_t size, size_t offset);

/* The same for one range of the file that is several runs of memory. */
claim_status copy_runs_at(int file, bool writes, const struct iovec *runs, int count,
                          size_t offset);

/* To write, it makes a new file. One that is missing otherwise is CLAIM_INVALID. */
claim_status open_for_copy(const char *path, bool writes, int *file);

/* With `syncs`, the file is first put on disk. Returns `status`, or the failure of that. */
claim_status close_after_copy(int file, bool syncs, claim_status status);
