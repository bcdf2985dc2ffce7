#include "manager/client/state.h"

#include "base/lock.h"

#include <signal.h>

PROCESS_LOCK_HELD_ACROSS_FORK(lock, NULL);
static int cancel_state; /* of the thread that has the lock */

void client_lock(void)
{
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    process_lock(&lock);
    cancel_state = state;
}

void client_unlock(void)
{
    const int state = cancel_state;
    process_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

void client_wait(pthread_cond_t *condition, int64_t until_ns)
{
    const int state = cancel_state;
    const struct timespec until = {until_ns / SECONDS, until_ns % SECONDS};
    if (until_ns == NEVER)
        pthread_cond_wait(condition, &lock.mutex);
    else
        pthread_cond_timedwait(condition, &lock.mutex, &until);
    cancel_state = state;
}

bool client_send(struct client *client, struct channel *channel, const struct wire_buffer *messages)
{
    const int state = cancel_state;
    process_unlock(&lock);
    const bool sent = channel_send(channel, messages, -1);
    atomic_fetch_sub(&client->flushes, 1);
    process_lock(&lock);
    cancel_state = state;
    return sent;
}

enum reception client_receive(struct channel *channel)
{
    const int state = cancel_state;
    process_unlock(&lock);
    const enum reception reception = channel_receive(channel, true);
    process_lock(&lock);
    cancel_state = state;
    return reception;
}

void client_on_fork(void (*in_child)(void))
{
    lock.in_child = in_child;
}

int client_start_thread(struct client *client, void *(*run)(void *), pthread_t *thread)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, client);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_detach(*thread);
    return error;
}
