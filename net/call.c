#include "net/call.h"

#include "net/function.h"
#include "net/hooks.h"
#include "net/reply.h"
#include "net/service_thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A question with its closure. */
struct errand {
    struct question question;
    size_t size;
    _Alignas(max_align_t) unsigned char arg[];
};

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    const struct question question = errand->question;
    host_fn *fn = (host_fn *)function_import(question.fn);

    const claim_status status =
        fn != NULL ? net_hooks->serve(question.from, question.answers, fn, errand->arg)
                   : CLAIM_INVALID;
    call_reply(
        &question, status,
        (struct payload){errand->arg, question.manner & COPY_BACK ? errand->size : 0, errand});
}

static void on_call(struct packet *packet)
{
    const struct question *question = packet->head;
    struct errand *errand = malloc(sizeof *errand + packet->body_size);
    if (errand == NULL) {
        packet_take_body(packet, NULL);
        call_reply(question, FAIL_NO_MEMORY("a message from another host"), (struct payload){0});
        return;
    }
    *errand = (struct errand){*question, packet->body_size};
    packet_take_body(packet, errand->arg);
    if (!(question->manner & MAY_WAIT)) {
        run_errand(errand);
        return;
    }
    const claim_status status = service_start(run_errand, errand);
    if (status != CLAIM_OK)
        call_reply(question, status, (struct payload){.to_free = errand});
}

static void ask(unsigned host, struct answers *answers, unsigned manner, host_fn *fn,
                struct payload closure)
{
    if (answers != NULL)
        atomic_fetch_add(&answers->missing, 1);
    const struct question question = {answers, function_export((any_fn *)fn), 0, manner,
                                      host_self()};
    link_send(host, on_call, &question, sizeof question, closure);
}

static claim_status call_one(unsigned host, unsigned manner, host_fn *fn, void *arg, size_t size)
{
    if (host == host_self())
        return fn(arg);
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct answers answers;
    replies_init(&answers, arg);
    ask(host, &answers, manner | COPY_BACK, fn, (struct payload){arg, size, NULL});
    return replies_wait(&answers);
}

claim_status host_call(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, SHORT, fn, arg, size);
}

claim_status host_run(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, MAY_WAIT, fn, arg, size);
}

static claim_status call_each(const unsigned *hosts, unsigned count, unsigned manner, host_fn *fn,
                              const void *arg, size_t size)
{
    for (unsigned i = 0; i < count; i++)
        if (host_check(hosts[i]) != CLAIM_OK)
            return CLAIM_INVALID;
    struct answers answers;
    replies_init(&answers, NULL);
    bool here_too = false;
    for (unsigned i = 0; i < count; i++) {
        if (hosts[i] == host_self())
            here_too = true;
        else
            ask(hosts[i], &answers, manner, fn, (struct payload){arg, size, NULL});
    }
    const claim_status own = here_too ? fn((void *)arg) : CLAIM_OK;
    claim_status none = CLAIM_OK;
    if (own != CLAIM_OK && atomic_compare_exchange_strong(&answers.status, &none, own))
        (void)snprintf(answers.why, sizeof answers.why, "%s", claim_error());
    return replies_wait(&answers);
}

claim_status host_call_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                            size_t size)
{
    return call_each(hosts, count, SHORT, fn, arg, size);
}

claim_status host_run_each(const unsigned *hosts, unsigned count, host_fn *fn, const void *arg,
                           size_t size)
{
    return call_each(hosts, count, MAY_WAIT, fn, arg, size);
}

claim_status host_post(unsigned host, host_fn *fn, const void *arg, size_t size)
{
    if (host == host_self()) {
        (void)fn((void *)arg);
        return CLAIM_OK;
    }
    if (host_check(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct payload closure = {arg, size, NULL};
    if (!payload_keep(&closure, sizeof(struct question)))
        return CLAIM_NO_MEMORY;
    ask(host, NULL, SHORT, fn, closure);
    return CLAIM_OK;
}
