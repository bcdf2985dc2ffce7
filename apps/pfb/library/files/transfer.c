#include "transfer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>

enum {
    /* Reading so many unwanted bytes costs less than another call. */
    LONGEST_SKIP = 4096,
    /* The kernel takes longer over a shorter piece than it takes to copy it once more. */
    SHORT_PIECE = 512,
    STAGE_BYTES = 64 << 10,
    MOST_HEADERS = 128,
};

/* Pieces of memory that are the bytes [start, end) of the file. Unwanted ones go to `stage`. */
struct io_batch {
    const struct open_file *channel;
    struct pfb_fault *fault;
    uint64_t start, end;
    bool is_staged; /* all bytes pass through `stage` */
    int count;
    struct iovec pieces[IOV_MAX];
    unsigned header_count;
    char headers[MOST_HEADERS][SUBGRID_HEADER];
    char stage[STAGE_BYTES];
};

static bool transfer(const struct open_file *channel, uint64_t offset, struct iovec *pieces,
                     int count, struct pfb_fault *fault)
{
    offset += channel->base;
    while (count > 0) {
        const ssize_t moved =
            (channel->writing ? pwritev : preadv)(channel->fd, pieces, count, (off_t)offset);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved < 0)
            return fail_errno(fault, channel->writing ? "write" : "read", channel->name);
        if (moved == 0)
            return fail(fault, CLAIM_INVALID, "%s: byte %" PRIu64 ": the file is truncated",
                        channel->name, offset);
        size_t done = (size_t)moved;
        offset += done;
        for (; count > 0 && done >= pieces->iov_len; pieces++, count--)
            done -= pieces->iov_len;
        if (count > 0)
            *pieces = (struct iovec){(char *)pieces->iov_base + done, pieces->iov_len - done};
    }
    return true;
}

bool transfer_bytes(const struct open_file *channel, uint64_t offset, void *bytes, size_t size,
                    struct pfb_fault *fault)
{
    return transfer(channel, offset, &(struct iovec){bytes, size}, 1, fault);
}

static bool flush_staged(struct io_batch *batch, const struct iovec *end)
{
    const size_t size = batch->end - batch->start;
    char *staged = batch->stage;
    if (batch->channel->writing) {
        for (const struct iovec *piece = batch->pieces; piece < end; piece++)
            staged = mempcpy(staged, piece->iov_base, piece->iov_len);
        return transfer_bytes(batch->channel, batch->start, batch->stage, size, batch->fault);
    }
    if (!transfer_bytes(batch->channel, batch->start, batch->stage, size, batch->fault))
        return false;
    for (const struct iovec *piece = batch->pieces; piece < end; staged += piece++->iov_len)
        if (piece->iov_base != batch->stage)
            memcpy(piece->iov_base, staged, piece->iov_len);
    return true;
}

static bool flush(struct io_batch *batch)
{
    const int count = batch->count;
    batch->count = 0;
    if (batch->is_staged && count > 1)
        return flush_staged(batch, batch->pieces + count);
    return transfer(batch->channel, batch->start, batch->pieces, count, batch->fault);
}

static bool add(struct io_batch *batch, uint64_t offset, void *memory, size_t size)
{
    const uint64_t skip = offset - batch->end; /* huge if it goes backwards */
    const bool joins = batch->count > 0 && batch->count + 2 <= IOV_MAX &&
                       skip <= (batch->channel->writing ? 0 : LONGEST_SKIP) &&
                       (!batch->is_staged || offset + size - batch->start <= STAGE_BYTES);
    if (!joins) {
        if (!flush(batch))
            return false;
        batch->start = offset;
        batch->is_staged = size < SHORT_PIECE;
    } else if (skip > 0) {
        batch->pieces[batch->count++] = (struct iovec){batch->stage, skip};
    }
    batch->pieces[batch->count++] = (struct iovec){memory, size};
    batch->end = offset + size;
    return true;
}

static bool add_header(struct io_batch *batch, const struct subgrid *subgrid)
{
    if (batch->header_count == MOST_HEADERS && !flush(batch))
        return false;
    batch->header_count %= MOST_HEADERS;
    char *header = batch->headers[batch->header_count++];
    batch->channel->make_header(subgrid, header);
    return add(batch, subgrid->offset - SUBGRID_HEADER, header, SUBGRID_HEADER);
}

static bool add_brick(struct io_batch *batch, const struct file_layout *layout,
                      const size_t brick[3], const struct cell_box *box, double *cells)
{
    const struct subgrid *subgrid = layout_owner(layout, brick);
    struct cell_box stored = {.count[PFB_T] = 1}, part = *box;
    for (unsigned axis = 0; axis < 3; axis++) {
        const uint32_t *cuts = layout_cuts(layout, axis) + brick[axis];
        part.first[axis] = larger(cuts[0], box->first[axis]);
        part.count[axis] = smaller(cuts[1], box_end(box, axis)) - part.first[axis];
        stored.first[axis] = subgrid->first[axis];
        stored.count[axis] = subgrid->count[axis];
    }
    if (batch->channel->make_header != NULL && box_row(&stored, &part, 0, 0) == 0 &&
        !add_header(batch, subgrid))
        return false;
    /* Rows, and then layers, are one run if they follow each other in the file and in memory. */
    size_t run = part.count[PFB_X], runs[3] = {1, part.count[PFB_Y], part.count[PFB_Z]};
    for (unsigned axis = 0; axis < PFB_Z; axis++) {
        if (part.count[axis] != stored.count[axis] || part.count[axis] != box->count[axis])
            break;
        run *= runs[axis + 1];
        runs[axis + 1] = 1;
    }
    for (size_t z = 0; z < runs[PFB_Z]; z++) {
        uint64_t offset = subgrid->offset + box_row(&stored, &part, 0, z) * sizeof(double);
        double *row = cells + box_row(box, &part, 0, z);
        for (size_t y = 0; y < runs[PFB_Y]; y++)
            if (!add(batch, offset + y * stored.count[PFB_X] * sizeof(double),
                     row + y * box->count[PFB_X], run * sizeof(double)))
                return false;
    }
    return true;
}

bool transfer_box(const struct open_file *channel, const struct file_layout *layout,
                  const struct cell_box *box, double *cells, struct pfb_fault *fault)
{
    size_t first[3], last[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        first[axis] = layout_brick(layout, axis, box->first[axis]);
        last[axis] = layout_brick(layout, axis, box_end(box, axis) - 1);
    }
    struct io_batch batch; /* too large to clear */
    batch.channel = channel;
    batch.fault = fault;
    batch.start = batch.end = 0;
    batch.is_staged = false;
    batch.count = 0;
    batch.header_count = 0;
    for (size_t z = first[2]; z <= last[2]; z++)
        for (size_t y = first[1]; y <= last[1]; y++)
            for (size_t x = first[0]; x <= last[0]; x++)
                if (!add_brick(&batch, layout, (size_t[]){x, y, z}, box, cells))
                    return false;
    return flush(&batch);
}
