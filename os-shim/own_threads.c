#include "os-shim/own_threads.h"

#include "base/lock.h"
#include "os-shim/process.h"

#include <unistd.h>

/* Never more than there are: a thread counts only between its own two calls. */
static int count;

static void forget_parent(void)
{
    count = 0;
}

PROCESS_LOCK(lock, forget_parent);

static void add(int change)
{
    process_lock(&lock);
    count += change;
    process_unlock(&lock);
}

void own_thread_begins(void)
{
    add(1);
}

void own_thread_ends(void)
{
    add(-1);
}

bool own_threads_are_alone(void)
{
    char text[1024] = "";
    uint64_t fields[STAT_FIELDS];
    process_lock(&lock);
    process_read_file(getpid(), "stat", text, sizeof text);
    const int own = count;
    process_unlock(&lock);
    /* The kernel still counts the main thread, as a zombie. */
    return process_parse_stat(text, fields) == 'Z' && (int)fields[STAT_THREADS] == own + 1;
}
