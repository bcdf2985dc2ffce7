#include "os-shim/manager/escort.h"

#define RUN_GAP_NS (100 * MILLISECONDS)

static void unbind(struct escort *escort)
{
    if (escort->bound)
        sched_setaffinity(0, sizeof escort->usual, &escort->usual.set);
    escort->bound = false;
}

/* Not beside a real-time program, which would keep claimsd off the CPU. */
static void bind_to(struct escort *escort, unsigned cpu, pid_t program)
{
    if (sched_getaffinity(0, sizeof escort->usual, &escort->usual.set) != 0 ||
        !CPU_ISSET_S(cpu, sizeof escort->usual, &escort->usual.set) ||
        sched_getscheduler(program) != SCHED_OTHER)
        return;
    union cpu_mask only = {0};
    CPU_SET_S(cpu, sizeof only, &only.set);
    escort->bound = sched_setaffinity(0, sizeof only, &only.set) == 0;
}

int64_t escort_update(struct escort *escort, const struct manager *manager, bool asked)
{
    const bool in_run = manager->now < escort->until && manager->ledger.claim_count == 1;
    if (!in_run)
        unbind(escort);
    if (asked && manager->quiet != NULL) {
        const struct holder *holder = manager->quiet->holder;
        /* Relaxed: it is a hint, and was stored before the request was sent. */
        const unsigned cpu = atomic_load_explicit(&holder->board->caller_cpu, memory_order_relaxed);
        if (cpu != escort->cpu)
            unbind(escort);
        else if (in_run && !escort->bound)
            bind_to(escort, cpu, holder->id.pid);
        escort->cpu = cpu;
        escort->until = manager->now + RUN_GAP_NS;
    }
    return escort->bound ? escort->until : NEVER;
}
