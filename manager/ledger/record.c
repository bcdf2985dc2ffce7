#include "manager/ledger/record.h"

#include "base/error.h"
#include "base/hash.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file is named claims3-UID-KEY.RANDOM. Anyone may write to its folder, so the name
 * ends in a random part that nobody can take first, and only files of this user count. A manager
 * keeps its file locked, which tells a record in use from one left behind. */
#define FOLDER "/dev/shm"

enum { FORMAT = 3, PATH_BYTES = sizeof FOLDER + NAME_MAX + 1 };

/* The borrowers follow the holder. */
enum record_role { NEXT, HOLDER, ROLE_COUNT = HOLDER + 1 + MOST_LOANS };

/* One for each CPU and role: a successor may see other cores, when CPUs have gone offline or come
 * back. */
struct entry {
    _Atomic pid_t pid; /* 0 if free; stored last, so that a grant is there whole or not at all */
    uid_t uid;
    uint64_t pid_namespace; /* in which `pid` counts; 0 if the manager could not see the process */
    uint64_t start_time, shared_page_inode, lease_id, memory;
    bool exclusive, revoked;
};

struct record {
    int file;
    const struct machine *machine;
    unsigned cpu_count;
    uint64_t pid_namespace;
    struct entry (*entries)[ROLE_COUNT];
    char path[PATH_BYTES];
};

/* Opens and locks a file of this user. -1 if it is another's, is in use or has been removed. */
static int open_own(const char *path, int lock)
{
    struct stat facts;
    const int file = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return -1;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_uid == geteuid() &&
        (facts.st_mode & 077) == 0 && flock(file, lock) == 0 && fstat(file, &facts) == 0 &&
        facts.st_nlink == 1)
        return file;
    close(file);
    return -1;
}

static void remove_if_abandoned(const char *path)
{
    const int file = open_own(path, LOCK_EX | LOCK_NB);
    if (file < 0)
        return;
    bool needed = false;
    struct entry entry;
    while (!needed && read(file, &entry, sizeof entry) == sizeof entry)
        needed = entry.pid != 0 &&
                 (entry.pid_namespace != process_namespace("pid") ||
                  !process_has_ended((struct process_id){entry.pid, entry.start_time}));
    if (!needed)
        unlink(path);
    close(file);
}

/* A file's name up to its key, and up to its random part. */
struct name {
    char family[64], stem[96];
};

static struct name name_of(uint64_t key)
{
    struct name name;
    (void)snprintf(name.family, sizeof name.family, "claims%d-%u-", FORMAT, geteuid());
    (void)snprintf(name.stem, sizeof name.stem, "%s%016" PRIx64 ".", name.family, key);
    return name;
}

/* Returns the file of that name, open and locked, or -1. */
static int find_and_sweep(const struct name *name, char found[PATH_BYTES])
{
    int file = -1;
    DIR *folder = opendir(FOLDER);
    if (folder == NULL)
        return -1;
    for (const struct dirent *item; (item = readdir(folder)) != NULL;) {
        char path[PATH_BYTES];
        (void)snprintf(path, sizeof path, FOLDER "/%s", item->d_name);
        if (file < 0 && strncmp(item->d_name, name->stem, strlen(name->stem)) == 0) {
            /* Waits for a manager that is on its way out, or is sweeping. */
            file = open_own(path, LOCK_EX);
            memcpy(found, path, sizeof path);
        } else if (strncmp(item->d_name, name->family, strlen(name->family)) == 0) {
            remove_if_abandoned(path);
        }
    }
    closedir(folder);
    return file;
}

/* Another manager's sweep may remove the file before it is locked. */
static void create(struct record *record, const char *name)
{
    for (int attempt = 0; record->file < 0 && attempt < 100; attempt++) {
        (void)snprintf(record->path, sizeof record->path, FOLDER "/%sXXXXXX", name);
        const int file = mkostemp(record->path, O_CLOEXEC);
        if (file < 0)
            return;
        close(file);
        record->file = open_own(record->path, LOCK_EX);
    }
}

static size_t size_of(const struct record *record)
{
    return record->cpu_count * sizeof *record->entries;
}

static bool map(struct record *record)
{
    /* Allocated now, so that a full file system cannot raise SIGBUS later. */
    const size_t size = size_of(record);
    errno = posix_fallocate(record->file, 0, (off_t)size);
    if (errno != 0)
        return false;
    record->entries = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, record->file, 0);
    return record->entries != MAP_FAILED;
}

