/* Packets between hosts. A packet names its handler, which runs on the thread that receives it: an
 * idle worker, or else a polling thread that backs off while nothing comes. Handlers run outside
 * any activity, in no promised order, and must not wait for a packet. */
#pragma once

#include "net/transport.h"

#include <claims/types.h>
#include <stdatomic.h>

enum { PACKET_HEAD_BYTES = 2048, LINK_MOST_UNDER_WAY = 16 << 20 };

struct packet {
    const struct transport *transport;
    unsigned from;
    void *head; /* aligned as by malloc(), and the handler's to write to */
    size_t body_size;
    const void *inline_body;
    uint32_t body_number; /* 0 for a body that came with the head, or has been taken */
};

/* A function of this library. */
typedef void packet_handler(struct packet *packet);

/* The head is at most PACKET_HEAD_BYTES. */
void link_send(unsigned host, packet_handler *handler, const void *head, size_t head_size,
               struct payload body);

/* What this thread has sent, since whoever keeps statistics last cleared it. */
extern _Thread_local uint64_t link_bytes_of_thread __attribute__((tls_model("initial-exec")));

/* For bytes that the caller is about to reuse: copy them, unless link_send() would be done with
 * them on return. False, with the cause, if there is no memory. */
bool payload_keep(struct payload *body, size_t head_size);

/* At most once. A body that the handler does not take is dropped. */
void packet_take_body(struct packet *packet, void *into);

/* NULL unless this process is a host of a job. */
extern const struct transport *_Atomic link_transport;

claim_status link_open(const struct transport *transport);

/* Collective, also if link_open() was never called. Packets still on their way are dropped. */
void link_close(const struct transport *transport);

bool link_poll_transport(void);

/* Flow control, for a sender that nothing else holds back: handle packets while much is still on
 * its way. This depends only on the other hosts' polling, and on no activity, so it cannot
 * deadlock. Not in a handler, nor under a lock that one takes. */
void link_await_room(void);

/* Likewise, until the bodies that this thread has sent may be reused. */
void link_await_lent(void);

/* From now on the polling thread calls `look` about every 10 ms. It must not wait. */
void link_set_watcher(void (*look)(void));

/* True if a packet was handled. */
static inline bool link_poll(void)
{
    return atomic_load_explicit(&link_transport, memory_order_relaxed) != NULL &&
           link_poll_transport();
}

/* A worker has got a core, or has left it. Workers poll when they are idle, so the polling thread
 * sleeps longer while there are any. */
void link_worker_starts(void);
void link_worker_stops(void);

/* Between a call with true and its match with false, the polling thread sleeps only briefly. For
 * times when calls from other hosts come after long silences, as in an array move. */
void host_stay_alert(bool alert);
