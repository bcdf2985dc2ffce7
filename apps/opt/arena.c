#include "arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10 };

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

static _Noreturn void run_out(void)
{
    (void)fputs("claims-opt: out of memory\n", stderr);
    exit(2);
}

void *reallocate(void *memory, size_t size)
{
    memory = realloc(memory, size + 1);
    if (memory == NULL)
        run_out();
    return memory;
}

void *arena_take(struct arena *arena, size_t size)
{
    size += alignof(max_align_t) - size % alignof(max_align_t);
    if (size > arena->room - arena->used) {
        const size_t room = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        struct arena_block *block = reallocate(NULL, sizeof *block + room);
        block->next = arena->blocks;
        *arena = (struct arena){block, 0, room};
    }
    arena->used += size;
    return memset(arena->blocks->bytes + arena->used - size, 0, size);
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block != NULL; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_take(arena, length + 1), text, length);
}

char *arena_vprint(struct arena *arena, const char *format, va_list values)
{
    char *printed;
    const int length = vasprintf(&printed, format, values);
    if (length < 0)
        run_out();
    char *text = arena_text(arena, printed, (size_t)length);
    free(printed);
    return text;
}

char *arena_print(struct arena *arena, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = arena_vprint(arena, format, values);
    va_end(values);
    return text;
}

void *arena_extend(struct arena *arena, void *items, size_t count, size_t size)
{
    if (count == 0)
        return arena_take(arena, size);
    if ((count & (count - 1)) != 0)
        return items;
    return memcpy(arena_take(arena, 2 * count * size), items, count * size);
}
