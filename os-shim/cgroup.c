#include "os-shim/cgroup.h"

#include "os-shim/kernel_file.h"

#include <stdlib.h>
#include <string.h>

/* Reads into `*line`, without the newline. At the end it frees the line and closes the file. */
static bool next_line(FILE *file, char **line, size_t *capacity)
{
    if (file == NULL)
        return false;
    if (getline(line, capacity, file) < 0) {
        free(*line);
        (void)fclose(file);
        return false;
    }
    (*line)[strcspn(*line, "\n")] = '\0';
    return true;
}

static bool is_listed(const char *list, const char *word)
{
    for (const char *at = list; (at = strstr(at, word)) != NULL; at++) {
        char after = at[strlen(word)];
        if ((at == list || at[-1] == ',') && (after == ',' || after == '\0'))
            return true;
    }
    return false;
}

/* The mount table writes a space as \040. */
static void unescape(char *path)
{
    for (char *at = path; (at = strchr(at, '\\')) != NULL; at++) {
        if (strspn(at + 1, "01234567") >= 3) {
            *at = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
            memmove(at + 1, at + 4, strlen(at + 4) + 1);
        }
    }
}

/* The path of our group in the mount's hierarchy, below the mount's top. */
static bool find_group(const char *root, const struct cgroup_mount *mount, char group[PATH_MAX])
{
    bool found = false;
    size_t top = strcmp(mount->top, "/") == 0 ? 0 : strlen(mount->top), capacity = 0;
    char *line = NULL;
    for (FILE *file = kernel_file_open(root, "proc/self/cgroup");
         next_line(file, &line, &capacity);) {
        char *path = line;
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path == NULL ||
            !(mount->unified ? controllers[0] == '\0' : is_listed(controllers, mount->controller)))
            continue;
        found = strncmp(path, mount->top, top) == 0 && (path[top] == '/' || path[top] == '\0') &&
                strncmp(path + top, "/..", 3) != 0 &&
                snprintf(group, PATH_MAX, "%s%s", mount->folder, path + top) < PATH_MAX;
    }
    return found;
}

struct mount_entry {
    char *top, *folder, *type, *options;
};

/* "36 27 0:32 TOP FOLDER rw,relatime shared:9 - TYPE source OPTIONS" */
static bool split_mount(char *line, struct mount_entry *entry)
{
    char *tail = strstr(line, " - cgroup");
    if (tail == NULL)
        return false;
    tail += strlen(" - ");
    entry->type = strsep(&tail, " ");
    strsep(&tail, " ");
    entry->options = tail;
    for (int field = 0; field < 3; field++)
        strsep(&line, " ");
    entry->top = strsep(&line, " ");
    entry->folder = strsep(&line, " ");
    if (entry->folder == NULL || entry->options == NULL)
        return false;
    unescape(entry->top);
    unescape(entry->folder);
    return true;
}

/* A controller that a version 1 hierarchy holds is absent from version 2. Of several mounts of one
 * hierarchy, the best shows our group and most of its ancestors. */
static void consider(const char *root, const struct mount_entry *entry, struct cgroup_mount *best)
{
    struct cgroup_mount mount = {best->controller, strcmp(entry->type, "cgroup2") == 0, "", ""};
    if (!mount.unified && !is_listed(entry->options, mount.controller))
        return;
    if (best->folder[0] != '\0' &&
        (mount.unified != best->unified ? mount.unified : strlen(entry->top) >= strlen(best->top)))
        return;
    (void)snprintf(mount.folder, sizeof mount.folder, "%s%s", root, entry->folder);
    (void)snprintf(mount.top, sizeof mount.top, "%s", entry->top);
    char group[PATH_MAX];
    if (find_group(root, &mount, group))
        *best = mount;
}

void cgroups_init(struct cgroups *groups, const char *root)
{
    *groups = (struct cgroups){root, {.controller = "cpu"}, {.controller = "cpuset"}};
    char *line = NULL;
    size_t capacity = 0;
    for (FILE *file = kernel_file_open(root, "proc/self/mountinfo");
         next_line(file, &line, &capacity);) {
        struct mount_entry entry;
        if (split_mount(line, &entry)) {
            consider(root, &entry, &groups->cpu);
            consider(root, &entry, &groups->cpuset);
        }
    }
}

static bool own_group(const char *root, const struct cgroup_mount *mount, char group[PATH_MAX])
{
    return mount->folder[0] != '\0' && find_group(root, mount, group);
}

static bool to_parent(const struct cgroup_mount *mount, char *group)
{
    char *slash = strrchr(group + strlen(mount->folder), '/');
    if (slash != NULL)
        *slash = '\0';
    return slash != NULL;
}

/* The number in that column of the file; 0 for "max" or if there is none. */
static long long read_number(const char *folder, const char *name, int column)
{
    char *line = kernel_file_line(folder, name), *at = line;
    long long number = 0;
    for (int i = 0; line != NULL && i <= column; i++)
        number = strtoll(at, &at, 10);
    free(line);
    return number;
}

unsigned cgroups_quota(const struct cgroups *groups)
{
    if (groups->root == NULL)
        return CLAIM_ALL;
    const struct cgroup_mount *mount = &groups->cpu;
    long long cores = CLAIM_ALL;
    char group[PATH_MAX];
    for (bool more = own_group(groups->root, mount, group); more; more = to_parent(mount, group)) {
        long long quota = read_number(group, mount->unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
        if (quota <= 0)
            continue;
        long long period = mount->unified ? read_number(group, "cpu.max", 1)
                                          : read_number(group, "cpu.cfs_period_us", 0);
        if (period > 0 && quota / period < cores)
            cores = quota / period;
    }
    return cores < 1 ? 1 : (unsigned)cores;
}

static bool restrict_to_file(const char *folder, const char *name, hwloc_cpuset_t cpus)
{
    hwloc_cpuset_t listed = kernel_file_cpus(folder, name);
    const bool done = listed != NULL && hwloc_bitmap_and(cpus, cpus, listed) == 0;
    hwloc_bitmap_free(listed);
    return done;
}

void cgroups_restrict(const struct cgroups *groups, hwloc_cpuset_t cpus)
{
    if (groups->root == NULL)
        return;
    restrict_to_file(groups->root, CPU_FOLDER "/online", cpus);

    /* A version 2 group without the controller is bound by the nearest ancestor that has it. */
    const struct cgroup_mount *mount = &groups->cpuset;
    const char *name = mount->unified ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
    char group[PATH_MAX];
    bool more = own_group(groups->root, mount, group);
    while (more && !restrict_to_file(group, name, cpus))
        more = to_parent(mount, group);
}
