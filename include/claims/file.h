/* Output files that get their name only when they are complete and on disk. No call here suspends:
 * each keeps its core while it waits for the disk.
 *
 * Until then the file is a draft without a name, which vanishes however the process ends. A shared
 * draft, or one on a file system such as NFS, needs a hidden name instead. The library then catches
 * those signals that would end the process by default, and removes the draft before they do.
 *
 * A file belongs to one thread at a time. These calls block their thread, and never suspend. */
#pragma once

#include <claims/types.h>

typedef struct claim_file claim_file;

typedef enum claim_file_access {
    CLAIM_FILE_LOCAL,  /**< Only this process writes the draft. */
    CLAIM_FILE_SHARED, /**< Other processes and hosts may open it too. */
} claim_file_access;

/**
 * Start an empty draft of @p path, or of the file that it links to.
 * @param[out] out  Yours until claim_file_close(); NULL after a failure.
 * @retval CLAIM_INVALID  The path names something other than a regular file.
 * @retval CLAIM_SYSTEM   The folder cannot be written, or the file is write-protected.
 */
CLAIM_API claim_status claim_file_create(const char *path, claim_file_access access,
                                         claim_file **out);

/** Open for reading and writing until claim_file_close(). */
CLAIM_API int claim_file_descriptor(const claim_file *file);

/** An absolute path by which the draft can be opened again, until it is committed. */
CLAIM_API const char *claim_file_draft(const claim_file *file);

/**
 * Put the draft on disk, with the permissions of the file that it will replace. Sync several files
 * before committing the first, so that a full disk replaces none.
 * @retval CLAIM_SYSTEM  A write has failed.
 */
CLAIM_API claim_status claim_file_sync(claim_file *file);

/**
 * Sync the draft and give it its name, atomically. Call it once.
 * @retval CLAIM_SYSTEM  It cannot be done; an older file is untouched.
 */
CLAIM_API claim_status claim_file_commit(claim_file *file);

/** Free @p file, and discard its draft unless that was committed. NULL is allowed. */
CLAIM_API void claim_file_close(claim_file *file);

/** Remove all drafts that have a name. For a signal handler of your own that ends the process. */
CLAIM_API void claim_file_abandon_all(void);
