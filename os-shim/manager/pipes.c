#include "os-shim/manager/pipes.h"

#include "os-shim/manager/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_BYTES = 64, NAME_BYTES = 256, CHILDREN_BYTES = 4096 };

/* An end is S_IRUSR or S_IWUSR, as the link to a descriptor has them. */
struct blockage {
    mode_t end;     /* 0 if no thread is blocked on a pipe */
    int descriptor; /* -1 where only a debugger may know */
    bool waits_for_child;
    bool goes_on; /* a thread runs, or will without help from any process */
};

struct pipe_end {
    char name[NAME_BYTES]; /* "pipe:[INODE]", or the path of a FIFO */
    mode_t end;
};

/* The second word of the file is the call's first argument. */
static int descriptor_in_call(pid_t thread)
{
    char text[PATH_BYTES];
    const char *blank =
        process_read_file(thread, "syscall", text, sizeof text) ? strchr(text, ' ') : NULL;
    return blank != NULL ? (int)strtol(blank, NULL, 16) : -1;
}

/* The kernel functions have had these names, or such endings, since Linux 5.6. */
static void note_thread(pid_t thread, struct blockage *blockage)
{
    char function[PATH_BYTES];
    if (!process_read_file(thread, "wchan", function, sizeof function))
        return;
    const mode_t end = strstr(function, "pipe_read")    ? S_IRUSR
                       : strstr(function, "pipe_write") ? S_IWUSR
                                                        : 0;
    /* There is no name for a thread that is still queued on a CPU, whatever its state says. */
    blockage->goes_on |= strstr(function, "nanosleep") != NULL || strcmp(function, "0") == 0;
    blockage->waits_for_child |= strcmp(function, "do_wait") == 0;
    if (end != 0 && blockage->end != S_IWUSR) {
        blockage->end = end;
        blockage->descriptor = descriptor_in_call(thread);
    }
}

static struct blockage look_at_threads(pid_t pid)
{
    struct blockage blockage = {0};
    DIR *threads = process_open_list(pid, "task");
    for (int thread; !blockage.goes_on && (thread = process_next_in_list(threads)) >= 0;) {
        struct process_facts facts;
        blockage.goes_on = process_read(thread, &facts) && (facts.runnable || facts.awaits_device);
        note_thread(thread, &blockage);
    }
    process_close_list(threads);
    return blockage;
}

/* A thread may start another after we have listed them, and be blocked by the time we look. */
static struct blockage find_blockage(pid_t pid)
{
    const struct blockage first = look_at_threads(pid);
    return first.goes_on ? first : look_at_threads(pid);
}

/* Its end may be the one that wakes its parent. */
static bool descendant_goes_on(pid_t pid)
{
    char children[CHILDREN_BYTES], *at = children;
    if (!process_read_file(pid, "children", children, sizeof children))
        return false;
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0 && *at == ' ';)
        if (find_blockage(child).goes_on || descendant_goes_on(child))
            return true;
    return false;
}

/* Neither call touches the file itself, which may be on a server that does not answer. */
static bool read_end(pid_t pid, int descriptor, struct pipe_end *out)
{
    char path[PATH_BYTES];
    struct stat link;
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, descriptor);
    *out = (struct pipe_end){0};
    if (readlink(path, out->name, sizeof out->name - 1) <= 0 || lstat(path, &link) != 0)
        return false;
    out->end = link.st_mode & (S_IRUSR | S_IWUSR);
    return true;
}

/* Which ends of that pipe the process has open. */
static mode_t ends_held(pid_t pid, const char *name)
{
    mode_t ends = 0;
    struct pipe_end own;
    DIR *descriptors = process_open_list(pid, "fd");
    for (int descriptor; (descriptor = process_next_in_list(descriptors)) >= 0;)
        if (read_end(pid, descriptor, &own) && strcmp(own.name, name) == 0)
            ends |= own.end;
    process_close_list(descriptors);
    return ends;
}

/* A process with both ends, as those of make's job server are, is taken to serve itself. */
static pid_t waiter_at_other_end(struct pipe_search *search, const struct pipe_end *near)
{
    if (search->scans_left == 0)
        return 0;
    search->scans_left--;
    pid_t waiter = 0;
    DIR *processes = process_open_list(0, "");
    for (int other; (other = process_next_in_list(processes)) >= 0;) {
        const mode_t ends = ends_held(other, near->name);
        if ((ends & ~near->end) == 0)
            continue;
        waiter = ends & near->end ? 0 : pipes_find_waiter(search, other);
        if (waiter == 0)
            break;
    }
    process_close_list(processes);
    return waiter;
}

/* Without the descriptor, each pipe that it could be blocked on must lead to a waiter. */
static pid_t waiter_behind_every_pipe(struct pipe_search *search, pid_t pid, mode_t end)
{
    pid_t waiter = 0;
    struct pipe_end own;
    DIR *descriptors = process_open_list(pid, "fd");
    for (int descriptor; (descriptor = process_next_in_list(descriptors)) >= 0;)
        if (descriptor != STDERR_FILENO && read_end(pid, descriptor, &own) && own.end == end &&
            strncmp(own.name, "pipe:", strlen("pipe:")) == 0 &&
            (waiter = waiter_at_other_end(search, &own)) == 0)
            break;
    process_close_list(descriptors);
    return waiter;
}

pid_t pipes_find_waiter(struct pipe_search *search, pid_t pid)
{
    const struct blockage blockage = find_blockage(pid);
    if (blockage.goes_on)
        return 0;
    const pid_t waiter = search->waiter_behind(search->context, pid, blockage.waits_for_child);
    if (waiter != 0 && waiter != pid && descendant_goes_on(pid))
        return 0;
    if (waiter != 0 || blockage.end == 0)
        return waiter;
    if (blockage.descriptor < 0)
        return waiter_behind_every_pipe(search, pid, blockage.end);
    struct pipe_end own;
    return read_end(pid, blockage.descriptor, &own) ? waiter_at_other_end(search, &own) : 0;
}
