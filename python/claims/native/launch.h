/* Running a compiled kernel on pieces of its arrays. This needs no interpreter: the extension and
 * stand-alone programs both link it. Generated code relies on the layout of the first two structs.
 */
#pragma once

#include "array_ref.h"

#include <stdatomic.h>

enum { MOST_PARAMETERS = 32 };

/* What a kernel gets for one parameter. */
struct kernel_operand {
    void *data;
    union {
        int64_t shape[CLAIM_MAX_DIMS];
        int64_t value[CLAIM_MAX_DIMS]; /* a scalar's bytes, or the indices of `first` */
    };
    int64_t strides[CLAIM_MAX_DIMS]; /* in bytes */
};

enum argument_role {
    ROLE_SCALAR = 's',
    ROLE_FIRST = 'f',
    ROLE_PLAIN = 'p',       /* an array of this process, cut along its first dimension */
    ROLE_WHOLE = 'w',       /* the same, but each piece reads all of it */
    ROLE_DISTRIBUTED = 'd', /* `data` points to a struct array_ref */
    ROLE_HALO = 'h',        /* the same, but pieces include their halo, and so are only read */
};

struct argument {
    int64_t role, dims, item_size;
    struct kernel_operand operand;
};

/* How Numba describes an exception, as far as all its versions agree. */
struct raised {
    const char *bytes;
    int size;
};

/* Numba's calling convention. */
typedef int kernel_entry(void **result, const struct raised **raised,
                         const struct kernel_operand *operands);

static inline bool entry_failed(int code)
{
    enum { RETURNED_NONE = -2 };
    return code != 0 && code != RETURNED_NONE;
}

/* The closure of a kernel's loop. Each place has one copy. */
struct kernel_launch {
    uint64_t key;       /* even; names the kernel and its types. The next is for strided pieces. */
    claim_place origin; /* of the caller, or id 0 if it is in no claim */
    void *context;      /* the caller's, for the hooks */
    bool is_for_main;   /* also for the hooks */
    atomic_bool failed;
    size_t count;
    struct argument arguments[MOST_PARAMETERS];
};

/* Fill in the key, the context and the arguments first. Plain arrays are worked on by the cores of
 * the caller's place, or by the caller alone if it is in no claim. */
claim_status launch_run(struct kernel_launch *launch);

/* Why the arguments cannot be launched together, or NULL. */
const char *launch_objection(const struct kernel_launch *launch);

/* Defined by whoever links this. `find` reports its own failure, and then returns NULL. */
extern const struct launch_hooks {
    kernel_entry *(*find)(const struct kernel_launch *launch, uint64_t key);
    void (*report)(const struct kernel_launch *launch, const struct raised *raised);
} launch_hooks;
