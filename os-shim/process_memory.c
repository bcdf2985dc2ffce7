#include "os-shim/process_memory.h"

#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

static struct process_identity own_identity;

static void create_identity(void)
{
    gethostname(own_identity.machine, sizeof own_identity.machine - 1);
    own_identity.address = &own_identity;
    const bool unique = getrandom(own_identity.secret, sizeof own_identity.secret, GRND_NONBLOCK) ==
                        sizeof own_identity.secret;
    own_identity.pid = unique ? getpid() : -1;
}

const struct process_identity *process_identity_of_self(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_identity);
    return &own_identity;
}

bool process_copy(pid_t pid, void *near, void *far, size_t bytes, bool writes)
{
    const struct iovec ours = {near, bytes}, theirs = {far, bytes};
    return (writes ? process_vm_writev : process_vm_readv)(pid, &ours, 1, &theirs, 1, 0) ==
           (ssize_t)bytes;
}

bool process_is_reachable(const struct process_identity *identity)
{
    struct process_identity found;
    return identity->pid > 0 &&
           strcmp(identity->machine, process_identity_of_self()->machine) == 0 &&
           process_copy(identity->pid, &found, identity->address, sizeof found, false) &&
           memcmp(found.secret, identity->secret, sizeof found.secret) == 0;
}
