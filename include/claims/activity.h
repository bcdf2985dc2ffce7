/* Activities: closures that run at a place, each on one thread from start to end.
 *
 * A call that returns nothing reports its failure, misuse included, to the enclosing finish, and
 * to claim_error(). While a call waits, its core runs other activities. */
#pragma once

#include <claims/types.h>

/** A finish. It lives on the caller's stack, and ends in the activity that began it. */
typedef struct claim_scope {
    void *opaque[4];
} claim_scope;

CLAIM_API void claim_finish_begin(claim_scope *scope);

/**
 * Wait for all activities started since claim_finish_begin(), and for all that they start.
 * @return The first failure among them; claim_error() has its sentence.
 */
CLAIM_API claim_status claim_finish_end(claim_scope *scope);

/** Mark the running activity as failed, for the innermost finish. It goes on running. */
CLAIM_API void claim_fail(claim_status status, const char *why);

/**
 * Whether a failure is already on its way from here to the innermost finish, so that more work may
 * be pointless. One at another place may not show. Never suspends.
 */
CLAIM_API bool claim_has_failed(void);

/** Start an activity at this place. Any idle core of the place may take it at once. */
CLAIM_API void claim_async(claim_fn *fn, void *arg, size_t size);

/**
 * Start an activity that any place of this claim may take, on any host. It moves when another place
 * is idle, or when this one leaves. One that passes a pointer stays in this process.
 */
CLAIM_API void claim_async_anywhere(claim_fn *fn, const void *arg, size_t size);

/** Start an activity at another place of this claim. */
CLAIM_API void claim_at_async(claim_place place, claim_fn *fn, const void *arg, size_t size);

/**
 * Run a closure at a place of this claim, and wait for it and all that it spawns.
 * On success its bytes are copied back to @p arg.
 * @retval CLAIM_NO_SUCH_PLACE  The place has left, or belongs to another claim.
 */
CLAIM_API claim_status claim_at(claim_place place, claim_fn *fn, void *arg, size_t size);

/**
 * In a long activity: give the core up if it has been recalled, or if something has arrived that no
 * other core of the place takes, and go on when there is one again. Costs a few nanoseconds
 * otherwise.
 */
CLAIM_API void claim_yield(void);

/**
 * Call @p body on pieces that cover [begin, end), on the cores of this place, and wait as a finish
 * does. @p arg is shared. Pieces are sized by how long they take, and have yield points between.
 */
CLAIM_API claim_status claim_for(size_t begin, size_t end,
                                 void (*body)(size_t begin, size_t end, void *arg), void *arg);

typedef struct claim_reduction {
    size_t size;  /**< Bytes of a partial result. */
    size_t grain; /**< Most indices in a piece; 0 makes at most 1,024 pieces. */
    /** Fold [begin, end) into @p partial, which starts as the identity. */
    void (*body)(size_t begin, size_t end, void *partial, void *arg);
    /** Fold @p right into @p left, whose indices come just before. */
    void (*combine)(void *left, const void *right, void *arg);
} claim_reduction;

/**
 * A parallel reduction over [begin, end) on this place. Pieces and the order of combining depend
 * only on the range, the grain and the size, so the result is the same on any number of cores.
 * @param[in,out] result  The identity on entry; untouched on failure.
 */
CLAIM_API claim_status claim_reduce(size_t begin, size_t end, const claim_reduction *reduction,
                                    void *result, void *arg);

/** claim_reduce() for a sum of doubles: @p body returns the sum over its piece. */
CLAIM_API claim_status claim_sum(size_t begin, size_t end,
                                 double (*body)(size_t begin, size_t end, void *arg), void *arg,
                                 double *sum);

/**
 * A set of events, numbered from 0. An event is posted once, and stays posted. What the poster
 * wrote before is visible to those in its process that waited. They work from any place and host.
 */
typedef struct {
    uint64_t id;
} claim_events;

/** One event, as in `(claim_event){set, 7}`. */
typedef struct claim_event {
    claim_events set;
    size_t index;
} claim_event;

/** Make @p count events, of 8 bytes each. They belong to no claim, and live until destroyed. */
CLAIM_API claim_status claim_events_create(size_t count, claim_events *out);

/** Whatever still waits for one of them fails. */
CLAIM_API claim_status claim_events_destroy(claim_events events);

/** For an activity. It does not wait. A second post of one event fails the enclosing finish. */
CLAIM_API void claim_event_post(claim_event event);

/**
 * For an activity or a team member: wait until the event is posted.
 * @retval CLAIM_INVALID  There is no such event, or it was destroyed meanwhile; or the program is
 *                        one process, and none of its activities can go on to post it. A thread
 *                        that has neither made events nor been in a claim does not count.
 */
CLAIM_API claim_status claim_event_wait(claim_event event);

/**
 * Start an activity at this place once all @p count events are posted. It holds no thread until
 * then, and the enclosing finish waits for it. If a wait for one of them would fail, the activity
 * never starts, and the finish gets that failure.
 */
CLAIM_API void claim_async_after(const claim_event *events, size_t count, claim_fn *fn,
                                 const void *arg, size_t size);

/** Deep copies, for closures that point to linked data. */
typedef struct claim_serializer {
    /** Write @p object if it fits in @p capacity bytes. Returns the size that it needs. */
    size_t (*pack)(const void *object, void *bytes, size_t capacity);
    /** Build the activity's own object; NULL if that fails. */
    void *(*unpack)(const void *bytes, size_t size);
    /**
     * Free what unpack built, once the activity and all that it spawned have ended. It is no
     * activity, and must not call Claims.
     */
    void (*release)(void *object);
} claim_serializer;

/** As claim_at(), claim_at_async() and claim_infect(), on a deep copy that is not copied back. */
CLAIM_API claim_status claim_at_deep(claim_place place, claim_fn *fn, const void *object,
                                     const claim_serializer *serializer);
CLAIM_API void claim_at_async_deep(claim_place place, claim_fn *fn, const void *object,
                                   const claim_serializer *serializer);
CLAIM_API claim_status claim_infect_deep(claim_t claim, claim_fn *fn, const void *object,
                                         const claim_serializer *serializer);
