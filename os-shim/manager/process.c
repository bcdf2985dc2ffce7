#include "os-shim/manager/process.h"

#include "os-shim/manager/board.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) counts them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
    FIELD_CPU = 39
};

enum sighting { RUNNING, ENDED, UNSEEN };

static enum sighting read_stat(pid_t pid, struct process_facts *out)
{
    /* The thread's own file, as the process's sums over all its threads. */
    char path[48], text[1024];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, pid);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return UNSEEN;
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';

    /* The name may hold anything, parentheses too. */
    const char *name = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (name == NULL || at == NULL || strlen(at) < sizeof ") S")
        return UNSEEN;
    const char state = at[2];
    *out = (struct process_facts){.id.pid = pid, .stopped = state == 'T' || state == 't'};
    (void)snprintf(out->name, sizeof out->name, "%.*s", (int)(at - name - 1), name + 1);
    long long fields[FIELD_CPU + 1];
    at += strlen(") S");
    for (int field = FIELD_STATE + 1; field <= FIELD_CPU; field++)
        fields[field] = strtoll(at, &at, 10);
    out->runnable = state == 'R';
    out->cpu = (unsigned)fields[FIELD_CPU];
    out->thread_count = (unsigned)fields[FIELD_THREADS];
    out->parent = (pid_t)fields[FIELD_PARENT];
    out->id.start_time = (uint64_t)fields[FIELD_START_TIME];
    /* A process whose first thread has exited shows as a zombie while the others run. */
    return (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1 ? ENDED : RUNNING;
}

bool process_read(pid_t pid, struct process_facts *out)
{
    return read_stat(pid, out) == RUNNING;
}

bool process_has_ended(struct process_id id)
{
    struct process_facts facts;
    const enum sighting sighting = read_stat(id.pid, &facts);
    if (sighting == UNSEEN)
        return id.pid <= 0 || (kill(id.pid, 0) != 0 && errno == ESRCH);
    return sighting == ENDED || (id.start_time != 0 && facts.id.start_time != id.start_time);
}

enum board_presence process_find_board(pid_t pid, uint64_t inode)
{
    char path[32], field[32];
    (void)snprintf(path, sizeof path, "/proc/%d/maps", pid);
    (void)snprintf(field, sizeof field, " %" PRIu64 " ", inode);
    FILE *maps = fopen(path, "re");
    if (maps == NULL)
        return BOARD_UNKNOWN;
    /* The map reads as empty once the first thread has exited. */
    enum board_presence presence = BOARD_UNKNOWN;
    char line[256];
    while (presence != BOARD_MAPPED && fgets(line, sizeof line, maps) != NULL)
        presence = strstr(line, BOARD_NAME) && strstr(line, field) ? BOARD_MAPPED : BOARD_GONE;
    (void)fclose(maps);
    return presence;
}

uint64_t process_namespace(const char *kind)
{
    char path[32];
    struct stat file;
    (void)snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    return stat(path, &file) == 0 ? file.st_ino : 0;
}
