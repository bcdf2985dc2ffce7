#include "os-shim/manager/restart.h"

static void forget(struct restart *restart)
{
    hwloc_bitmap_free(restart->given);
    hwloc_bitmap_free(restart->held);
    *restart = (struct restart){0};
}

void restarts_note(struct restarts *restarts, const struct ledger *ledger,
                   const struct holder *holder)
{
    if (holder->held == 0 || holder_outlives_exec(holder) || process_has_ended(holder->id))
        return;
    struct restart *restart = &restarts->recent[restarts->next++ % MOST_RESTARTS];
    forget(restart);
    restart->given = hwloc_bitmap_dup(holder->profile.cpus);
    restart->held = hwloc_bitmap_alloc();
    if (restart->given == NULL || restart->held == NULL)
        return;
    restart->id = holder->id;
    const struct booking *booking;
    TAILQ_FOREACH (booking, &holder->bookings, link)
        SET_FOREACH (core, booking->now.cores, ledger->words)
            hwloc_bitmap_or(restart->held, restart->held, ledger->machine->cores[core].cpus);
}

hwloc_const_cpuset_t restarts_find_mask(const struct restarts *restarts,
                                        const struct holder *holder)
{
    for (unsigned age = 1; holder->id.pid > 0 && age <= MOST_RESTARTS; age++) {
        const struct restart *restart = &restarts->recent[(restarts->next - age) % MOST_RESTARTS];
        if (restart->id.pid == holder->id.pid && restart->id.start_time == holder->id.start_time)
            return hwloc_bitmap_isincluded(holder->profile.cpus, restart->held) ? restart->given
                                                                                : NULL;
    }
    return NULL;
}

void restarts_finish(struct restarts *restarts)
{
    for (unsigned i = 0; i < MOST_RESTARTS; i++)
        forget(&restarts->recent[i]);
}
