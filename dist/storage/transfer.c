#include "dist/storage/transfer.h"

#include "base/error.h"
#include "base/handle.h"
#include "dist/storage/cells.h"
#include "os-shim/pages.h"
#include "runtime/hosts.h"
#include "runtime/team/loop.h"

#include <claims/activity.h>
#include <claims/place.h>

#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 1 << 20,         /* packed into one closure */
    DIRECT_BYTES = 256 << 20,      /* read or written in one go */
    REMOTE_PIECE_BYTES = 32 << 20, /* at most, so that a core can be given up between pieces */
    ROWS_IN_A_CHUNK = 4096,
    SMALL_CHUNK_BYTES =
        32 << 10, /* cheaper to copy into a closure than to agree on a direct write */
};

struct endpoint endpoint_of_part(const struct array *array, unsigned part_index)
{
    return (struct endpoint){
        array_handle(array),   array->now.layout->parts[part_index].place, part_index, false, NULL,
        array->facts.item_size};
}

struct endpoint endpoint_of_coming_part(const struct array *array, unsigned part_index)
{
    return (struct endpoint){array_handle(array),
                             array->coming.layout->parts[part_index].place,
                             part_index,
                             true,
                             NULL,
                             array->facts.item_size};
}

static bool is_local(const struct endpoint *endpoint)
{
    return endpoint->buffer != NULL || place_is_on_this_host(endpoint->place);
}

static size_t at_most(size_t size, size_t limit)
{
    return size < limit ? size : limit;
}

/* These three are for the process that the endpoint is in. */
static const struct array_placement *placement_of(const struct endpoint *endpoint)
{
    const struct array *array = array_find(endpoint->array);
    return endpoint->coming ? &array->coming : &array->now;
}

static const struct part_storage *storage_of(const struct endpoint *endpoint)
{
    return &placement_of(endpoint)->parts[endpoint->part_index].storage;
}

static char *origin_of(const struct endpoint *endpoint)
{
    return endpoint->buffer != NULL ? endpoint->buffer : storage_of(endpoint)->origin;
}

struct remote_offset {
    struct endpoint endpoint;
    ptrdiff_t offset;
};

static claim_status locate(void *arg, void **memory)
{
    const struct remote_offset *address = arg;
    *memory = origin_of(&address->endpoint) + address->offset;
    return CLAIM_OK;
}

claim_status transfer_read(const struct endpoint *endpoint, ptrdiff_t offset, char *into,
                           size_t bytes)
{
    if (is_local(endpoint)) {
        memcpy(into, origin_of(endpoint) + offset, bytes);
        return CLAIM_OK;
    }
    const struct remote_offset address = {*endpoint, offset};
    return host_read(handle_host(endpoint->place.id), locate, &address, sizeof address, into,
                     bytes);
}

claim_status transfer_write(const struct endpoint *endpoint, ptrdiff_t offset, const char *from,
                            size_t bytes)
{
    if (is_local(endpoint)) {
        memcpy(origin_of(endpoint) + offset, from, bytes);
        return CLAIM_OK;
    }
    const struct remote_offset address = {*endpoint, offset};
    return host_write(handle_host(endpoint->place.id), locate, &address, sizeof address, from,
                      bytes);
}

/* A piece of a copy's stream, on its way from or to an endpoint. */
struct copy_chunk {
    struct endpoint endpoint;
    struct strided copy;
    size_t begin, end;
    char bytes[];
};

static size_t chunk_size(const struct copy_chunk *chunk)
{
    return sizeof *chunk + chunk->end - chunk->begin;
}

static struct cell_stretch cells_of(const struct copy_chunk *chunk)
{
    return (struct cell_stretch){&chunk->copy, chunk->begin, chunk->end, chunk->endpoint.item_size};
}

static claim_status pack(void *arg)
{
    struct copy_chunk *chunk = arg;
    const struct cell_stretch cells = cells_of(chunk);
    cells_pack(&cells, &(char *){chunk->bytes}, origin_of(&chunk->endpoint));
    return CLAIM_OK;
}

static claim_status unpack(void *arg)
{
    const struct copy_chunk *chunk = arg;
    const struct cell_stretch cells = cells_of(chunk);
    return cells_unpack(&cells, origin_of(&chunk->endpoint), &(const char *){chunk->bytes});
}

/* A chunk's bytes on the heap of the host that has packed them. */
struct packed_chunk {
    struct endpoint endpoint;
    struct strided copy;
    size_t begin, end;
    char *packed;
    size_t size;
};

