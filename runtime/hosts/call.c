/* Closures that run on a host, at no place. */
#include "runtime/host.h"

#include "base/error.h"
#include "runtime/group.h"
#include "runtime/hosts/link.h"
#include "runtime/hosts/neighbour.h"
#include "runtime/hosts/service.h"
#include "runtime/stall.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum manner { SHORT = 0, MAY_WAIT = 1, COPY_BACK = 2, READ = 4, WRITE = 8 };

/* What a caller waits on. */
struct answers {
    _Atomic unsigned missing;
    _Atomic claim_status status;
    void *into;
    char why[ERROR_CAPACITY];
};

/* Its pointer is the caller's, and only handed back. */
struct question {
    _Alignas(max_align_t) struct answers *answers;
    uint64_t fn;
    size_t bytes; /* to read */
    unsigned manner, from;
};

struct answer {
    struct answers *answers;
    claim_status status;
};

/* A question with its closure. */
struct errand {
    struct question question;
    size_t size;
    _Alignas(max_align_t) unsigned char arg[];
};

static struct gate answered;

static void count_answer(struct answers *answers)
{
    if (atomic_fetch_sub(&answers->missing, 1) == 1)
        gate_notify(&answered);
}

static void on_answer(struct packet *packet)
{
    const struct answer *answer = packet->head;
    struct answers *answers = answer->answers;
    claim_status none = CLAIM_OK;
    if (answer->status == CLAIM_OK)
        packet_take_body(packet, answers->into);
    else if (atomic_compare_exchange_strong(&answers->status, &none, answer->status))
        packet_take_body(packet, answers->why);
    count_answer(answers);
}

static void answer(const struct question *question, claim_status status, struct payload body)
{
    if (status != CLAIM_OK || question->answers == NULL) {
        free(body.to_free);
        body = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    if (question->answers != NULL)
        link_send(question->from, on_answer, &(struct answer){question->answers, status},
                  sizeof(struct answer), body);
}

static void run_errand(void *arg)
{
    struct errand *errand = arg;
    const struct question question = errand->question;
    host_fn *fn = (host_fn *)function_import(question.fn);
    const uint64_t awaited = stall_id_on(question.from, question.answers);
    struct hold hold;
    hold_add(&hold, awaited, 0);
    const claim_status status = fn != NULL ? fn(errand->arg) : CLAIM_INVALID;
    hold_remove(awaited, 0);
    answer(&question, status,
           (struct payload){errand->arg, question.manner & COPY_BACK ? errand->size : 0, errand});
}

static void on_call(struct packet *packet)
{
    const struct question *question = packet->head;
    struct errand *errand = malloc(sizeof *errand + packet->body_size);
    if (errand == NULL) {
        packet_take_body(packet, NULL);
        answer(question, FAIL_NO_MEMORY("a message from another host"), (struct payload){0});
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
        answer(question, status, (struct payload){.to_free = errand});
}

static void on_transfer(struct packet *packet)
{
    struct question *question = packet->head;
    host_locate_fn *locate = (host_locate_fn *)function_import(question->fn);
    void *memory = NULL;
    const claim_status status = locate != NULL ? locate(question + 1, &memory) : CLAIM_INVALID;
    /* Also on failure: the writer must not go on while its bytes are still being sent. */
    packet_take_body(packet, status == CLAIM_OK ? memory : NULL);
    answer(question, status, (struct payload){memory, question->bytes, NULL});
}

static claim_status check_host(unsigned host)
{
    if (host < host_count())
        return CLAIM_OK;
    return FAIL(CLAIM_INVALID, "the handle names rank %u, which is not part of this run", host);
}

static bool has_all(void *arg)
{
    const struct answers *answers = arg;
    return atomic_load(&answers->missing) == 0;
}

static claim_status await_answers(struct answers *answers)
{
    stall_expect(stall_id_of(answers));
    gate_wait(&answered, has_all, answers);
    stall_expect(0);
    const claim_status status = atomic_load(&answers->status);
    return status == CLAIM_OK ? CLAIM_OK : FAIL(status, "%s", answers->why);
}

static void begin_answers(struct answers *answers, void *into)
{
    atomic_init(&answers->missing, 0);
    atomic_init(&answers->status, CLAIM_OK);
    answers->into = into;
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
    if (check_host(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct answers answers;
    begin_answers(&answers, arg);
    ask(host, &answers, manner | COPY_BACK, fn, (struct payload){arg, size, NULL});
    return await_answers(&answers);
}

claim_status host_call(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, SHORT, fn, arg, size);
}

claim_status host_run(unsigned host, host_fn *fn, void *arg, size_t size)
{
    return call_one(host, MAY_WAIT, fn, arg, size);
}

struct chore {
    host_fn *fn;
    void *arg;
    struct answers answers;
};

static void do_chore(void *arg)
{
    struct chore *chore = arg;
    struct hold hold;
    hold_add(&hold, stall_id_of(&chore->answers), 0);
    atomic_store(&chore->answers.status, chore->fn(chore->arg));
    hold_remove(hold.id, 0);
    error_save(chore->answers.why);
    count_answer(&chore->answers);
}

claim_status host_run_unpaused(host_fn *fn, void *arg)
{
    const struct place *here = worker_place(this_worker);
    if (host_count() == 1 || here == NULL ||
        atomic_load(&atomic_load(&here->group)->elasticity) != BACKGROUND)
        return fn(arg);
    struct chore chore = {fn, arg, {.missing = 1}};
    const claim_status status = service_start(do_chore, &chore);
    return status == CLAIM_OK ? await_answers(&chore.answers) : status;
}

static claim_status call_each(const unsigned *hosts, unsigned count, unsigned manner, host_fn *fn,
                              const void *arg, size_t size)
{
    for (unsigned i = 0; i < count; i++)
        if (check_host(hosts[i]) != CLAIM_OK)
            return CLAIM_INVALID;
    struct answers answers;
    begin_answers(&answers, NULL);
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
    return await_answers(&answers);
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
    if (check_host(host) != CLAIM_OK)
        return CLAIM_INVALID;
    struct payload closure = {arg, size, NULL};
    if (!payload_keep(&closure, sizeof(struct question)))
        return CLAIM_NO_MEMORY;
    ask(host, NULL, SHORT, fn, closure);
    return CLAIM_OK;
}

static claim_status transfer(unsigned host, enum manner manner, host_locate_fn *locate,
                             const void *arg, size_t size, void *own, size_t bytes)
{
    struct {
        struct question question;
        unsigned char arg[HOST_LOCATOR_BYTES];
    } head;
    if (size > sizeof head.arg)
        return FAIL(CLAIM_INVALID, "a locator of %zu bytes is too large", size);
    memcpy(head.arg, arg, size);
    if (host == host_self()) {
        void *memory = NULL;
        const claim_status status = locate(head.arg, &memory);
        if (status == CLAIM_OK && bytes > 0)
            memmove(manner == READ ? own : memory, manner == READ ? memory : own, bytes);
        return status;
    }
    if (check_host(host) != CLAIM_OK)
        return CLAIM_INVALID;
    if (neighbour_copy(host, locate, arg, size, own, bytes, manner == WRITE))
        return CLAIM_OK;
    struct answers answers;
    begin_answers(&answers, own);
    atomic_store(&answers.missing, 1);
    head.question = (struct question){&answers, function_export((any_fn *)locate),
                                      manner == READ ? bytes : 0, manner, host_self()};
    link_send(host, on_transfer, &head, sizeof head.question + size,
              (struct payload){own, manner == WRITE ? bytes : 0, NULL});
    return await_answers(&answers);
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
