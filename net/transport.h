/* What libclaims needs of a transport plug-in. All but open() are thread-safe.
 * An error that leaves the job unable to go on ends the job. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any transport sends a short head eagerly, and some a long one too. */
enum { TRANSPORT_SHORT_HEAD_BYTES = 3968, TRANSPORT_HEAD_BYTES = 32 << 10 };

enum { TRANSPORT_VERSION = 5, TRANSPORT_TAGS = 32767 };

struct payload {
    const void *bytes;
    size_t size;
    void *to_free; /* once they are sent; or NULL, if they stay until an answer comes */
};

/* Of all sends so far: their bytes, and what is kept for each. Sends end in the order in which they
 * began, and only during polls and other sends. */
struct send_totals {
    _Atomic uint64_t begun, ended;
};

struct transport {
    unsigned version;

    /* Collective. Returns NULL, or why it failed. It may be opened again after a close. */
    const char *(*open)(unsigned *rank, unsigned *size);
    void (*all_gather)(const void *own, void *all, size_t size);

    /* Collective. Later sends are dropped. Waits until every head is released, and then calls
     * `drop_one`, which must poll, until all that any host has sent here has been received. */
    void (*close)(void (*drop_one)(const struct transport *transport));

    /* At exit, when closed. */
    void (*finalize)(void);

    /* At exit, when open: see to it that the other ranks are ended too. May not return. */
    void (*abandon)(int status);

    /* Waits for no receiver: what cannot go at once goes during later polls. The head is copied. So
     * is a body with `number` 0, which arrives as the end of the head. Any other must be received
     * under the same number, if only into NULL. */
    void (*send)(unsigned host, const void *head, size_t size, uint32_t number,
                 struct payload body);
    const struct send_totals *sent;

    /* True if a long head is now likely to go at once, which beats a head and a body. */
    bool (*takes_long_head)(unsigned host);

    /* A head that has arrived, aligned as by malloc(), or NULL. It is the caller's until release().
     * Gives up at once if another thread is polling. Once close() has begun, only `drop_one` gets
     * any, which says so with `is_closing`. */
    void *(*poll)(unsigned *from, bool is_closing);
    void (*release)(void *head);
    void (*receive_body)(unsigned host, uint32_t number, void *into, size_t size, bool yield);

    /* Collective among `hosts`. `*handle` is a tag below TRANSPORT_TAGS that they agree on, and
     * becomes the Fortran handle of a new communicator. Returns NULL, or why there is none. */
    const char *(*communicator)(const unsigned *hosts, unsigned count, int *handle);
};

/* The one symbol that a plug-in exports. */
#define TRANSPORT_SYMBOL "claim_transport"