static claim_status pack_on_heap(void *arg)
{
    struct packed_chunk *wanted = arg;
    const struct cell_stretch cells = {&wanted->copy, wanted->begin, wanted->end,
                                       wanted->endpoint.item_size};
    wanted->size = cells_packed_size(&cells, origin_of(&wanted->endpoint));
    wanted->packed = malloc(wanted->size);
    if (wanted->packed == NULL)
        return FAIL_NO_MEMORY("a message to another host");
    cells_pack(&cells, &(char *){wanted->packed}, origin_of(&wanted->endpoint));
    return CLAIM_OK;
}

static claim_status locate_packed(void *packed, void **memory)
{
    *memory = *(char **)packed;
    return CLAIM_OK;
}

static claim_status free_packed(void *packed)
{
    free(*(char **)packed);
    return CLAIM_OK;
}

/* host_call() would send the whole buffer there and back. For a large chunk it is cheaper to have
 * it packed there, and then read it. */
static claim_status collect_chunk(struct copy_chunk *chunk)
{
    const unsigned host = handle_host(chunk->endpoint.place.id);
    struct packed_chunk wanted = {chunk->endpoint, chunk->copy, chunk->begin, chunk->end, NULL, 0};
    claim_status status = host_call(host, pack_on_heap, &wanted, sizeof wanted);
    if (status != CLAIM_OK)
        return status;
    status = host_read(host, locate_packed, &wanted.packed, sizeof wanted.packed, chunk->bytes,
                       chunk->end - chunk->begin);
    (void)host_post(host, free_packed, &wanted.packed, sizeof wanted.packed);
    return status;
}

static claim_status fill_chunk(struct copy_chunk *chunk, const struct endpoint *from)
{
    chunk->endpoint = *from;
    if (is_local(from))
        return pack(chunk);
    if (strided_reads_one_run(&chunk->copy))
        return transfer_read(from, chunk->copy.from + (ptrdiff_t)chunk->begin, chunk->bytes,
                             chunk->end - chunk->begin);
    if (chunk->end - chunk->begin > SMALL_CHUNK_BYTES)
        return collect_chunk(chunk);
    return host_call(handle_host(from->place.id), pack, chunk, chunk_size(chunk));
}

static claim_status empty_chunk(struct copy_chunk *chunk, const struct endpoint *to)
{
    chunk->endpoint = *to;
    if (is_local(to))
        return unpack(chunk);
    const struct strided reversed = strided_reversed(chunk->copy);
    if (strided_reads_one_run(&reversed))
        return transfer_write(to, chunk->copy.to + (ptrdiff_t)chunk->begin, chunk->bytes,
                              chunk->end - chunk->begin);
    return host_call_each(&(unsigned){handle_host(to->place.id)}, 1, unpack, chunk,
                          chunk_size(chunk));
}

/* Room for a chunk on the stack. */
union stack_chunk {
    struct copy_chunk chunk;
    char room[sizeof(struct copy_chunk) + SMALL_CHUNK_BYTES];
};

/* Without memory for large chunks it uses small ones, because the exchange that ends a move must
 * not fail. */
static claim_status transfer_in_chunks(const struct endpoint *to, const struct endpoint *from,
                                       const struct strided *copy, size_t begin, size_t end)
{
    union stack_chunk small;
    size_t capacity = at_most(end - begin, CHUNK_BYTES);
    struct copy_chunk *large =
        capacity > SMALL_CHUNK_BYTES ? malloc(sizeof *large + capacity) : NULL;
    struct copy_chunk *chunk = large != NULL ? large : &small.chunk;
    capacity = large != NULL ? capacity : SMALL_CHUNK_BYTES;
    claim_status status = CLAIM_OK;
    for (; begin < end && status == CLAIM_OK; begin += capacity) {
        *chunk = (struct copy_chunk){
            .copy = *copy, .begin = begin, .end = at_most(begin + capacity, end)};
        status = fill_chunk(chunk, from);
        if (status == CLAIM_OK)
            status = empty_chunk(chunk, to);
    }
    free(large);
    return status;
}

/* One run, between an endpoint in this process and one in another. */
static claim_status transfer_directly(const struct endpoint *to, const struct endpoint *from,
                                      const struct strided *copy, size_t begin, size_t end)
{
    claim_status status = CLAIM_OK;
    for (; begin < end && status == CLAIM_OK; begin += DIRECT_BYTES) {
        const ptrdiff_t to_at = copy->to + (ptrdiff_t)begin,
                        from_at = copy->from + (ptrdiff_t)begin;
        const size_t bytes = at_most(end - begin, DIRECT_BYTES);
        status = is_local(to) ? transfer_read(from, from_at, origin_of(to) + to_at, bytes)
                              : transfer_write(to, to_at, origin_of(from) + from_at, bytes);
    }
    return status;
}

