/* The headers of PFB and .npy files. A layout that is returned is the caller's to free. */
#pragma once

#include "transfer.h"

#include <stdio.h>

enum { MAX_SUBGRIDS = 1 << 22 };

/* Checks every header of a PFB of `size` bytes. */
struct file_layout *format_scan(const struct open_file *file, uint64_t size, pfb_grid *grid,
                                struct pfb_fault *fault);

/* These write the headers of a new file. The values of an .npy are in this machine's order. */
struct file_layout *format_start_pfb(const struct open_file *file, const pfb_grid *grid,
                                     const size_t split[3], struct pfb_fault *fault);
struct file_layout *format_start_npy(const struct open_file *file, const pfb_grid *grid,
                                     struct pfb_fault *fault);

void format_print_dist(FILE *text, const struct file_layout *layout);

/* A PFB's make_header. */
void format_subgrid_header(const struct subgrid *subgrid, char header[SUBGRID_HEADER]);
