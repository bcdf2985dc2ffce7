/* Which cores a holder may use, by its own mask and by those of its ancestors. */
#include "os-shim/manager/manager_parts.h"

#include "os-shim/job_mask.h"

void holder_apply_mask(struct manager *manager, struct holder *holder)
{
    const struct machine *machine = manager->ledger.machine;
    set_clear(holder->allowed, manager->ledger.words);
    for (unsigned core = 0; core < machine->core_count - machine->offline_count; core++)
        if (holder_knows(holder, core) &&
            hwloc_bitmap_intersects(machine->cores[core].cpus, holder->profile.cpus))
            set_add(holder->allowed, core);
    manager->ledger.version++;
}

void holder_take_profile(struct manager *manager, struct holder *holder, struct profile *profile)
{
    profile_finish(&holder->profile);
    holder->profile = *profile;
    *profile = (struct profile){0};
    holder_apply_mask(manager, holder);
}

/* A rank may be bound to a few cores, so the extent of its job is its launcher's mask. */
static unsigned count_job_cores(const struct manager *manager, const struct holder *rank)
{
    const struct machine *machine = manager->ledger.machine;
    union cpu_mask launcher = {0};
    if (machine->simulated || rank->ancestor_count == 0 ||
        sched_getaffinity(rank->ancestors[0].pid, sizeof launcher, &launcher.set) != 0)
        return CLAIM_ALL;
    unsigned count = 0;
    for (unsigned core = 0; core < machine->core_count; core++) {
        const size_t cpu = (size_t)hwloc_bitmap_first(machine->cores[core].cpus);
        count += set_has(rank->allowed, core) || CPU_ISSET_S(cpu, sizeof launcher, &launcher.set);
    }
    return count;
}

void holder_trace_family(struct manager *manager, struct holder *holder)
{
    struct process_facts facts;
    holder->ancestor_count = 0;
    if (manager->host != NULL && process_read(holder->id.pid, &facts))
        while (holder->ancestor_count < MOST_ANCESTORS && facts.parent > 0 &&
               process_read(facts.parent, &facts))
            holder->ancestors[holder->ancestor_count++] = facts.id;
    ledger_link_family(&manager->ledger, holder);
    if (holder->profile.ranks > 1)
        holder->job_cores = count_job_cores(manager, holder);
}

/* A program that an activity started has the mask of the worker that ran it: cores of its elder. */
static bool has_workers_mask(const struct manager *manager, const struct holder *holder)
{
    const struct holder *elder = holder->elder;
    if (elder == NULL || elder->board == NULL || holder_outlives_exec(elder) ||
        holder->profile.ranks > 0)
        return false;
    SET_FOREACH (core, holder->allowed, manager->ledger.words) {
        const struct booking *booking = manager->ledger.cores[core].booking;
        if (booking == NULL || booking->holder != elder)
            return false;
    }
    return true;
}

bool holder_inherit_mask(struct manager *manager, struct holder *holder)
{
    hwloc_const_cpuset_t wider = has_workers_mask(manager, holder)
                                     ? holder->elder->profile.cpus
                                     : restarts_find_mask(&manager->restarts, holder);
    if (wider == NULL || hwloc_bitmap_copy(holder->profile.cpus, wider) != 0)
        return false;
    holder_apply_mask(manager, holder);
    return true;
}
