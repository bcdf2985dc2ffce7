/* The transport plug-in for MPI: two-sided messages on a communicator of its own.
 * Calls are made under one lock, so a program that initialized MPI for one thread works too. */
#include "base/timing.h"
#include "net/host.h"
#include "net/transport.h"
#include "os-shim/sleep.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

/* Open MPI leaks as it starts and ends, from modules that are gone by the time of the exit. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define LEAK_CHECKER(action) __lsan_##action()
#else
#define LEAK_CHECKER(action) (void)0
#endif

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows neither MPI_Test nor MPI_Start

/* A body goes in pieces, so that its size fits an int and one that nobody wants needs little room.
 */
enum { HEAD_TAG = 0, PIECE_BYTES = 8 << 20 };

/* MPI may call a small send complete while it waits at its receiver, in any number. So every so
 * many heads to a host, one is synchronous; as sends are reaped in order, that bounds them. */
enum { HEADS_PER_RECEIPT = 256, BYTES_PER_SEND = 8 << 10 };

/* MPI does not tell its eager limit, so a long head that has to wait is tried again this rarely. */
enum { DECLINED_PER_TRY = 100 };

enum { SMALL_HEAD_BYTES = 256 };

/* A head, or a piece of a body, that is on its way. */
struct outgoing_message {
    MPI_Request request;
    void *to_free;
    size_t cost;   /* its bytes, and what MPI keeps for it */
    bool is_small; /* it has room for SMALL_HEAD_BYTES, and can be used again */
    STAILQ_ENTRY(outgoing_message) link;
    unsigned char head[];
};

__attribute__((visibility("default"))) extern const struct transport claim_transport;

static atomic_bool is_locked;
static bool owns_mpi;
static MPI_Comm messages, parent_of_teams;
static uint32_t last_tag;
static STAILQ_HEAD(, outgoing_message) under_way = STAILQ_HEAD_INITIALIZER(under_way);
static struct outgoing_message *spare_message; /* a small one, or NULL */
static struct send_totals sent;                /* written under the lock */
static uint64_t *heads_sent;                   /* to each host; NULL while closed */
static uint64_t heads_received;

/* For each host: how many long heads are yet to be declined, since one did not go at once. */
static _Atomic int long_heads_declined[MOST_HOSTS];

/* Room for a head, which is lent out while its handler runs. */
struct head_buffer {
    _Alignas(max_align_t) unsigned char bytes[TRANSPORT_HEAD_BYTES];
    MPI_Request request;
    atomic_bool is_lent;
};

/* So many handlers can run at once, which keeps up with any transport. */
enum { HEAD_BUFFERS = 8 };

static struct head_buffer buffers[HEAD_BUFFERS];
static struct head_buffer *receiving; /* or NULL */

/* Not a mutex, whose unlock would wait for a message's stores to reach the other core. It reads
 * first, which spares idle workers the lock's cache line. */
static bool try_lock(void)
{
    return !atomic_load_explicit(&is_locked, memory_order_relaxed) &&
           !atomic_exchange_explicit(&is_locked, true, memory_order_acquire);
}

static void lock(void)
{
    enum { SPINS = 200 };
    for (unsigned tries = 0; !try_lock(); tries++) {
        if (tries < SPINS)
            spin_pause();
        else
            nanosleep(&(struct timespec){.tv_nsec = THREAD_SWITCH_NS}, NULL);
    }
}

static void unlock(void)
{
    atomic_store_explicit(&is_locked, false, memory_order_release);
}

static void *allocate(size_t size)
{
    void *memory = malloc(size);
    if (memory == NULL) {
        MPI_Abort(messages, MPI_ERR_NO_MEM);
        abort();
    }
    return memory;
}

/* The lock is let go between tests, so that other threads can send meanwhile. */
static void wait_and_unlock(MPI_Request *request, bool yield)
{
    for (int done = 0;; lock()) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        unlock();
        if (done)
            return;
        if (yield)
            yield_cpu();
    }
}

