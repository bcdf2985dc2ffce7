#include "manager/client/state.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state; /* of the thread that has the lock */

void client_lock(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&lock);
    cancel_state = state;
}

void client_unlock(void)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

void client_wait(pthread_cond_t *condition, int64_t until_ns)
{
    const int state = cancel_state;
    const struct timespec until = {until_ns / SECONDS, until_ns % SECONDS};
    if (until_ns == NEVER)
        pthread_cond_wait(condition, &lock);
    else
        pthread_cond_timedwait(condition, &lock, &until);
    cancel_state = state;
}

bool client_send(struct client *client, struct channel *channel, const struct wire_buffer *messages)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    const bool sent = channel_send(channel, messages, -1);
    atomic_fetch_sub(&client->flushes, 1);
    pthread_mutex_lock(&lock);
    cancel_state = state;
    return sent;
}

enum reception client_receive(struct channel *channel)
{
    const int state = cancel_state;
    pthread_mutex_unlock(&lock);
    const enum reception reception = channel_receive(channel, true);
    pthread_mutex_lock(&lock);
    cancel_state = state;
    return reception;
}
