/* Moving bytes between memory and files, in as few system calls as the layout allows. */
#pragma once

#include "layout.h"

struct open_file {
    int fd;
    bool writing;
    const char *name; /* for messages */
    uint64_t base;    /* added to every offset */
    /* Optional, for writing. Makes the header that goes with the first cell of each subgrid. */
    void (*make_header)(const struct subgrid *subgrid, char header[SUBGRID_HEADER]);
};

bool transfer_bytes(const struct open_file *channel, uint64_t offset, void *bytes, size_t size,
                    struct pfb_fault *fault);

/* The cells of one step of `box`, which lie packed in `cells` with their bytes as in the file. */
bool transfer_box(const struct open_file *channel, const struct file_layout *layout,
                  const struct cell_box *box, double *cells, struct pfb_fault *fault);
