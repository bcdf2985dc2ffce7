/* Places: the tiles on which a claim holds cores, and memory that lives there. Thread-safe.
 * claim_here() and claim_free() never suspend. The claim_local calls may, and the others only to
 * ask another rank. */
#pragma once

#include <claims/types.h>

/** How many places the claim has; 0 if it has retreated. */
CLAIM_API unsigned claim_places(claim_t claim);

/**
 * The place at @p index in the claim's order, or id 0 if there is none.
 * Index 0 is the home place for good. Other places keep their handle, but not their index.
 */
CLAIM_API claim_place claim_nth_place(claim_t claim, unsigned index);

/** The place of the running activity; id 0 outside any claim. */
CLAIM_API claim_place claim_here(void);

typedef struct claim_place_info {
    claim_t claim;
    unsigned index; /**< In the claim's order. */
    unsigned cores;
    unsigned host; /**< The rank of its process under an MPI launcher; otherwise 0. */
    unsigned tile;
    unsigned numa_node; /**< As the operating system numbers them. */
} claim_place_info;

/** @retval CLAIM_NO_SUCH_PLACE  The place has left. */
CLAIM_API claim_status claim_place_inspect(claim_place place, claim_place_info *out);

/**
 * List the CPUs of the place's cores, as the operating system numbers them, in rising order.
 * @return How many there are. At most @p capacity are written.
 */
CLAIM_API size_t claim_place_cpus(claim_place place, unsigned *cpus, size_t capacity);

/**
 * Zeroed, page-aligned memory on the place's NUMA node, in huge pages if it is large.
 * It outlives the place. Where the system forbids placement, pages lie where they are first used.
 * @return NULL on failure, as for a place in another process.
 */
CLAIM_API void *claim_alloc(claim_place place, size_t size);

/** Free what claim_alloc() returned for @p size. NULL is allowed. */
CLAIM_API void claim_free(void *memory, size_t size);

/** Place-local storage: one value at each place of a claim, present and future. */
typedef struct {
    uint64_t id;
} claim_local;

typedef struct claim_local_spec {
    size_t size;
    /** Optional. Runs at a place, on zeroed bytes, when the value is first asked for there. */
    claim_status (*init)(void *value, void *arg);
    /** Optional. Runs on any thread when the place leaves or the storage is destroyed. */
    void (*finish)(void *value, void *arg);
    /** As of a closure: each process gets a copy of the bytes, and size 0 passes the pointer. */
    void *arg;
    size_t arg_size;
} claim_local_spec;

/** The storage lives until claim_local_destroy() or the claim's retreat. */
CLAIM_API claim_status claim_local_create(claim_t claim, const claim_local_spec *spec,
                                          claim_local *out);

/** This place's value, which its activities share. NULL on failure. */
CLAIM_API void *claim_local_get(claim_local local);

CLAIM_API claim_status claim_local_destroy(claim_local local);

/* An info and a spec may gain fields, so calls pass the sizes that the program was compiled with.
 * In C and C++ the names above do that. Bindings for other languages call the sized functions. */
CLAIM_API claim_status claim_place_inspect_sized(claim_place place, claim_place_info *out,
                                                 size_t size);
CLAIM_API claim_status claim_local_create_sized(claim_t claim, const claim_local_spec *spec,
                                                size_t spec_size, claim_local *out);

static inline claim_status claim_place_inspect_inline(claim_place place, claim_place_info *out)
{
    return claim_place_inspect_sized(place, out, sizeof *out);
}

static inline claim_status claim_local_create_inline(claim_t claim, const claim_local_spec *spec,
                                                     claim_local *out)
{
    return claim_local_create_sized(claim, spec, sizeof *spec, out);
}

#define claim_place_inspect claim_place_inspect_inline
#define claim_local_create claim_local_create_inline
