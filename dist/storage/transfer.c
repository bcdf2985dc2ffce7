#include "dist/storage/transfer.h"

#include "base/error.h"
#include "base/handle.h"
#include "os-shim/pages.h"
#include "runtime/hosts.h"

#include <claims/activity.h>
#include <claims/place.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 1 << 20,    /* packed into one closure */
    DIRECT_BYTES = 256 << 20, /* read or written in one go */
    LETTER_BYTES = 32 << 10,  /* cheaper to copy into a closure than to agree on a direct write */
};

bool transfer_pretends_distance;

struct site site_of_part(const struct array *array, unsigned seat)
{
    return (struct site){array_handle(array), array->now.layout->seats[seat].place, seat, false,
                         NULL};
}

struct site site_of_coming_part(const struct array *array, unsigned seat)
{
    return (struct site){array_handle(array), array->coming.layout->seats[seat].place, seat, true,
                         NULL};
}

static bool is_in_reach(const struct site *site)
{
    if (site->buffer != NULL)
        return true;
    return transfer_pretends_distance ? site->place.id == claim_here().id
                                      : place_is_on_this_host(site->place);
}

static size_t at_most(size_t size, size_t limit)
{
    return size < limit ? size : limit;
}

/* These three are for the process of the site. */
static const struct placement *placement_of(const struct site *site)
{
    const struct array *array = array_find(site->array);
    return site->coming ? &array->coming : &array->now;
}

static const struct storage *storage_of(const struct site *site)
{
    return &placement_of(site)->parts[site->seat].storage;
}

static char *origin_of(const struct site *site)
{
    return site->buffer != NULL ? site->buffer : storage_of(site)->origin;
}

struct address {
    struct site site;
    ptrdiff_t offset;
};

static claim_status locate(void *arg, void **memory)
{
    const struct address *address = arg;
    *memory = origin_of(&address->site) + address->offset;
    return CLAIM_OK;
}

claim_status transfer_read(const struct site *site, ptrdiff_t offset, char *into, size_t bytes)
{
    if (is_in_reach(site)) {
        memcpy(into, origin_of(site) + offset, bytes);
        return CLAIM_OK;
    }
    const struct address address = {*site, offset};
    return host_read(handle_host(site->place.id), locate, &address, sizeof address, into, bytes);
}

claim_status transfer_write(const struct site *site, ptrdiff_t offset, const char *from,
                            size_t bytes)
{
    if (is_in_reach(site)) {
        memcpy(origin_of(site) + offset, from, bytes);
        return CLAIM_OK;
    }
    const struct address address = {*site, offset};
    return host_write(handle_host(site->place.id), locate, &address, sizeof address, from, bytes);
}

/* A piece of a copy's stream, on its way from or to a site. */
struct chunk {
    struct site site;
    struct strided copy;
    size_t begin, end;
    uint64_t arrived; /* an exported arrival_fn */
    size_t told;      /* the bytes to tell it of */
    char bytes[];
};

static size_t chunk_size(const struct chunk *chunk)
{
    return sizeof *chunk + chunk->end - chunk->begin;
}

static claim_status pack(void *arg)
{
    struct chunk *chunk = arg;
    const struct strided packing = strided_packing(chunk->copy, chunk->begin);
    strided_copy(&packing, chunk->bytes, origin_of(&chunk->site), chunk->begin, chunk->end);
    return CLAIM_OK;
}

static claim_status unpack(void *arg)
{
    const struct chunk *chunk = arg;
    const struct strided unpacking =
        strided_reversed(strided_packing(strided_reversed(chunk->copy), chunk->begin));
    strided_copy(&unpacking, origin_of(&chunk->site), chunk->bytes, chunk->begin, chunk->end);
    return CLAIM_OK;
}

/* A chunk's bytes on the heap of the host that has packed them. */
struct consignment {
    struct site site;
    struct strided copy;
    size_t begin, end;
    char *packed;
};

