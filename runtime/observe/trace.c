#include "runtime/observe/trace.h"

#include "base/error.h"
#include "base/lock.h"
#include "net/call.h"
#include "net/link.h"
#include "os-shim/sleep.h"
#include "runtime/observe/timing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

/* Threads share a fixed number of buffers, which bounds the memory. A buffer is sent as a closure
 * that fits in the head of a packet. */
enum { BUFFERS = 64, EVENT_BYTES = 160, TEXT_BYTES = PACKET_HEAD_BYTES - 256 };

struct trace_text {
    size_t length;
    char bytes[TEXT_BYTES];
};

static struct trace_buffer {
    pthread_mutex_t lock;
    struct trace_text text;
} * buffers;

static char *path;
static int64_t wall_clock_offset_ns; /* only that clock is common to the hosts */

PROCESS_LOCK(file_lock, NULL);
static FILE *file;
static bool was_closed;

void trace_init(const char *name)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    wall_clock_offset_ns = wall.tv_sec * INT64_C(1000000000) + wall.tv_nsec - clock_now_ns();
    path = strdup(name);
    buffers = calloc(BUFFERS, sizeof *buffers);
    for (unsigned i = 0; buffers != NULL && i < BUFFERS; i++)
        lock_init(&buffers[i].lock);
}

/* Unbuffered, so that the child of a fork has nothing to write again. A program that is killed
 * leaves the list open, which the format allows. */
static claim_status create_file(void)
{
    if (path == NULL || buffers == NULL)
        return FAIL_NO_MEMORY("the trace");
    FILE *opened = fopen(path, "ae");
    if (opened == NULL)
        return FAIL(CLAIM_SYSTEM, "CLAIMS_TRACE: cannot write %s: %s", path, strerror(errno));
    if (flock(fileno(opened), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        (void)fclose(opened);
        return FAIL(CLAIM_BUSY, "CLAIMS_TRACE: another program is writing %s", path);
    }
    (void)!ftruncate(fileno(opened), 0); /* a pipe needs none */
    (void)setvbuf(opened, NULL, _IONBF, 0);
    (void)fputs(
        "[{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":1,\"args\":{\"name\":\"host 0\"}}",
        opened);
    file = opened;
    return CLAIM_OK;
}

claim_status trace_open(void)
{
    process_lock(&file_lock);
    const claim_status status = file == NULL && !was_closed ? create_file() : CLAIM_OK;
    process_unlock(&file_lock);
    return status;
}

static claim_status write_text(void *arg)
{
    const struct trace_text *text = arg;
    process_lock(&file_lock);
    if (file != NULL)
        (void)fwrite(text->bytes, 1, text->length, file);
    process_unlock(&file_lock);
    return CLAIM_OK;
}

/* Empties the buffer into `taken` if `event` does not fit, or is NULL. */
static void exchange(struct trace_buffer *buffer, const char *event, struct trace_text *taken)
{
    struct trace_text *text = &buffer->text;
    taken->length = 0;
    pthread_mutex_lock(&buffer->lock);
    if (event == NULL || text->length + EVENT_BYTES > TEXT_BYTES) {
        *taken = *text;
        text->length = 0;
    }
    if (event != NULL)
        text->length = (size_t)(stpcpy(text->bytes + text->length, event) - text->bytes);
    pthread_mutex_unlock(&buffer->lock);
}

static void add_event(unsigned thread, const char *event)
{
    struct trace_text taken;
    exchange(&buffers[thread % BUFFERS], event, &taken);
    if (taken.length > 0)
        (void)host_post(0, write_text, &taken, sizeof taken);
}

void trace_add(const char *name, int64_t began_ns, int64_t length_ns, int tile)
{
    static _Atomic unsigned thread_count;
    static thread_local unsigned thread;
    if (buffers == NULL || length_ns < SHORTEST_SPAN_NS)
        return;
    char event[EVENT_BYTES];
    const unsigned process = host_self() + 1; /* viewers take 0 for the kernel */
    if (thread == 0 && (thread = ++thread_count) == 1 && host_self() != 0) {
        (void)snprintf(event, sizeof event,
                       ",\n{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%u,"
                       "\"args\":{\"name\":\"host %u\"}}",
                       process, host_self());
        add_event(thread, event);
    }
    const int64_t began = began_ns + wall_clock_offset_ns;
    (void)snprintf(event, sizeof event,
                   ",\n{\"name\":\"%s\",\"ph\":\"X\",\"pid\":%u,\"tid\":%u,\"ts\":%" PRId64
                   ".%03d,\"dur\":%" PRId64 ".%03d,\"args\":{\"tile\":%d}}",
                   name, process, process << 16 | thread % (1U << 16), began / 1000,
                   (int)(began % 1000), length_ns / 1000, (int)(length_ns % 1000), tile);
    add_event(thread, event);
}

static claim_status flush_host(void *arg)
{
    (void)arg;
    struct trace_text taken;
    for (unsigned i = 0; buffers != NULL && i < BUFFERS; i++) {
        exchange(&buffers[i], NULL, &taken);
        if (taken.length > 0)
            (void)host_call(0, write_text, &taken, sizeof taken);
    }
    return CLAIM_OK;
}

void trace_flush_job(void)
{
    for (unsigned host = 1; host < host_count(); host++)
        (void)host_run(host, flush_host, NULL, 0);
}

void trace_close(void)
{
    if (host_self() == 0)
        flush_host(NULL);
    process_lock(&file_lock);
    if (file != NULL && (fputs("]\n", file) < 0) + ferror(file) + (fclose(file) != 0) != 0)
        (void)fprintf(stderr, "claims: the trace %s is incomplete: %s\n", path, strerror(errno));
    file = NULL;
    was_closed = true;
    process_unlock(&file_lock);
}
