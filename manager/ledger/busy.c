/* A manager that has just started, or has slept, has no load figures to compare. So this looks for
 * the threads that are runnable now, in the newest processes first. */
#include "manager/ledger/busy.h"

#include "os-shim/sleep.h"

#include <unistd.h>

enum { MOST_PROCESSES = 256, MOST_THREADS = 256 };

struct busy_search {
    struct ledger *ledger;
    long left; /* runnable threads that are yet to be found */
    int64_t end;
};

/* Keeps the last `capacity` ids of a list in the ring `ids`, and closes it. Returns how many there
 * were. */
static unsigned list_ids(DIR *list, pid_t *ids, unsigned capacity)
{
    unsigned count = 0;
    for (int id; (id = process_next_in_list(list)) >= 0;)
        ids[count++ % capacity] = id;
    process_close_list(list);
    return count;
}

static bool goes_on(const struct busy_search *search)
{
    return search->left > 0 && clock_now_ns() < search->end;
}

static void note(struct busy_search *search, const struct process_facts *thread)
{
    const struct machine *machine = search->ledger->machine;
    search->left -= thread->runnable;
    for (unsigned core = 0; thread->runnable && core < machine->core_count; core++)
        if (hwloc_bitmap_isset(machine->cores[core].cpus, thread->cpu))
            set_add(search->ledger->busy, core);
}

static bool is_client(const struct ledger *ledger, pid_t pid)
{
    const struct holder *holder;
    TAILQ_FOREACH (holder, &ledger->holders, link)
        if (holder->id.pid == pid)
            return true;
    return false;
}

static void search_process(struct busy_search *search, pid_t pid)
{
    struct process_facts facts;
    if (pid == getpid() || !process_read(pid, &facts))
        return;
    /* The requester is often still runnable. Count it as found, so that the search can end. */
    if (is_client(search->ledger, pid)) {
        search->left -= facts.runnable;
        return;
    }
    if (facts.thread_count == 1) {
        note(search, &facts);
        return;
    }
    pid_t threads[MOST_THREADS] = {0};
    const unsigned count =
        smaller(list_ids(process_open_list(pid, "task"), threads, MOST_THREADS), MOST_THREADS);
    for (unsigned i = 0; i < count && goes_on(search); i++)
        if (process_read(threads[i], &facts))
            note(search, &facts);
}

void busy_look(struct ledger *ledger)
{
    set_clear(ledger->busy, ledger->words);
    struct busy_search search = {.ledger = ledger, .left = process_count_runnable() - 1};
    pid_t pids[MOST_PROCESSES] = {0};
    const unsigned count =
        search.left > 0 ? list_ids(process_open_list(0, ""), pids, MOST_PROCESSES) : 0;
    search.end = clock_now_ns() + MILLISECONDS;
    for (unsigned i = count; i > excess(count, MOST_PROCESSES) && goes_on(&search); i--)
        search_process(&search, pids[(i - 1) % MOST_PROCESSES]);
}
