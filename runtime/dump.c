#include "runtime/dump.h"

#include "base/error.h"
#include "net/call.h"
#include "os-shim/descriptor.h"
#include "os-shim/process_memory.h"
#include "os-shim/sleep.h"
#include "os-shim/thread_pool.h"
#include "runtime/place/ancestry.h"
#include "runtime/schedule/wait_graph.h"
#include "runtime/team/members.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

/* A chain of scopes that is read while it changes may seem to have no end. */
enum { MOST_SCOPES = 100000 };

/* Other threads go on, and may free what they point to. So the kernel reads it for us, and a stale
 * pointer gives a wrong line at worst. */
#define PEEK(into, from) process_copy(getpid(), into, (void *)(from), sizeof *(into), false)

struct dump_snapshot {
    struct dump_record *records;
    size_t count;
};

/* The thread's record, made if need be. NULL if there is no memory. */
static struct dump_record *record_of(struct dump_snapshot *snapshot, pid_t tid)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (snapshot->records[i].tid == tid)
            return &snapshot->records[i];
    struct dump_record *records =
        realloc(snapshot->records, (snapshot->count + 1) * sizeof *records);
    if (records == NULL)
        return NULL;
    snapshot->records = records;
    struct dump_record *record = &records[snapshot->count++];
    *record = (struct dump_record){DUMP_VERSION, host_self(), host_count(), getpid(),
                                   tid,          .place = -1, .member = -1};
    gethostname(record->machine, sizeof record->machine - 1);
    return record;
}

static void add_held(struct dump_record *record, uint64_t id)
{
    for (size_t i = 0; i < DUMP_MOST_HELD; i++) {
        if (record->held[i] == 0 || record->held[i] == id) {
            record->held[i] = id;
            return;
        }
    }
}

/* Up to the nearest that another thread waits for; that thread's record has the rest. */
static void add_finishes(struct dump_record *record, const struct worker *worker,
                         const struct scope *at)
{
    struct scope scope;
    for (unsigned depth = 0; depth < MOST_SCOPES && at != &root_scope && PEEK(&scope, at);
         depth++, at = scope.parent) {
        if (scope.parent == NULL) {
            struct proxy_scope proxy;
            uint64_t finish = 0;
            if (PEEK(&proxy, at) && proxy.ancestry != NULL &&
                PEEK(&finish, &proxy.ancestry->finish))
                add_held(record, finish);
            return;
        }
        if (scope.waiter != NULL && scope.waiter != worker) {
            add_held(record, wait_id_of(at));
            return;
        }
    }
}

static void name_function(struct dump_record *record, uintptr_t function)
{
    Dl_info info;
    struct link_map *object = NULL;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr1((void *)function, &info, (void **)&object, RTLD_DL_LINKMAP) == 0)
        return;
    char *path = realpath(*object->l_name != '\0' ? object->l_name : "/proc/thread-self/exe", NULL);
    if (path != NULL) {
        record->function = function - object->l_addr;
        (void)snprintf(record->object, sizeof record->object, "%s", path);
    }
    free(path);
}

static void add_worker(const struct worker *worker, void *snapshot)
{
    struct worker seen;
    const struct place *place = worker_place(worker);
    struct dump_record *record =
        place != NULL && PEEK(&seen, worker) ? record_of(snapshot, seen.tid) : NULL;
    if (record == NULL)
        return;
    const struct local_claim *local = atomic_load(&place->claim);
    const uint64_t claim_id = local != NULL ? atomic_load(&local->id) : 0;
    record->place = (int32_t)atomic_load(&place->index);
    record->is_suspended = atomic_load(&worker->state) != WORKER_AWAKE;
    name_function(record, seen.function);
    add_finishes(record, worker, seen.scope);
    if (seen.typed_call != NULL)
        add_held(record, wait_id_of(seen.typed_call));
    add_held(record, place_handle(place).id);
    if (seen.member != NULL && PEEK(&record->member, &seen.member->public_rank)) {
        add_held(record, wait_id_of_team(claim_id));
        add_held(record, wait_id_of_meeting(claim_id, 0));
    }
}

static void add_wait(const struct long_wait *wait, void *snapshot)
{
    struct dump_record *record = record_of(snapshot, wait->tid);
    if (record == NULL)
        return;
    /* A member that waits in one collective call is not missing from another. */
    record->awaited = handle_kind(wait->awaited) == WAIT_FOR_MEETING
                          ? wait_id_of_meeting(wait->awaited, 0)
                          : wait->awaited;
    record->waited_ns = clock_now_ns() - wait->began_ns;
    for (unsigned i = 0; i < wait->holds; i++)
        add_held(record, wait->held[i]);
}

struct dump_request {
    unsigned host; /* which has the connection */
    int connection;
};

struct dump_reply {
    int connection;
    struct dump_record record;
};

static claim_status write_record(void *arg)
{
    const struct dump_reply *reply = arg;
    if (TEMP_FAILURE_RETRY(
            send(reply->connection, &reply->record, sizeof reply->record, MSG_NOSIGNAL)) < 0)
        return FAIL(CLAIM_SYSTEM, "claims dump has stopped listening");
    return CLAIM_OK;
}

static claim_status report_threads(void *arg)
{
    const struct dump_request *request = arg;
    struct dump_snapshot snapshot = {0};
    workers_visit(add_worker, &snapshot);
    wait_graph_visit(add_wait, &snapshot);
    claim_status status = record_of(&snapshot, 0) != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a dump");
    for (size_t i = 0; i < snapshot.count && status == CLAIM_OK; i++) {
        struct dump_reply reply = {request->connection, snapshot.records[i]};
        status = host_run(request->host, write_record, &reply, sizeof reply);
    }
    free(snapshot.records);
    return status;
}

/* This host comes first, as another may be stopped and never answer. */
static void answer(void *arg)
{
    struct dump_request request = {host_self(), (int)(intptr_t)arg};
    unsigned others[MOST_HOSTS], count = 0;
    for (unsigned host = 0; host < host_count(); host++)
        if (host != request.host)
            others[count++] = host;
    if (report_threads(&request) == CLAIM_OK && count > 0)
        (void)host_run_each(others, count, report_threads, &request, sizeof request);
    close(request.connection);
}

socklen_t dump_address(pid_t pid, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    const int length = snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "claims-dump-%d", pid);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

bool dump_peer_is_trusted(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static bool answers_for(pid_t pid)
{
    struct sockaddr_un address;
    const socklen_t length = dump_address(pid, &address);
    const int connection =
        descriptor_above_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (connection < 0)
        return false;
    if (connect(connection, (struct sockaddr *)&address, length) == 0 &&
        dump_peer_is_trusted(connection) && fcntl(connection, F_SETFL, 0) == 0 &&
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        service_start(answer, (void *)(intptr_t)connection) == CLAIM_OK)
        return true;
    close(connection);
    return false;
}

void dump_offer(void)
{
    static _Atomic int64_t not_before;
    const int64_t now = clock_now_ns();
    int64_t due = atomic_load(&not_before);
    if (now < due || !atomic_compare_exchange_strong(&not_before, &due, now + REVIEW_NS / 2))
        return;
    const int error = errno;
    if (!answers_for(getpid()))
        answers_for(getppid());
    errno = error;
}