claim_status record_open(uint64_t key, const struct machine *machine, struct record **out)
{
    struct record *record = malloc(sizeof *record);
    if (record == NULL)
        return FAIL_NO_MEMORY("the record of grants");
    *record = (struct record){.file = -1,
                              .machine = machine,
                              .cpu_count = machine_cpu_bound(machine),
                              .pid_namespace = process_namespace("pid")};
    const struct name name = name_of(key ^ machine_fingerprint(machine));
    record->file = find_and_sweep(&name, record->path);
    create(record, name.stem);
    if (record->file >= 0 && map(record)) {
        *out = record;
        return CLAIM_OK;
    }
    error_record("a record of grants cannot be kept in " FOLDER ": %s", strerror(errno));
    if (record->file >= 0 && lseek(record->file, 0, SEEK_END) == 0)
        unlink(record->path);
    if (record->file >= 0)
        close(record->file);
    free(record);
    return CLAIM_SYSTEM;
}

void record_close(struct record *record)
{
    if (record == NULL)
        return;
    bool needed = false;
    for (unsigned cpu = 0; cpu < record->cpu_count; cpu++)
        for (unsigned role = 0; role < ROLE_COUNT; role++)
            needed |= record->entries[cpu][role].pid != 0;
    if (!needed)
        unlink(record->path);
    munmap(record->entries, size_of(record));
    close(record->file);
    free(record);
}

static bool read_core(const struct record *record, unsigned core, unsigned role,
                      struct recorded_grant *out)
{
    hwloc_const_cpuset_t cpus = record->machine->cores[core].cpus;
    const struct entry *entry = &record->entries[hwloc_bitmap_first(cpus)][role];
    for (int cpu = -1; entry->pid == 0 && (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
        entry = &record->entries[cpu][role];
    *out = (struct recorded_grant){{entry->pid, entry->start_time},
                                   entry->uid,
                                   entry->shared_page_inode,
                                   entry->lease_id,
                                   entry->memory,
                                   entry->exclusive,
                                   entry->revoked};
    if (entry->pid_namespace != record->pid_namespace)
        out->id = (struct process_id){0};
    return entry->pid != 0;
}

/* An entry is cleared before it names another process. Release keeps the compiler from storing the
 * pid first. */
static void write_entry(const struct record *record, struct entry *entry,
                        const struct lease_record *lease)
{
    pid_t pid = 0;
    if (lease != NULL) {
        const bool is_seen = lease->holder->id.pid != 0;
        pid = is_seen ? lease->holder->id.pid : -1;
        if (entry->pid != pid)
            atomic_store(&entry->pid, 0);
        entry->uid = lease->holder->user->uid;
        entry->pid_namespace = is_seen ? record->pid_namespace : 0;
        entry->start_time = lease->holder->id.start_time;
        entry->shared_page_inode = lease->holder->shared_page_inode;
        entry->lease_id = lease->id;
        entry->memory = lease_record_memory(lease);
        entry->exclusive = lease_record_is_exclusive(lease);
        entry->revoked = lease->holder->usage.revoked;
    }
    atomic_store_explicit(&entry->pid, pid, memory_order_release);
}

static void write_core(struct record *record, unsigned core, unsigned role,
                       const struct lease_record *lease)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(record->machine->cores[core].cpus, cpu)) >= 0;)
        write_entry(record, &record->entries[cpu][role], lease);
}

bool record_read(const struct record *record, unsigned core, unsigned depth,
                 struct recorded_grant *out)
{
    return read_core(record, core, HOLDER + depth, out);
}

/* Each has an entry at every moment. Those who stay move down, so the order is rising. Only the
 * last can move up, past a next holder that is recovered, so it is written first if it has room. */
void record_write(struct record *record, const struct ledger *ledger, unsigned core)
{
    const unsigned count = ledger_depth(ledger, core);
    struct recorded_grant old;
    if (count > 1 && !record_read(record, core, count - 1, &old))
        write_core(record, core, HOLDER + count - 1, ledger->cores[core].lease);
    unsigned depth = 0;
    for (; depth < count; depth++)
        write_core(record, core, HOLDER + depth, ledger_lease_at(ledger, core, depth));
    for (; depth <= MOST_LOANS && record_read(record, core, depth, &old); depth++)
        write_core(record, core, HOLDER + depth, NULL);
}

bool record_read_next(const struct record *record, unsigned core, struct recorded_grant *out)
{
    return read_core(record, core, NEXT, out);
}

void record_write_next(struct record *record, unsigned core, const struct lease_record *next)
{
    write_core(record, core, NEXT, next);
}
