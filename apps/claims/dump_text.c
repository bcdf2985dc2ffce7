#include "apps/claims/dump_text.h"

#include "apps/claims/text.h"
#include "base/handle.h"
#include "runtime/schedule/wait_graph.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_NAMED = 8 };

/* What <claims/spawn.h> adds to a function's name. */
#define TYPED_SUFFIX "_private_run"

/* Leaves in `out` the function's name and its source line, each on a line, or nothing. */
static void ask_addr2line(const struct dump_record *record, char *out, size_t size)
{
    char address[BRIEF_SIZE];
    (void)snprintf(address, sizeof address, "0x%" PRIx64, record->function);
    const char *const words[] = {"addr2line", "-Cfse", record->object, address, NULL};
    *out = '\0';
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child = 0;
    const int error = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    size_t used = 0;
    for (ssize_t got; (got = read(ends[0], out + used, size - 1 - used)) > 0;)
        used += (size_t)got;
    out[used] = '\0';
    close(ends[0]);
    if (error == 0)
        waitpid(child, NULL, 0);
}

static void name_function(const struct dump_record *record, char out[DUMP_PATH_BYTES])
{
    char found[DUMP_PATH_BYTES - BRIEF_SIZE], *rest = found;
    ask_addr2line(record, found, sizeof found);
    char *name = strsep(&rest, "\n"), *suffix = strstr(name, TYPED_SUFFIX);
    const char *line = strsep(&rest, "\n");
    if (suffix != NULL)
        *suffix = '\0';
    if (*name == '\0' || *name == '?')
        (void)snprintf(out, DUMP_PATH_BYTES, "%.255s+0x%" PRIx64, basename(record->object),
                       record->function);
    else if (line == NULL || *line == '\0' || strchr(line, '?') != NULL)
        (void)snprintf(out, DUMP_PATH_BYTES, "%s", name);
    else
        (void)snprintf(out, DUMP_PATH_BYTES, "%.700s (%.300s)", name, line);
}

/* Neighbouring threads often run the same function, so the last answer of addr2line is kept. */
static void print_function(const struct dump_record *record)
{
    static const struct dump_record *last;
    static char name[DUMP_PATH_BYTES];
    if (last == NULL || last->function != record->function ||
        strcmp(last->object, record->object) != 0)
        name_function(record, name);
    last = record;
    char shown[ESCAPE_GROWTH * sizeof name];
    printf(", in %s", text_escape(name, shown, sizeof shown));
}

static const char *awaited_text(uint64_t id)
{
    switch (handle_kind(id)) {
    case WAIT_FOR_MEETING:
        return "in a barrier or collective call";
    case WAIT_FOR_TEAM:
        return "for its claim's team or change to end";
    case HANDLE_PLACE:
        return "for a place to empty";
    case HANDLE_ARRAY:
        return "for an array to be let go";
    default:
        return "in a finish or call";
    }
}

static bool is_awaited_by(const struct dump_record *other, const struct dump_record *waiter)
{
    for (size_t i = 0; i < DUMP_MOST_HELD; i++)
        if (other->held[i] == waiter->awaited)
            return other->awaited != waiter->awaited;
    return false;
}

static void print_wait(const struct dump_record *waiter, const struct dump_record *records,
                       size_t count)
{
    char time[BRIEF_SIZE];
    printf("has waited %s %s", text_duration(waiter->waited_ns, time),
           awaited_text(waiter->awaited));
    size_t found = 0;
    for (const struct dump_record *other = records; other < records + count; other++) {
        if (!is_awaited_by(other, waiter) || ++found > MOST_NAMED)
            continue;
        printf("%s thread %d", found == 1 ? ", for" : ",", other->tid);
        if (other->host != waiter->host)
            printf(" of host %u", other->host);
    }
    if (found > MOST_NAMED)
        printf(" and %zu more", found - MOST_NAMED);
}

static void print_thread(const struct dump_record *record, const struct dump_record *records,
                         size_t count)
{
    printf("  thread %d", record->tid);
    if (record->place >= 0)
        printf(" at place %d", record->place);
    else
        printf(" at no place");
    if (record->member >= 0)
        printf(", member %d", record->member);
    if (record->function != 0)
        print_function(record);
    printf("\n    ");
    if (record->awaited != 0)
        print_wait(record, records, count);
    else
        printf(record->is_suspended ? "waits briefly, or for a core or a move"
                                    : "runs, or is blocked outside Claims");
    putchar('\n');
}

/* A host's own record comes before its threads. */
static int compare_records(const void *left, const void *right)
{
    const struct dump_record *a = left, *b = right;
    if (a->host != b->host)
        return a->host > b->host ? 1 : -1;
    if (a->place != b->place)
        return a->place > b->place ? 1 : -1;
    return (a->tid > b->tid) - (a->tid < b->tid);
}

void dump_print(struct dump_record *records, size_t count)
{
    qsort(records, count, sizeof *records, compare_records);
    for (const struct dump_record *record = records; record < records + count; record++) {
        char machine[ESCAPE_GROWTH * sizeof record->machine];
        if (record == records || record->host != record[-1].host)
            printf("host %u: pid %d on %s\n", record->host, record->pid,
                   text_escape(record->machine, machine, sizeof machine));
        if (record->tid != 0)
            print_thread(record, records, count);
    }
}
