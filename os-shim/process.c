#include "os-shim/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum sighting { RUNNING, ENDED, UNSEEN };

bool process_ids_match_proc(void)
{
    /* Relaxed: any thread would store the same. The child of a fork looks again. */
    static _Atomic pid_t matched;
    const pid_t own = getpid();
    if (atomic_load_explicit(&matched, memory_order_relaxed) == own)
        return true;
    char link[16] = "";
    if (readlink("/proc/self", link, sizeof link - 1) < 0 || strtol(link, NULL, 10) != own)
        return false;
    atomic_store_explicit(&matched, own, memory_order_relaxed);
    return true;
}

/* Reads the thread's file, because some files of the process add up all its threads. */
bool process_read_file(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, pid, name);
    const int file = process_ids_match_proc() ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    const ssize_t length = read(file, text, size - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

DIR *process_open_list(pid_t pid, const char *name)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return process_ids_match_proc() ? opendir(pid != 0 ? path : "/proc") : NULL;
}

int process_next_in_list(DIR *list)
{
    for (const struct dirent *item; list != NULL && (item = readdir(list)) != NULL;)
        if (item->d_name[0] >= '0' && item->d_name[0] <= '9')
            return (int)strtol(item->d_name, NULL, 10);
    return -1;
}

void process_close_list(DIR *list)
{
    if (list != NULL)
        closedir(list);
}

char process_parse_stat(char *text, uint64_t fields[static STAT_FIELDS])
{
    char *at = strrchr(text, ')'); /* the name before it may hold anything */
    if (at == NULL || strlen(at) < sizeof ") S")
        return 0;
    const char state = at[2];
    *at = '\0';
    at += strlen(") S");
    for (int field = STAT_PARENT; field < STAT_FIELDS; field++)
        fields[field] = strtoull(at, &at, 10);
    return state;
}

static enum sighting read_stat(pid_t pid, struct process_facts *out)
{
    char text[1024] = "";
    uint64_t fields[STAT_FIELDS];
    process_read_file(pid, "stat", text, sizeof text);
    const char state = process_parse_stat(text, fields);
    const char *name = strchr(text, '(');
    if (state == 0 || name == NULL)
        return UNSEEN;
    *out = (struct process_facts){.id = {pid, fields[STAT_START_TIME]},
                                  .parent = (pid_t)fields[STAT_PARENT],
                                  .stopped = state == 'T' || state == 't',
                                  .runnable = state == 'R',
                                  .cpu = (unsigned)fields[STAT_CPU],
                                  .thread_count = (unsigned)fields[STAT_THREADS]};
    (void)snprintf(out->name, sizeof out->name, "%s", name + 1);
    /* A process whose first thread has exited shows as a zombie while the others run. */
    return (state == 'Z' || state == 'X') && fields[STAT_THREADS] <= 1 ? ENDED : RUNNING;
}

bool process_read(pid_t pid, struct process_facts *out)
{
    return read_stat(pid, out) == RUNNING;
}

int64_t process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

int process_current_cpu(void)
{
    return sched_getcpu();
}

bool process_has_ended(struct process_id id)
{
    struct process_facts facts;
    const enum sighting sighting = read_stat(id.pid, &facts);
    if (sighting == UNSEEN)
        return id.pid <= 0 || (kill(id.pid, 0) != 0 && errno == ESRCH);
    return sighting == ENDED || (id.start_time != 0 && facts.id.start_time != id.start_time);
}

enum mapping_presence process_find_mapping(pid_t pid, const char *name, uint64_t inode)
{
    char path[32], field[32];
    (void)snprintf(path, sizeof path, "/proc/%d/maps", pid);
    (void)snprintf(field, sizeof field, " %" PRIu64 " ", inode);
    FILE *maps = process_ids_match_proc() ? fopen(path, "re") : NULL;
    if (maps == NULL)
        return MAPPING_UNKNOWN;
    /* The map reads as empty once the first thread has exited. */
    enum mapping_presence presence = MAPPING_UNKNOWN;
    char line[256];
    while (presence != MAPPING_PRESENT && fgets(line, sizeof line, maps) != NULL)
        presence = strstr(line, name) && strstr(line, field) ? MAPPING_PRESENT : MAPPING_GONE;
    (void)fclose(maps);
    return presence;
}

uint64_t process_namespace(const char *kind)
{
    char path[32];
    struct stat file;
    (void)snprintf(path, sizeof path, "/proc/thread-self/ns/%s", kind);
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

/* The number before the slash in "0.20 0.18 0.12 1/80 11206". */
long process_count_runnable(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/loadavg", "re");
    if (file == NULL)
        return 0;
    char *slash = fgets(text, sizeof text, file) != NULL ? strchr(text, '/') : NULL;
    (void)fclose(file);
    const char *blank = slash != NULL ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return blank != NULL ? strtol(blank, NULL, 10) : 0;
}
