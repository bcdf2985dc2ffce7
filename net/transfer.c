#include "net/transfer.h"

#include "net/direct_copy.h"
#include "net/function.h"
#include "net/reply.h"

#include <string.h>

static void on_transfer(struct packet *packet)
{
    struct call_header *header = packet->head;
    host_locate_fn *locate = (host_locate_fn *)function_import(header->fn);
    void *memory = NULL;
    const claim_status status = locate != NULL ? locate(header + 1, &memory) : CLAIM_INVALID;
    /* Also on failure: the writer must not go on while its bytes are still being sent. */
    packet_take_body(packet, status == CLAIM_OK ? memory : NULL);
    call_reply(header, status, (struct payload){memory, header->bytes, NULL});
}

static claim_status transfer(unsigned host, enum call_flags flags, host_locate_fn *locate,
                             const void *arg, size_t size, void *own, size_t bytes)
{
    struct {
        struct call_header header;
        unsigned char arg[HOST_LOCATOR_BYTES];
    } head;
    if (size > sizeof head.arg)
        return FAIL(CLAIM_INVALID, "a locator of %zu bytes is too large", size);
    memcpy(head.arg, arg, size);
    if (host == host_self()) {
        void *memory = NULL;
        const claim_status status = locate(head.arg, &memory);
        if (status == CLAIM_OK && bytes > 0)
            memmove(flags == READ ? own : memory, flags == READ ? memory : own, bytes);
        return status;
    }
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    if (direct_copy(host, locate, arg, size, own, bytes, flags == WRITE))
        return CLAIM_OK;
    struct call_replies replies;
    replies_init(&replies, own);
    atomic_store(&replies.missing, 1);
    head.header = (struct call_header){
        &replies, function_export((any_fn *)locate), flags == READ ? bytes : 0, flags, host_self(),
        0};
    link_send(host, on_transfer, &head, sizeof head.header + size,
              (struct payload){own, flags == WRITE ? bytes : 0, NULL});
    return replies_wait(&replies);
}

claim_status host_read(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                       void *into, size_t bytes)
{
    return transfer(host, READ, locate, arg, size, into, bytes);
}

claim_status host_write(unsigned host, host_locate_fn *locate, const void *arg, size_t size,
                        const void *from, size_t bytes)
{
    return transfer(host, WRITE, locate, arg, size, (void *)from, bytes);
}