/* The size of packed rows is known only to their host, so a chunk is made after they are packed. */
static claim_status transfer_rows(const struct endpoint *to, const struct endpoint *from,
                                  const struct cell_stretch *cells)
{
    const unsigned source = is_local(from) ? host_self() : handle_host(from->place.id);
    const unsigned target = is_local(to) ? host_self() : handle_host(to->place.id);
    struct packed_chunk wanted = {*from, *cells->copy, cells->begin, cells->end, NULL, 0};
    wanted.endpoint.item_size = cells->item_size;
    claim_status status = host_call(source, pack_on_heap, &wanted, sizeof wanted);
    if (status != CLAIM_OK)
        return status;
    struct copy_chunk *chunk = malloc(sizeof *chunk + wanted.size);
    status = chunk == NULL ? FAIL_NO_MEMORY("a message to another host")
                           : host_read(source, locate_packed, &wanted.packed, sizeof wanted.packed,
                                       chunk->bytes, wanted.size);
    (void)host_post(source, free_packed, &wanted.packed, sizeof wanted.packed);
    if (chunk != NULL && status == CLAIM_OK) {
        chunk->endpoint = *to;
        chunk->endpoint.item_size = cells->item_size;
        chunk->copy = *cells->copy;
        chunk->begin = cells->begin;
        chunk->end = cells->end;
        status = host_call_each(&target, 1, unpack, chunk, sizeof *chunk + wanted.size);
    }
    free(chunk);
    return status;
}

claim_status transfer(const struct endpoint *to, const struct endpoint *from,
                      const struct strided *copy, size_t begin, size_t end)
{
    const int local = is_local(to) + is_local(from);
    struct cell_stretch cells = {copy, begin, end, to->item_size | from->item_size};
    if (local == 2)
        return cells_copy(&cells, origin_of(to), origin_of(from));
    if (cells.item_size != 0) {
        claim_status status = CLAIM_OK;
        for (; cells.begin < end && status == CLAIM_OK; cells.begin = cells.end) {
            cells.end = at_most(cells.begin + ROWS_IN_A_CHUNK * sizeof(claim_row), end);
            status = transfer_rows(to, from, &cells);
        }
        return status;
    }
    if (local == 1 && copy->depth == 0)
        return transfer_directly(to, from, copy, begin, end);
    return transfer_in_chunks(to, from, copy, begin, end);
}

struct parallel_transfer {
    const struct endpoint *to, *from;
    const struct strided *copy;
    size_t piece; /* bytes */
};

/* Each piece from or to another host costs round trips, so there is about one for each core. */
static size_t piece_bytes(const struct endpoint *to, const struct endpoint *from, size_t bytes)
{
    claim_place_info here;
    if ((is_local(to) && is_local(from)) || claim_place_inspect(claim_here(), &here) != CLAIM_OK ||
        here.cores == 0)
        return CHUNK_BYTES;
    return at_most((bytes / here.cores / CHUNK_BYTES + 1) * CHUNK_BYTES, REMOTE_PIECE_BYTES);
}

static void transfer_piece(size_t begin, size_t end, void *arg)
{
    const struct parallel_transfer *work = arg;
    end = at_most(end * work->piece, work->copy->bytes);
    const claim_status status =
        transfer(work->to, work->from, work->copy, begin * work->piece, end);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

claim_status transfer_all(const struct endpoint *to, const struct endpoint *from,
                          const struct strided *copy, bool spread)
{
    if (!spread || copy->bytes <= CHUNK_BYTES)
        return transfer(to, from, copy, 0, copy->bytes);
    const size_t piece = piece_bytes(to, from, copy->bytes);
    return loop_run_to_end(0, (copy->bytes + piece - 1) / piece, transfer_piece,
                           &(struct parallel_transfer){to, from, copy, piece});
}

bool transfer_can_remap(const struct endpoint *to, const struct endpoint *from)
{
    return is_local(to) && is_local(from) && storage_of(to)->spans_array &&
           storage_of(from)->spans_array;
}

size_t transfer_remap(const struct endpoint *to, const struct endpoint *from,
                      const struct strided *copy)
{
    /* The two addresses are equally far into a huge page. Only whole ones move, so that none is
     * split and the number of mappings stays bounded. */
    char *target = origin_of(to) + copy->to, *source = origin_of(from) + copy->from;
    const size_t head = -(uintptr_t)target % PAGES_HUGE;
    if (copy->bytes < head + PAGES_HUGE) {
        memcpy(target, source, copy->bytes);
        return 0;
    }
    const size_t tail = (copy->bytes - head) % PAGES_HUGE, body = copy->bytes - head - tail;
    memcpy(target, source, head);
    memcpy(target + head + body, source + head + body, tail);
    const size_t remapped = pages_move(target + head, source + head, body);
    const unsigned node = placement_of(to)->layout->parts[to->part_index].node;
    if (node != placement_of(from)->layout->parts[from->part_index].node)
        pages_migrate(target + head, body, node);
    return remapped;
}
