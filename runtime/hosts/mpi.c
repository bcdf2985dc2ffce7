/* The transport plug-in for MPI: two-sided messages on a communicator of its own.
 * Calls are made under one lock, so a program that initialized MPI for one thread works too. */
#include "runtime/hosts/transport.h"

#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { HEAD_TAG = 0, PIECE_BYTES = 1 << 30 };

/* A piece of a body that is on its way. */
struct piece {
    MPI_Request request;
    void *to_free;
    struct piece *next;
};

static pthread_mutex_t lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static atomic_bool polling; /* spares idle workers the lock's cache line */
static bool owns_mpi;
static MPI_Comm messages, parent_of_teams;
static MPI_Request next_head = MPI_REQUEST_NULL;
static unsigned char head_buffer[TRANSPORT_HEAD_BYTES];
static struct piece *oldest_piece, **newest_link = &oldest_piece;
static atomic_bool sending;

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
        if (MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level) != MPI_SUCCESS)
            return "MPI_Init_thread failed";
        owns_mpi = true;
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &messages);
    MPI_Comm_dup(MPI_COMM_WORLD, &parent_of_teams);
    MPI_Comm_set_errhandler(messages, MPI_ERRORS_ARE_FATAL);
    int own = 0;
    int count = 0;
    MPI_Comm_rank(messages, &own);
    MPI_Comm_size(messages, &count);
    *rank = (unsigned)own;
    *size = (unsigned)count;
    MPI_Recv_init(head_buffer, sizeof head_buffer, MPI_BYTE, MPI_ANY_SOURCE, HEAD_TAG, messages,
                  &next_head);
    MPI_Start(&next_head);
    return NULL;
}

static void close_mpi(void)
{
    MPI_Cancel(&next_head);
    MPI_Wait(&next_head, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Request_free(&next_head);
    MPI_Comm_free(&messages);
    MPI_Comm_free(&parent_of_teams);
}

static void finalize(void)
{
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (owns_mpi && !finalized)
        MPI_Finalize();
}

/* The lock is let go between tests, so that other threads can send meanwhile. */
static void wait_and_unlock(MPI_Request *request, bool yield)
{
    for (int done = 0;; pthread_mutex_lock(&lock)) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        pthread_mutex_unlock(&lock);
        if (done)
            return;
        if (yield)
            sched_yield();
    }
}

static void all_gather(const void *own, void *all, size_t size)
{
    MPI_Request request = MPI_REQUEST_NULL;
    pthread_mutex_lock(&lock);
    MPI_Iallgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, messages, &request);
    wait_and_unlock(&request, true);
}

static void send_head(unsigned host, const void *head, size_t size)
{
    pthread_mutex_lock(&lock);
    MPI_Send(head, (int)size, MPI_BYTE, (int)host, HEAD_TAG, messages);
    pthread_mutex_unlock(&lock);
}

/* In order, because a body is freed with its last piece. */
static void reap_pieces(void)
{
    for (struct piece *piece; (piece = oldest_piece) != NULL;) {
        int done = 0;
        MPI_Test(&piece->request, &done, MPI_STATUS_IGNORE);
        if (!done)
            return;
        oldest_piece = piece->next;
        free(piece->to_free);
        free(piece);
    }
    newest_link = &oldest_piece;
    atomic_store_explicit(&sending, false, memory_order_relaxed);
}

static size_t poll_heads(void *head, unsigned *from)
{
    if (atomic_load_explicit(&polling, memory_order_relaxed) || pthread_mutex_trylock(&lock) != 0)
        return 0;
    atomic_store_explicit(&polling, true, memory_order_relaxed);
    int arrived = 0;
    int size = 0;
    MPI_Status status;
    MPI_Test(&next_head, &arrived, &status);
    if (arrived) {
        MPI_Get_count(&status, MPI_BYTE, &size);
        memcpy(head, head_buffer, (size_t)size);
        *from = (unsigned)status.MPI_SOURCE;
        MPI_Start(&next_head);
    } else if (oldest_piece != NULL) {
        reap_pieces();
    }
    atomic_store_explicit(&polling, false, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
    return (size_t)size;
}

static int piece_size(size_t left)
{
    return left < PIECE_BYTES ? (int)left : PIECE_BYTES;
}

static void send_body(unsigned host, int tag, const void *body, size_t size, void *to_free)
{
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        struct piece *piece = calloc(1, sizeof *piece);
        if (piece == NULL) {
            MPI_Abort(messages, MPI_ERR_NO_MEM);
            break;
        }
        piece->to_free = size - at <= PIECE_BYTES ? to_free : NULL;
        MPI_Isend((const char *)body + at, piece_size(size - at), MPI_BYTE, (int)host, tag,
                  messages, &piece->request);
        *newest_link = piece;
        newest_link = &piece->next;
    }
    atomic_store_explicit(&sending, true, memory_order_relaxed);
    pthread_mutex_unlock(&lock);
}

/* Without room for it, a piece is received truncated, which for once is no error. */
static void discard_piece(unsigned host, int tag)
{
    char nothing = 0;
    MPI_Comm_set_errhandler(messages, MPI_ERRORS_RETURN);
    MPI_Recv(&nothing, 1, MPI_BYTE, (int)host, tag, messages, MPI_STATUS_IGNORE);
    MPI_Comm_set_errhandler(messages, MPI_ERRORS_ARE_FATAL);
}

static void receive_body(unsigned host, int tag, void *into, size_t size, bool yield)
{
    for (size_t at = 0; at < size; at += PIECE_BYTES) {
        pthread_mutex_lock(&lock);
        MPI_Request request = MPI_REQUEST_NULL;
        if (into == NULL)
            discard_piece(host, tag);
        else
            MPI_Irecv((char *)into + at, piece_size(size - at), MPI_BYTE, (int)host, tag, messages,
                      &request);
        wait_and_unlock(&request, yield);
    }
}

static bool is_sending(void)
{
    return atomic_load_explicit(&sending, memory_order_relaxed);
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

__attribute__((visibility("default"))) const struct transport claim_transport = {
    .version = TRANSPORT_VERSION,
    .open = open_mpi,
    .close = close_mpi,
    .all_gather = all_gather,
    .finalize = finalize,
    .send = send_head,
    .poll = poll_heads,
    .send_body = send_body,
    .receive_body = receive_body,
    .is_sending = is_sending,
    .communicator = communicator,
};
