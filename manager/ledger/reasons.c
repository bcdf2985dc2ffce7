#include "manager/ledger/reasons.h"

#include "base/error.h"
#include "manager/ledger/holders.h"
#include "manager/ledger/label.h"

#include <stdarg.h>
#include <stdio.h>

enum { MOST_NAMED = 3 };

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t size,
                                                         const char *format, ...)
{
    const size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + length, size - length, format, arguments);
    va_end(arguments);
}

/* How many of the cores that `request` could use are `holder`'s. */
static unsigned cores_in_the_way(const struct ledger *ledger, const struct holder *holder,
                                 const struct request *request)
{
    unsigned count = 0;
    const struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        for (unsigned word = 0; lease != request->lease && word < ledger->words; word++)
            count += word_size(lease_record_cores(lease, word) & request->holder->allowed[word]);
    return count;
}

static bool is_exclusive(const struct holder *holder)
{
    const struct lease_record *lease;
    TAILQ_FOREACH (lease, &holder->leases, link)
        if (lease_record_is_exclusive(lease))
            return true;
    return false;
}

/* Names those that are stopped, or those that are not. Returns how many there are. */
static unsigned name_holders(const struct ledger *ledger, const struct request *request,
                             bool stopped, unsigned named, char *text, size_t size)
{
    unsigned count = 0;
    const struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link) {
        const unsigned cores =
            holder->stopped == stopped ? cores_in_the_way(ledger, holder, request) : 0;
        if (cores > 0 && named + count++ < MOST_NAMED)
            append(text, size, "%s%s holds %u%s", text[0] != '\0' ? ", " : "",
                   holder == request->holder ? "this process" : holder_label(holder).text, cores,
                   stopped                ? " and is stopped"
                   : is_exclusive(holder) ? " and is exclusive"
                                          : "");
    }
    return count;
}

/* Names the commands that run a team. Returns how many there are. */
static unsigned name_commands(const struct manager *manager, unsigned named, char *text,
                              size_t size)
{
    unsigned count = 0;
    const struct shared_command *command;
    TAILQ_FOREACH (command, &manager->commands.list, link)
        if (command->team.threads > 0 && named + count++ < MOST_NAMED)
            append(text, size, "%s%s runs a team of %u", text[0] != '\0' ? ", " : "",
                   label_of(command->name, command->pid).text, command->team.threads);
    return count;
}

void reasons_name_others(const struct manager *manager, const struct request *request, char *text,
                         size_t size)
{
    const struct ledger *ledger = &manager->ledger;
    text[0] = '\0';
    const unsigned stopped = name_holders(ledger, request, true, 0, text, size);
    unsigned count = stopped + name_holders(ledger, request, false, stopped, text, size);
    count += name_commands(manager, count, text, size);
    if (count > MOST_NAMED)
        append(text, size, ", and %u more hold others", count - MOST_NAMED);
    const struct request *first = TAILQ_FIRST(&ledger->queue);
    while (first != NULL && first != request && first->holder->stopped)
        first = TAILQ_NEXT(first, link);
    if (first != NULL && first != request && request_waits(first))
        append(text, size, "%s%s is ahead in line", count > 0 ? "; " : "",
               holder_label(first->holder).text);
    if (text[0] == '\0')
        append(text, size, "no other claim holds a core that it could use");
}

void reasons_record(struct manager *manager, const struct policy_query *query,
                    const struct request *request)
{
    char reason[ERROR_CAPACITY] = "the cores for the claim were not let go of in time";
    char detail[ERROR_CAPACITY] = "";
    const struct policy_outcome *obstacle = policy_query_obstacle(query, request);
    if (obstacle != NULL)
        policy_describe(&query->input, (unsigned)(obstacle - query->outcomes), obstacle, reason,
                        sizeof reason);
    if (obstacle != NULL && obstacle->obstacle == OBSTACLE_MASK) {
        hwloc_bitmap_list_snprintf(detail, sizeof detail, request->holder->profile.cpus);
        error_record("%s; the mask is CPUs %s", reason, detail);
    } else if (obstacle != NULL && obstacle->verdict == POLICY_NEVER) {
        error_record("%s", reason);
    } else {
        holders_look_for_stopped(manager);
        reasons_name_others(manager, request, detail, sizeof detail);
        error_record("%s; %s", reason, detail);
    }
}
