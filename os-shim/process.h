/* What the kernel tells of another process. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PROCESS_NAME_CAPACITY = 64 };

/* Pids are used again; with the start time, one names a process for as long as the system is up. */
struct process_id {
    pid_t pid;
    uint64_t start_time; /* 0 if it cannot be seen */
};

struct process_facts {
    struct process_id id;
    pid_t parent;
    bool stopped, runnable;
    unsigned cpu; /* where it last ran */
    unsigned thread_count;
    char name[PROCESS_NAME_CAPACITY];
};

/* False if /proc is that of another pid namespace, as after `unshare --pid`. Our pids name other
 * processes there, so the calls below then find nothing. */
bool process_ids_match_proc(void);

/* `pid` may be a thread's id. False if there is no such process, it has ended, or it is hidden from
 * this one. */
bool process_read(pid_t pid, struct process_facts *out);

/* The start of the file NAME that /proc has for a thread, as a string. False if it cannot be read.
 */
bool process_read_file(pid_t pid, const char *name, char *text, size_t size);

/* Fields of a stat file, as proc(5) counts them. */
enum {
    STAT_PARENT = 4,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME,
    STAT_REAPED_USER_TIME,
    STAT_REAPED_SYSTEM_TIME,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_MAPPED_BYTES,
    STAT_STACK_ADDRESS = 28,
    STAT_CPU = 39,
    STAT_FIELDS,
};

/* Returns the letter of the state, or 0 if `text` is no stat file. Cuts it off after the name. */
char process_parse_stat(char *text, uint64_t fields[static STAT_FIELDS]);

/* The numbers in the folder /proc/PID/NAME, or in /proc itself if `pid` is 0; and then -1. A list
 * that cannot be read is NULL, which counts as empty. */
DIR *process_open_list(pid_t pid, const char *name);
int process_next_in_list(DIR *list);
void process_close_list(DIR *list);

/* Of all its threads, whoever owns it and however /proc is mounted. -1 if there is no such pid. */
int64_t process_cpu_ns(pid_t pid);

/* The CPU on which the calling thread runs now, or -1. */
int process_current_cpu(void);

/* True only if it is certain. */
bool process_has_ended(struct process_id id);

enum mapping_presence { MAPPING_PRESENT, MAPPING_GONE, MAPPING_UNKNOWN };

/* Whether the process maps the file with that name and inode. Another user's map cannot be read.
 */
enum mapping_presence process_find_mapping(pid_t pid, const char *name, uint64_t inode);

/* The inode of this process's namespace of that kind, such as "net"; 0 if it cannot be seen. */
uint64_t process_namespace(const char *kind);

/* The runnable threads of the whole machine, the caller among them; 0 if that cannot be read. */
long process_count_runnable(void);