/* Not MPI_Comm_dup, which spins: a rank that shares its core would keep the others from coming. */
static void duplicate_world(MPI_Comm *out)
{
    MPI_Request request = MPI_REQUEST_NULL;
    lock();
    MPI_Comm_idup(MPI_COMM_WORLD, out, &request);
    wait_and_unlock(&request, true);
}

#ifdef MPICH
/* With MPICH 5's UCX module, a receive from any source never completes if its message has arrived
 * before it. A matched probe does. */
static void prepare_buffer(struct head_buffer *buffer)
{
    buffer->request = MPI_REQUEST_NULL;
}

static bool start_receiving(struct head_buffer *buffer)
{
    int arrived = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Improbe(MPI_ANY_SOURCE, HEAD_TAG, messages, &arrived, &message, MPI_STATUS_IGNORE);
    if (arrived)
        MPI_Imrecv(buffer->bytes, sizeof buffer->bytes, MPI_BYTE, &message, &buffer->request);
    return arrived;
}
#else
/* Not a probe, for which Open MPI would search each rank's queue. */
static void prepare_buffer(struct head_buffer *buffer)
{
    MPI_Recv_init(buffer->bytes, sizeof buffer->bytes, MPI_BYTE, MPI_ANY_SOURCE, HEAD_TAG, messages,
                  &buffer->request);
}

static bool start_receiving(struct head_buffer *buffer)
{
    MPI_Start(&buffer->request);
    return true;
}
#endif

static const char *open_mpi(unsigned *rank, unsigned *size)
{
    int finalized = 0;
    int initialized = 0;
    MPI_Finalized(&finalized);
    MPI_Initialized(&initialized);
    if (finalized)
        return "the program has already called MPI_Finalize";
    if (!initialized) {
        int level = 0;
        LEAK_CHECKER(disable);
        const int error = MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
        LEAK_CHECKER(enable);
        if (error != MPI_SUCCESS)
            return "MPI_Init_thread failed";
        owns_mpi = true;
    }
    duplicate_world(&messages);
    duplicate_world(&parent_of_teams);
    MPI_Comm_set_errhandler(messages, MPI_ERRORS_ARE_FATAL);
    int own = 0;
    int count = 0;
    MPI_Comm_rank(messages, &own);
    MPI_Comm_size(messages, &count);
    *rank = (unsigned)own;
    *size = (unsigned)count;
    const int *upper_bound = NULL;
    int has_bound = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void *)&upper_bound, &has_bound);

    lock();
    last_tag = has_bound ? (uint32_t)*upper_bound : TRANSPORT_TAGS;
    heads_sent = memset(allocate(*size * sizeof *heads_sent), 0, *size * sizeof *heads_sent);
    heads_received = 0;
    for (unsigned i = 0; i < HEAD_BUFFERS; i++)
        prepare_buffer(&buffers[i]);
    unlock();
    return NULL;
}

static void finalize(void)
{
    LEAK_CHECKER(do_leak_check);
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (owns_mpi && !finalized)
        MPI_Finalize();
}

/* Open MPI 4's mpirun ends a job that a rank leaves without MPI_Finalize, with that rank's status.
 * srun has to be asked, and the other launchers may give the status of a rank that lost its peer.
 */
static void abandon(int status)
{
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
    if (getenv("OMPI_COMM_WORLD_SIZE") != NULL)
        return;
#endif
    (void)fflush(NULL);
    MPI_Abort(MPI_COMM_WORLD, status != 0 ? status : EXIT_FAILURE);
}

static void all_gather(const void *own, void *all, size_t size)
{
    MPI_Request request = MPI_REQUEST_NULL;
    lock();
    MPI_Iallgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, messages, &request);
    wait_and_unlock(&request, true);
}

static void add_to(_Atomic uint64_t *total, size_t cost)
{
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + cost,
                          memory_order_release);
}