static claim_status consign(void *arg)
{
    struct consignment *wanted = arg;
    wanted->packed = malloc(wanted->end - wanted->begin);
    if (wanted->packed == NULL)
        return FAIL_NO_MEMORY("a message to another host");
    const struct strided packing = strided_packing(wanted->copy, wanted->begin);
    strided_copy(&packing, wanted->packed, origin_of(&wanted->site), wanted->begin, wanted->end);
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

/* A closure's bytes travel both ways, which costs a large chunk more than two short questions. */
static claim_status collect_chunk(struct chunk *chunk)
{
    const unsigned host = handle_host(chunk->site.place.id);
    struct consignment wanted = {chunk->site, chunk->copy, chunk->begin, chunk->end, NULL};
    claim_status status = host_call(host, consign, &wanted, sizeof wanted);
    if (status != CLAIM_OK)
        return status;
    status = host_read(host, locate_packed, &wanted.packed, sizeof wanted.packed, chunk->bytes,
                       chunk->end - chunk->begin);
    (void)host_post(host, free_packed, &wanted.packed, sizeof wanted.packed);
    return status;
}

static claim_status fill_chunk(struct chunk *chunk, const struct site *from)
{
    chunk->site = *from;
    if (is_in_reach(from))
        return pack(chunk);
    if (strided_reads_one_run(&chunk->copy))
        return transfer_read(from, chunk->copy.from + (ptrdiff_t)chunk->begin, chunk->bytes,
                             chunk->end - chunk->begin);
    if (chunk->end - chunk->begin > LETTER_BYTES)
        return collect_chunk(chunk);
    return host_call(handle_host(from->place.id), pack, chunk, chunk_size(chunk));
}

static claim_status empty_chunk(struct chunk *chunk, const struct site *to)
{
    chunk->site = *to;
    if (is_in_reach(to))
        return unpack(chunk);
    const struct strided reversed = strided_reversed(chunk->copy);
    if (strided_reads_one_run(&reversed))
        return transfer_write(to, chunk->copy.to + (ptrdiff_t)chunk->begin, chunk->bytes,
                              chunk->end - chunk->begin);
    return host_call_each(&(unsigned){handle_host(to->place.id)}, 1, unpack, chunk,
                          chunk_size(chunk));
}

/* Room for a chunk on the stack. */
union letter {
    struct chunk chunk;
    char room[sizeof(struct chunk) + LETTER_BYTES];
};

/* Short of memory, it only takes more chunks: the exchange that ends a move cannot be undone. */
static claim_status transfer_in_chunks(const struct site *to, const struct site *from,
                                       const struct strided *copy, size_t begin, size_t end)
{
    union letter letter;
    size_t capacity = at_most(end - begin, CHUNK_BYTES);
    struct chunk *large = capacity > LETTER_BYTES ? malloc(sizeof *large + capacity) : NULL;
    struct chunk *chunk = large != NULL ? large : &letter.chunk;
    capacity = large != NULL ? capacity : LETTER_BYTES;
    claim_status status = CLAIM_OK;
    for (; begin < end && status == CLAIM_OK; begin += capacity) {
        *chunk =
            (struct chunk){.copy = *copy, .begin = begin, .end = at_most(begin + capacity, end)};
        status = fill_chunk(chunk, from);
        if (status == CLAIM_OK)
            status = empty_chunk(chunk, to);
    }
    free(large);
    return status;
}

/* One run, between a site in reach and one that is not. */
static claim_status transfer_directly(const struct site *to, const struct site *from,
                                      const struct strided *copy, size_t begin, size_t end)
{
    claim_status status = CLAIM_OK;
    for (; begin < end && status == CLAIM_OK; begin += DIRECT_BYTES) {
        const ptrdiff_t to_at = copy->to + (ptrdiff_t)begin,
                        from_at = copy->from + (ptrdiff_t)begin;
        const size_t bytes = at_most(end - begin, DIRECT_BYTES);
        status = is_in_reach(to) ? transfer_read(from, from_at, origin_of(to) + to_at, bytes)
                                 : transfer_write(to, to_at, origin_of(from) + from_at, bytes);
    }
    return status;
}

claim_status transfer(const struct site *to, const struct site *from, const struct strided *copy,
                      size_t begin, size_t end)
{
    const int in_reach = is_in_reach(to) + is_in_reach(from);
    if (in_reach == 1 && copy->depth == 0)
        return transfer_directly(to, from, copy, begin, end);
    if (in_reach < 2)
        return transfer_in_chunks(to, from, copy, begin, end);
    strided_copy(copy, origin_of(to), origin_of(from), begin, end);
    return CLAIM_OK;
}

static claim_status unpack_and_tell(void *arg)
{
    const struct chunk *chunk = arg;
    if (chunk->begin < chunk->end)
        unpack(arg);
    arrival_fn *arrived = (arrival_fn *)function_import(chunk->arrived);
    arrived(array_find(chunk->site.array), chunk->site.seat, chunk->told);
    return CLAIM_OK;
}

/* Someone waits for it, so it has to go. */
static claim_status post_chunk(const struct chunk *chunk)
{
    claim_status status;
    while ((status = host_post(handle_host(chunk->site.place.id), unpack_and_tell, chunk,
                               chunk_size(chunk))) == CLAIM_NO_MEMORY)
        sched_yield();
    return status;
}

claim_status transfer_and_tell(const struct site *to, const struct site *from,
                               const struct strided *copy, size_t begin, size_t end,
                               arrival_fn *arrived)
{
    const bool in_reach = is_in_reach(to), fits_letter = !in_reach && end - begin <= LETTER_BYTES;
    const claim_status status = fits_letter ? CLAIM_OK : transfer(to, from, copy, begin, end);
    if (in_reach) {
        arrived(array_find(to->array), to->seat, end - begin);
        return status;
    }
    union letter letter;
    letter.chunk = (struct chunk){
        *from,      *copy, begin, fits_letter ? end : begin, function_export((any_fn *)arrived),
        end - begin};
    if (fits_letter)
        pack(&letter.chunk);
    letter.chunk.site = *to;
    const claim_status posted = post_chunk(&letter.chunk);
    return status != CLAIM_OK ? status : posted;
}

struct spreading {
    const struct site *to, *from;
    const struct strided *copy;
};

static void transfer_piece(size_t begin, size_t end, void *arg)
{
    const struct spreading *work = arg;
    end = end * CHUNK_BYTES < work->copy->bytes ? end * CHUNK_BYTES : work->copy->bytes;
    const claim_status status =
        transfer(work->to, work->from, work->copy, begin * CHUNK_BYTES, end);
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

claim_status transfer_all(const struct site *to, const struct site *from,
                          const struct strided *copy, bool spread)
{
    if (!spread || copy->bytes <= CHUNK_BYTES)
        return transfer(to, from, copy, 0, copy->bytes);
    return claim_for(0, (copy->bytes + CHUNK_BYTES - 1) / CHUNK_BYTES, transfer_piece,
                     &(struct spreading){to, from, copy});
}

bool transfer_can_remap(const struct site *to, const struct site *from)
{
    return !transfer_pretends_distance && is_in_reach(to) && is_in_reach(from) &&
           storage_of(to)->spans_array && storage_of(from)->spans_array;
}

size_t transfer_remap(const struct site *to, const struct site *from, const struct strided *copy)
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
    const unsigned node = placement_of(to)->layout->seats[to->seat].node;
    if (node != placement_of(from)->layout->seats[from->seat].node)
        pages_migrate(target + head, body, node);
    return remapped;
}
