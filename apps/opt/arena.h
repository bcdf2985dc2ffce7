/* Memory that is freed all at once, and lists that grow in it. Running out ends the program. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    size_t used, room; /* of the first block */
};

/* Zeroed. */
void *arena_take(struct arena *arena, size_t size);
void arena_free(struct arena *arena);

char *arena_text(struct arena *arena, const char *text, size_t length);
__attribute__((format(printf, 2, 3))) char *arena_print(struct arena *arena, const char *format,
                                                        ...);
__attribute__((format(printf, 2, 0))) char *arena_vprint(struct arena *arena, const char *format,
                                                         va_list values);

/* Room for one more than `count` items. Capacities are powers of two, so none is stored. */
void *arena_extend(struct arena *arena, void *items, size_t count, size_t size);

/* As realloc(), but never NULL. */
void *reallocate(void *memory, size_t size);

#define NEW(arena, type) ((type *)arena_take(arena, sizeof(type)))

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *at; /* NOLINT(bugprone-macro-parentheses) */                                         \
        size_t count;                                                                              \
    }

/* The item must not add to the same list. */
#define APPEND(arena, list, ...)                                                                   \
    ((list).at = arena_extend(arena, (list).at, (list).count, sizeof *(list).at),                  \
     (list).at[(list).count] = (__VA_ARGS__), (void)(list).count++)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LIST_FOREACH(item, list)                                                                   \
    for (__typeof__(&*(list).at) item = (list).at;                                                 \
         item != NULL && item < (list).at + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
