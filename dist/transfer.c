#include "dist/transfer.h"

#include "base/error.h"
#include "base/handle.h"
#include "os-shim/pages.h"
#include "runtime/host.h"

#include <claims/activity.h>
#include <claims/place.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 20 };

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

bool transfer_in_reach(claim_place place)
{
    if (transfer_pretends_distance)
        return place.id == claim_here().id;
    return handle_host(place.id) == host_self();
}

static bool is_in_reach(const struct site *site)
{
    return site->buffer != NULL || transfer_in_reach(site->place);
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

/* A piece of a copy's stream, on its way from or to a site. */
struct chunk {
    struct site site;
    struct strided copy;
    size_t begin, end;
    char bytes[];
};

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

static claim_status call_at(const struct site *site, claim_status (*fn)(void *arg),
                            struct chunk *chunk)
{
    chunk->site = *site;
    if (is_in_reach(site))
        return fn(chunk);
    return host_call(handle_host(site->place.id), fn, chunk,
                     sizeof *chunk + chunk->end - chunk->begin);
}

static claim_status transfer_in_chunks(const struct site *to, const struct site *from,
                                       const struct strided *copy, size_t begin, size_t end)
{
    const size_t capacity = end - begin < CHUNK_BYTES ? end - begin : CHUNK_BYTES;
    struct chunk *chunk = malloc(sizeof *chunk + capacity);
    if (chunk == NULL)
        return FAIL_NO_MEMORY("a message to another place");
    chunk->copy = *copy;
    claim_status status = CLAIM_OK;
    for (; begin < end && status == CLAIM_OK; begin += capacity) {
        chunk->begin = begin;
        chunk->end = end - begin < capacity ? end : begin + capacity;
        status = call_at(from, pack, chunk);
        if (status == CLAIM_OK)
            status = call_at(to, unpack, chunk);
    }
    free(chunk);
    return status;
}

claim_status transfer(const struct site *to, const struct site *from, const struct strided *copy,
                      size_t begin, size_t end)
{
    if (!is_in_reach(to) || !is_in_reach(from))
        return transfer_in_chunks(to, from, copy, begin, end);
    strided_copy(copy, origin_of(to), origin_of(from), begin, end);
    return CLAIM_OK;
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