/* In order, because a body is freed with its last piece. */
static void reap(void)
{
    for (struct outgoing_message *oldest; (oldest = STAILQ_FIRST(&under_way)) != NULL;) {
        int done = 0;
        MPI_Test(&oldest->request, &done, MPI_STATUS_IGNORE);
        if (!done)
            break;
        STAILQ_REMOVE_HEAD(&under_way, link);
        add_to(&sent.ended, oldest->cost);
        if (oldest->to_free != NULL)
            free(oldest->to_free);
        if (oldest->is_small && spare_message == NULL)
            spare_message = oldest;
        else
            free(oldest);
    }
}

static struct outgoing_message *create_outgoing(size_t head_size)
{
    const bool is_small = head_size <= SMALL_HEAD_BYTES;
    struct outgoing_message *outgoing = spare_message;
    if (is_small && outgoing != NULL) {
        spare_message = NULL;
        return outgoing;
    }
    outgoing = allocate(sizeof *outgoing + (is_small ? SMALL_HEAD_BYTES : head_size));
    outgoing->is_small = is_small;
    return outgoing;
}

static void start_sending(struct outgoing_message *outgoing, const void *bytes, int size,
                          unsigned host, int tag)
{
    if (tag == HEAD_TAG && heads_sent[host] % HEADS_PER_RECEIPT == 0)
        MPI_Issend(bytes, size, MPI_BYTE, (int)host, tag, messages, &outgoing->request);
    else
        MPI_Isend(bytes, size, MPI_BYTE, (int)host, tag, messages, &outgoing->request);
    STAILQ_INSERT_TAIL(&under_way, outgoing, link);
    outgoing->to_free = NULL;
    outgoing->cost = (size_t)size + BYTES_PER_SEND;
    add_to(&sent.begun, outgoing->cost);
}

static int piece_size(size_t left)
{
    return left < PIECE_BYTES ? (int)left : PIECE_BYTES;
}

static int body_tag(uint32_t number)
{
    return (int)(number % last_tag + 1);
}

/* A receive starts not when the last head has come, but at the next send or poll. So that head's
 * handler and its answer do not wait for it. */
static struct head_buffer *keep_receiving(void)
{
    for (unsigned i = 0; receiving == NULL && i < HEAD_BUFFERS; i++) {
        if (!atomic_load_explicit(&buffers[i].is_lent, memory_order_acquire)) {
            receiving = start_receiving(&buffers[i]) ? &buffers[i] : NULL;
            break;
        }
    }
    return receiving;
}

static bool takes_long_head(unsigned host)
{
    _Atomic int *declined = &long_heads_declined[host];
    return atomic_load(declined) <= 0 || atomic_fetch_sub(declined, 1) <= 0;
}

/* Not MPI_Send: through shared memory, all but the smallest wait for the receiver's next poll. */
static void send_packet(unsigned host, const void *head, size_t size, uint32_t number,
                        struct payload body)
{
    lock();
    if (heads_sent == NULL) {
        unlock();
        free(body.to_free);
        return;
    }
    const size_t with_head = number == 0 ? body.size : 0;
    struct outgoing_message *last = create_outgoing(size + with_head);
    memcpy(last->head, head, size);
    if (with_head > 0)
        memcpy(last->head + size, body.bytes, with_head);
    heads_sent[host]++;
    start_sending(last, last->head, (int)(size + with_head), host, HEAD_TAG);
    for (size_t at = with_head; at < body.size; at += PIECE_BYTES) {
        last = create_outgoing(0);
        start_sending(last, (const char *)body.bytes + at, piece_size(body.size - at), host,
                      body_tag(number));
    }
    last->to_free = body.to_free;
    keep_receiving();
    const bool is_trial = size + with_head > TRANSPORT_SHORT_HEAD_BYTES &&
                          STAILQ_FIRST(&under_way) == last &&
                          heads_sent[host] % HEADS_PER_RECEIPT != 0;
    reap();
    if (is_trial && !STAILQ_EMPTY(&under_way))
        atomic_store(&long_heads_declined[host], DECLINED_PER_TRY);
    unlock();
}

