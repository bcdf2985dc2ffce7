/* The program's side of `claims dump`.
 *
 * The command listens at a name that holds a pid. Threads that have waited long look for it now and
 * then, so a program needs no thread, descriptor or signal handler in order to be found. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { DUMP_VERSION = 1, DUMP_MOST_HELD = 16, DUMP_PATH_BYTES = 1024, DUMP_NAME_BYTES = 72 };

/* The answer is one packet for each thread that waits or runs an activity, and after those of each
 * host one whose `tid` is 0. */
struct dump_record {
    uint32_t version, host, host_count;
    int32_t pid, tid;
    int32_t place, member; /* its place's index and its rank in a team, or -1 */
    uint32_t is_suspended;
    uint64_t awaited; /* an id of the wait graph, or 0 */
    int64_t waited_ns;
    uint64_t held[DUMP_MOST_HELD]; /* ids that wait for this thread, and then zeroes */
    uint64_t function;             /* an address in `object`, or 0 */
    char object[DUMP_PATH_BYTES], machine[DUMP_NAME_BYTES];
};

/* Returns its length. */
socklen_t dump_address(pid_t pid, struct sockaddr_un *out);

/* Whether the other end is this user's or root's. */
bool dump_peer_is_trusted(int connection);

/* Answer, on another thread, if the command asks for this process or its parent. Never waits. */
void dump_offer(void);
