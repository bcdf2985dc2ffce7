/* The messages between a manager and its clients. Both are on one host, so numbers are native.
 *
 * A client begins with HELLO, a RESUME for each lease that it has, and READY; an observer with
 * OBSERVE; `claims run` with COMMAND. Fields are listed in order. A tag pairs a reply with its
 * request. */
#pragma once

#include "manager/policy/core_set.h"
#include "os-shim/machine.h"

enum { WIRE_VERSION = 3 };

enum wire_type {
    /* From the manager. GOODBYE and the header keep their layout in every version. */
    WIRE_GOODBYE, /* status, reason; the connection then ends */
    WIRE_WELCOME, /* nothing; to a command, its CPUs, which are none if it has to wait */
    WIRE_GRANTED, /* tag; for each lease, a holding */
    WIRE_REFUSED, /* tag, status, reason, how many cores could be had now */
    WIRE_WAITING, /* tag, whom it waits for */
    WIRE_REPORT,  /* the answer to SNAPSHOT, FOLLOW, EXPLAIN or REVOKE */
    WIRE_CHANGE,  /* a core has changed hands */
    WIRE_ORDERS,  /* to a command: a set of enum order, held CPUs, closed CPUs */
    /* From a client. */
    WIRE_HELLO,     /* a profile; and the shared page's descriptor */
    WIRE_RESUME,    /* id, changing; constraint and holding, twice if changing; idle tiles */
    WIRE_READY,     /* nothing */
    WIRE_MASK,      /* CPUs, quota */
    WIRE_OPEN,      /* tag, time waited, count; for each lease, id and constraint */
    WIRE_REQUEST,   /* tag, time waited, id, constraint, home, favorite core, sticky, kept */
    WIRE_COMMIT,    /* id */
    WIRE_ABORT,     /* id */
    WIRE_RELEASED,  /* nothing; it only wakes the manager to collect */
    WIRE_WANT_MORE, /* id, tile */
    WIRE_CLOSE,     /* id */
    WIRE_USAGE,     /* CPU time */
    /* From an observer. */
    WIRE_OBSERVE,  /* nothing; answered by WELCOME */
    WIRE_SNAPSHOT, /* nothing */
    WIRE_FOLLOW,   /* nothing */
    WIRE_EXPLAIN,  /* constraint, profile */
    WIRE_REVOKE,   /* pid */
    /* For a shared command. */
    WIRE_COMMAND, /* name, fingerprint, age, bound, CPUs to choose from, CPUs that it has */
    WIRE_USE, /* use; threads and CPUs of the team, and of the rest; job, no pause, has claims */
    /* From a client again. */
    WIRE_CANCEL, /* tag; that request waits no longer, and is answered as any other is */
    /* From a client that is a rank of a job. */
    WIRE_JOB_PART, /* id, a job part */
    /* From an outer manager to that of a nested pool. */
    WIRE_POOL_USAGE, /* nothing; answered by USAGE, for all who run in the pool */
    WIRE_TYPE_COUNT,
};

/* The answer to EXPLAIN. */
enum prospect { PROSPECT_GRANTED, PROSPECT_WAITS, PROSPECT_REFUSED };

/* Shared commands hold no cores. They are shown on as many free ones as their threads fill. */
#define SEEN_COMMAND UINT64_MAX

struct wire_header {
    uint32_t size; /* with the header */
    uint16_t version;
    uint16_t type;
};

/* Bytes that grow at the end and are consumed from the start. All zero is empty. */
struct wire_buffer {
    char *data;
    size_t start, end, capacity;
    size_t message; /* where the message being written begins */
    bool failed;    /* memory ran out, and writes do nothing until wire_reset() */
};

static inline size_t wire_size(const struct wire_buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline char *wire_bytes(const struct wire_buffer *buffer)
{
    return buffer->data + buffer->start;
}

void wire_reset(struct wire_buffer *buffer);
void wire_release(struct wire_buffer *buffer);
void wire_consume(struct wire_buffer *buffer, size_t size);

/* Make room for `size` bytes at data + end. False without memory. */
bool wire_reserve(struct wire_buffer *buffer, size_t size);

void wire_begin(struct wire_buffer *buffer, enum wire_type type);
void wire_put(struct wire_buffer *buffer, const void *bytes, size_t size);
void wire_put_number(struct wire_buffer *buffer, uint64_t number);
void wire_put_text(struct wire_buffer *buffer, const char *text);
void wire_put_set(struct wire_buffer *buffer, const core_word *set, unsigned words);
void wire_put_cpus(struct wire_buffer *buffer, hwloc_const_cpuset_t cpus);
void wire_end(struct wire_buffer *buffer);

/* One message. Reading past its end, or a value out of range, sets `failed` and gives 0 or "". */
struct wire_reader {
    unsigned type;
    const char *at, *end;
    bool failed;
};

enum wire_arrival { WIRE_INCOMPLETE, WIRE_COMPLETE, WIRE_FOREIGN, WIRE_OVERSIZED };

/* Consume the buffer's first message if it is complete. It can be read until the next write. */
enum wire_arrival wire_take(struct wire_buffer *buffer, size_t limit, struct wire_reader *message);

uint64_t wire_number(struct wire_reader *reader);
unsigned wire_below(struct wire_reader *reader, uint64_t bound);
const char *wire_text(struct wire_reader *reader);
void wire_set(struct wire_reader *reader, core_word *set, unsigned words, unsigned bound);
void wire_cpus(struct wire_reader *reader, hwloc_cpuset_t cpus);

/* CLAIM_INVALID unless all was read, and nothing is left. */
claim_status wire_check(const struct wire_reader *reader);
