/* Statuses, handles and closures: what every other header builds on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* noplt saves a jump on each call, which shows in activities of a few nanoseconds. */
#if __has_attribute(noplt)
#define CLAIM_EXPORT __attribute__((visibility("default"), noplt))
#else
#define CLAIM_EXPORT __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define CLAIM_API extern "C" CLAIM_EXPORT
#else
#define CLAIM_API CLAIM_EXPORT
#endif

typedef enum claim_status {
    CLAIM_OK = 0,
    CLAIM_NOT_ENOUGH_RESOURCES,
    CLAIM_INVALID,       /**< A bad argument, or a handle that is no longer alive. */
    CLAIM_BUSY,          /**< Another change of the same claim is under way, or it is in use. */
    CLAIM_NO_SUCH_PLACE, /**< The place has left, or belongs to another claim. */
    CLAIM_NO_MEMORY,
    CLAIM_SYSTEM,      /**< The operating system or the manager refused, or cannot be reached. */
    CLAIM_FAILED,      /**< Never returned by Claims itself: for your own calls of claim_fail(). */
    CLAIM_INTERRUPTED, /**< See claim_interrupt(). */
} claim_status;

/**
 * Why this thread's last failed call failed, as one sentence that names the cause.
 * Never NULL. Valid until this thread's next failed call.
 */
CLAIM_API const char *claim_error(void);

/** For bindings and libraries on Claims: make @p why this thread's claim_error(). Returns @p
 * status. */
CLAIM_API claim_status claim_set_error(claim_status status, const char *why);

/** The name of @p status, such as "CLAIM_BUSY". */
CLAIM_API const char *claim_status_name(claim_status status);

/* Handles are plain values that can be copied into a closure. No live handle has id 0. */
typedef struct {
    uint64_t id;
} claim_t;

typedef struct {
    uint64_t id;
} claim_place;

typedef struct {
    uint64_t id;
} claim_array;

/**
 * A closure is a function and `size` bytes. The activity gets its own copy of the bytes, aligned
 * as malloc() would. Size 0 passes the pointer itself, which must be NULL to go to another process.
 */
typedef void claim_fn(void *arg);

/** Seconds since any fixed time. Stands in for the real clock where Claims measures. */
typedef double claim_clock(void);

/** Element types of arrays and reductions. */
typedef enum claim_type {
    CLAIM_F64 = 1,
    CLAIM_F32,
    CLAIM_I8,
    CLAIM_I16,
    CLAIM_I32,
    CLAIM_I64,
    CLAIM_U8,
    CLAIM_U16,
    CLAIM_U32,
    CLAIM_U64,
    CLAIM_C64,    /**< float complex */
    CLAIM_C128,   /**< double complex */
    CLAIM_RECORD, /**< Opaque bytes, for arrays only. */
} claim_type;

/** Reductions. Integers wrap around; a NaN wins a minimum or maximum. */
typedef enum claim_op {
    CLAIM_SUM = 1,
    CLAIM_MIN,
    CLAIM_MAX,
} claim_op;