static void *take_head(unsigned *from)
{
    struct head_buffer *buffer = keep_receiving();
    int arrived = 0;
    MPI_Status status;
    if (buffer != NULL)
        MPI_Test(&buffer->request, &arrived, &status);
    if (!arrived)
        return NULL;
    receiving = NULL;
    *from = (unsigned)status.MPI_SOURCE;
    heads_received++;
    atomic_store_explicit(&buffer->is_lent, true, memory_order_relaxed);
    return buffer->bytes;
}

static void *poll_heads(unsigned *from, bool is_closing)
{
    if (!try_lock())
        return NULL;
    void *head = NULL;
    if (heads_sent != NULL || is_closing) {
        head = take_head(from);
        /* A head does not wait for this, unless a thread may be waiting for a body to go. That
         * thread would take the packets of its next call before it has said where they belong. */
        const struct outgoing_message *oldest = STAILQ_FIRST(&under_way);
        if (oldest != NULL && (head == NULL || oldest->cost > BYTES_PER_SEND + SMALL_HEAD_BYTES))
            reap();
    }
    unlock();
    return head;
}

static void release_head(void *head)
{
    atomic_store_explicit(&((struct head_buffer *)head)->is_lent, false, memory_order_release);
}

static void receive_body(unsigned host, uint32_t number, void *into, size_t size, bool yield)
{
    /* Never read. A truncated receive will not do: Open MPI may write past the buffer's end. */
    static char waste[PIECE_BYTES];
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        MPI_Request request = MPI_REQUEST_NULL;
        lock();
        MPI_Irecv(into != NULL ? (char *)into + at : waste, piece_size(size - at), MPI_BYTE,
                  (int)host, body_tag(number), messages, &request);
        wait_and_unlock(&request, yield);
    }
}

/* A message that is left unreceived keeps its sender waiting, or turns up after the next open. */
static void close_mpi(void (*drop_one)(const struct transport *transport))
{
    uint64_t expected = 0;
    MPI_Request counting = MPI_REQUEST_NULL;
    lock();
    uint64_t *counts = heads_sent;
    heads_sent = NULL;
    unlock();
    for (unsigned i = 0; i < HEAD_BUFFERS; i++)
        while (atomic_load(&buffers[i].is_lent))
            yield_cpu();

    MPI_Ireduce_scatter_block(counts, &expected, 1, MPI_UINT64_T, MPI_SUM, messages, &counting);
    for (int counted = 0; !counted || heads_received < expected || !STAILQ_EMPTY(&under_way);
         yield_cpu()) {
        drop_one(&claim_transport);
        MPI_Test(&counting, &counted, MPI_STATUS_IGNORE);
    }
    free(counts);

    if (receiving != NULL) {
        MPI_Cancel(&receiving->request);
        MPI_Wait(&receiving->request, MPI_STATUS_IGNORE);
        receiving = NULL;
    }
    for (unsigned i = 0; i < HEAD_BUFFERS; i++)
        if (buffers[i].request != MPI_REQUEST_NULL)
            MPI_Request_free(&buffers[i].request);
    MPI_Comm_free(&messages);
    MPI_Comm_free(&parent_of_teams);
}

static const char *communicator(const unsigned *hosts, unsigned count, int *handle)
{
    int level = 0;
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_MULTIPLE)
        return "activities can call MPI only if the program asks MPI_Init_thread for "
               "MPI_THREAD_MULTIPLE, or leaves starting MPI to claim_main";
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_group(parent_of_teams, &all);
    MPI_Group_incl(all, (int)count, (const int *)hosts, &some);
    const int error = MPI_Comm_create_group(parent_of_teams, some, *handle, &made);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    if (error != MPI_SUCCESS)
        return "MPI_Comm_create_group failed";
    *handle = MPI_Comm_c2f(made);
    return NULL;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

const struct transport claim_transport = {
    .version = TRANSPORT_VERSION,
    .open = open_mpi,
    .close = close_mpi,
    .all_gather = all_gather,
    .finalize = finalize,
    .abandon = abandon,
    .send = send_packet,
    .sent = &sent,
    .takes_long_head = takes_long_head,
    .poll = poll_heads,
    .release = release_head,
    .receive_body = receive_body,
    .communicator = communicator,
};
