#include "net/reply.h"

#include "net/hooks.h"

#include <stdlib.h>
#include <string.h>

struct answer {
    struct answers *answers;
    claim_status status;
};

void replies_init(struct answers *answers, void *into)
{
    atomic_init(&answers->missing, 0);
    atomic_init(&answers->status, CLAIM_OK);
    answers->into = into;
}

void replies_count_one(struct answers *answers)
{
    if (atomic_fetch_sub(&answers->missing, 1) == 1)
        net_hooks->notify();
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
    replies_count_one(answers);
}

void call_reply(const struct question *question, claim_status status, struct payload body)
{
    if (status != CLAIM_OK || question->answers == NULL) {
        free(body.to_free);
        body = (struct payload){claim_error(), strlen(claim_error()) + 1, NULL};
    }
    if (question->answers != NULL)
        link_send(question->from, on_answer, &(struct answer){question->answers, status},
                  sizeof(struct answer), body);
}

static bool has_all(void *arg)
{
    const struct answers *answers = arg;
    return atomic_load(&answers->missing) == 0;
}

claim_status replies_wait(struct answers *answers)
{
    if (!has_all(answers))
        net_hooks->wait(has_all, answers);
    const claim_status status = atomic_load(&answers->status);
    return status == CLAIM_OK ? CLAIM_OK : FAIL(status, "%s", answers->why);
}
