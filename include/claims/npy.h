/* Arrays as NumPy .npy files. The calling process does the reading and writing.
 *
 * These calls may suspend, as <claims/array.h> says, and keep their core while they wait for the
 * disk. */
#pragma once

#include <claims/array.h>

/**
 * Write the array to @p path. The file is replaced atomically, and is on disk when this returns.
 * @retval CLAIM_SYSTEM  It cannot be written; an older file is untouched.
 */
CLAIM_API claim_status claim_array_save(claim_array array, const char *path);

/**
 * Make an array from a file, in either byte order, C or Fortran order, and format 1 to 3.
 * @param spec  The distribution and halos, or NULL for the defaults. A type or dims left zero come
 *              from the file; otherwise the type, or the shape, must be the file's.
 * @retval CLAIM_INVALID  The file is short, foreign or does not match.
 * @retval CLAIM_SYSTEM   It cannot be read.
 */
CLAIM_API claim_status claim_array_load(claim_t claim, const char *path,
                                        const claim_array_spec *spec, claim_array *out);

/** Read a file into an array of the same type and shape. A file that is refused changes nothing. */
CLAIM_API claim_status claim_array_restore(claim_array array, const char *path);

/* A spec may gain fields; see the end of <claims/array.h>. */
CLAIM_API claim_status claim_array_load_sized(claim_t claim, const char *path,
                                              const claim_array_spec *spec, size_t spec_size,
                                              claim_array *out);

static inline claim_status claim_array_load_inline(claim_t claim, const char *path,
                                                   const claim_array_spec *spec, claim_array *out)
{
    return claim_array_load_sized(claim, path, spec, sizeof *spec, out);
}

#define claim_array_load claim_array_load_inline
