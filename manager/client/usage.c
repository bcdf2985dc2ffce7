#include "manager/client/usage.h"

#include "manager/client/link_socket.h"
#include "manager/client/messages.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <unistd.h>

static struct usage_reporter own;

void usage_set_reporter(struct usage_reporter reporter)
{
    own = reporter;
}

/* Answers once for each request of the manager, or for several that come together. */
static void *report(void *argument)
{
    struct client *client = argument;
    struct shared_page_usage *usage = &client->shared_page->usage;
    pthread_setname_np(pthread_self(), "claims-usage");
    bool knows_of_revocation = false;
    for (uint32_t answered = 0;;) {
        while (atomic_load(&usage->futex_word) == answered)
            sleep_on(&usage->futex_word, answered, SLEEP_FOREVER, WORD_SHARED);
        answered = atomic_load(&usage->futex_word);
        if (atomic_load(&usage->revoked) && !knows_of_revocation && own.on_revoked != NULL) {
            knows_of_revocation = true;
            own.on_revoked(own.context);
        }
        const int64_t cpu_ns =
            own.cpu_ns != NULL ? own.cpu_ns(own.context) : process_cpu_ns(getpid());
        client_lock();
        if (client->channel != NULL) {
            wire_put_number(client_begin(client, WIRE_USAGE), (uint64_t)cpu_ns);
            socket_link_tell(client);
        }
        client_unlock();
    }
    return NULL;
}

/* Without the thread, the manager takes an unseen process for busy. */
void usage_start(struct client *client)
{
    struct shared_page_usage *usage = &client->shared_page->usage;
    if ((own.cpu_ns == NULL && !atomic_load(&usage->is_unseen)) || atomic_load(&usage->reports) ||
        client->private_manager != NULL)
        return;
    pthread_t thread;
    atomic_store(&usage->reports, client_start_thread(client, report, &thread) == 0);
}

void usage_forget(void)
{
    own = (struct usage_reporter){0};
}
