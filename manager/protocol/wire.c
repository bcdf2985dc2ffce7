#include "manager/protocol/wire.h"

#include "base/error.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 1024, KEPT_CAPACITY = 64 << 10 };

void wire_reset(struct wire_buffer *buffer)
{
    if (buffer->capacity > KEPT_CAPACITY)
        wire_release(buffer);
    buffer->start = buffer->end = 0;
    buffer->failed = false;
}

void wire_release(struct wire_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct wire_buffer){0};
}

void wire_consume(struct wire_buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

bool wire_reserve(struct wire_buffer *buffer, size_t size)
{
    if (buffer->failed || buffer->capacity - buffer->end >= size)
        return !buffer->failed;
    if (buffer->start > 0) {
        memmove(buffer->data, wire_bytes(buffer), wire_size(buffer));
        buffer->message -= buffer->start;
        buffer->end -= buffer->start;
        buffer->start = 0;
    }
    size_t capacity = buffer->capacity > 0 ? buffer->capacity : FIRST_CAPACITY;
    while (capacity - buffer->end < size)
        capacity *= 2;
    char *data = realloc(buffer->data, capacity);
    buffer->failed = data == NULL;
    if (data != NULL) {
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return data != NULL;
}

void wire_put(struct wire_buffer *buffer, const void *bytes, size_t size)
{
    if (size > 0 && wire_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->end, bytes, size);
        buffer->end += size;
    }
}

void wire_begin(struct wire_buffer *buffer, enum wire_type type)
{
    const struct wire_header header = {.version = WIRE_VERSION, .type = (uint16_t)type};
    buffer->message = buffer->end;
    wire_put(buffer, &header, sizeof header);
}

void wire_put_number(struct wire_buffer *buffer, uint64_t number)
{
    wire_put(buffer, &number, sizeof number);
}

void wire_put_text(struct wire_buffer *buffer, const char *text)
{
    wire_put(buffer, text, strlen(text) + 1);
}

void wire_put_set(struct wire_buffer *buffer, const core_word *set, unsigned words)
{
    wire_put(buffer, set, words * sizeof *set);
}

void wire_put_cpus(struct wire_buffer *buffer, hwloc_const_cpuset_t cpus)
{
    const int longs = cpus != NULL ? hwloc_bitmap_nr_ulongs(cpus) : 0;
    wire_put_number(buffer, longs > 0 ? (unsigned)longs : 0);
    for (int i = 0; i < longs; i++)
        wire_put_number(buffer, hwloc_bitmap_to_ith_ulong(cpus, (unsigned)i));
}

void wire_end(struct wire_buffer *buffer)
{
    const uint32_t size = (uint32_t)(buffer->end - buffer->message);
    if (!buffer->failed)
        memcpy(buffer->data + buffer->message, &size, sizeof size);
}

enum wire_arrival wire_take(struct wire_buffer *buffer, size_t limit, struct wire_reader *message)
{
    struct wire_header header;
    if (wire_size(buffer) < sizeof header)
        return WIRE_INCOMPLETE;
    const char *bytes = wire_bytes(buffer);
    memcpy(&header, bytes, sizeof header);
    if ((header.version != WIRE_VERSION && header.type != WIRE_GOODBYE) ||
        header.size < sizeof header)
        return WIRE_FOREIGN;
    if (header.size > limit)
        return WIRE_OVERSIZED;
    if (wire_size(buffer) < header.size)
        return WIRE_INCOMPLETE;
    *message = (struct wire_reader){header.type, bytes + sizeof header, bytes + header.size, false};
    wire_consume(buffer, header.size);
    return WIRE_COMPLETE;
}

static void get(struct wire_reader *reader, void *bytes, size_t size)
{
    reader->failed |= (size_t)(reader->end - reader->at) < size;
    if (reader->failed) {
        memset(bytes, 0, size);
        return;
    }
    memcpy(bytes, reader->at, size);
    reader->at += size;
}

uint64_t wire_number(struct wire_reader *reader)
{
    uint64_t number;
    get(reader, &number, sizeof number);
    return number;
}

unsigned wire_below(struct wire_reader *reader, uint64_t bound)
{
    const uint64_t number = wire_number(reader);
    reader->failed |= number >= bound;
    return reader->failed ? 0 : (unsigned)number;
}

const char *wire_text(struct wire_reader *reader)
{
    const char *text = reader->at;
    const char *end = memchr(text, '\0', (size_t)(reader->end - text));
    reader->failed |= end == NULL;
    if (reader->failed)
        return "";
    reader->at = end + 1;
    return text;
}

void wire_set(struct wire_reader *reader, core_word *set, unsigned words, unsigned bound)
{
    get(reader, set, words * sizeof *set);
    if (set_next(set, words, bound) != SET_END) {
        reader->failed = true;
        set_clear(set, words);
    }
}

void wire_cpus(struct wire_reader *reader, hwloc_cpuset_t cpus)
{
    const unsigned longs = wire_below(reader, MACHINE_MAX_CPUS / (CHAR_BIT * sizeof(long)) + 1);
    hwloc_bitmap_zero(cpus);
    for (unsigned i = 0; i < longs; i++)
        reader->failed |=
            hwloc_bitmap_set_ith_ulong(cpus, i, (unsigned long)wire_number(reader)) != 0;
}

claim_status wire_check(const struct wire_reader *reader)
{
    if (reader->failed || reader->at != reader->end)
        return FAIL(CLAIM_INVALID, "a message of type %u is malformed", reader->type);
    return CLAIM_OK;
}
