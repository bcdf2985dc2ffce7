#include "manager/protocol/numbering.h"

#include "base/error.h"

#include <stdlib.h>

void numbering_put(struct wire_buffer *buffer, const struct machine *machine)
{
    if (machine->simulated)
        return;
    wire_put_number(buffer, machine->core_count);
    for (unsigned core = 0; core < machine->core_count; core++) {
        hwloc_const_cpuset_t cpus = machine->cores[core].cpus;
        wire_put_number(buffer, (unsigned)hwloc_bitmap_weight(cpus));
        for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0;)
            wire_put_number(buffer, (unsigned)cpu);
    }
}

claim_status numbering_alike(const struct machine *machine, struct numbering *out)
{
    const unsigned words = set_words(machine->core_count);
    *out = (struct numbering){.count = machine->core_count,
                              .words = words,
                              .scratch = malloc(words * sizeof *out->scratch)};
    return out->scratch != NULL ? CLAIM_OK : FAIL_NO_MEMORY("a client's cores");
}

static claim_status start_tables(const struct machine *machine, struct numbering *numbering)
{
    const size_t cores = machine->core_count;
    numbering->count = numbering->words = 0;
    numbering->to_manager = malloc(cores * sizeof *numbering->to_manager);
    numbering->to_client = malloc(cores * sizeof *numbering->to_client);
    if (numbering->to_manager == NULL || numbering->to_client == NULL)
        return FAIL_NO_MEMORY("a client's cores");
    for (size_t core = 0; core < cores; core++)
        numbering->to_client[core] = SET_END;
    return CLAIM_OK;
}

static void add_core(struct numbering *numbering, unsigned core)
{
    numbering->to_client[core] = numbering->count;
    numbering->to_manager[numbering->count++] = core;
    numbering->words = set_words(numbering->count);
}

/* On a large machine, they would be most of what the manager keeps for a client. */
static void drop_needless_tables(struct numbering *numbering)
{
    for (unsigned core = 0; core < numbering->count; core++)
        if (numbering->to_manager[core] != core)
            return;
    free(numbering->to_manager);
    free(numbering->to_client);
    numbering->to_manager = numbering->to_client = NULL;
}

/* By CPU, and SET_END where there is none. NULL without memory. */
static unsigned *index_cores(const struct machine *machine, unsigned cpu_count)
{
    unsigned *core_of = malloc(cpu_count * sizeof *core_of);
    if (core_of == NULL)
        return NULL;
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        core_of[cpu] = SET_END;
    for (unsigned core = 0; core < machine->core_count; core++)
        for (int cpu = -1; (cpu = hwloc_bitmap_next(machine->cores[core].cpus, cpu)) >= 0;)
            core_of[cpu] = core;
    return core_of;
}

/* Cores that are online come before those that stand for offline CPUs, so the lowest is the one. */
static unsigned get_core(struct wire_reader *reader, const unsigned *core_of, unsigned cpu_count)
{
    unsigned core = SET_END;
    for (unsigned left = wire_below(reader, MACHINE_MAX_CPUS); left > 0 && !reader->failed;
         left--) {
        const unsigned cpu = wire_below(reader, MACHINE_MAX_CPUS);
        core = cpu < cpu_count ? smaller(core, core_of[cpu]) : core;
    }
    return core;
}

claim_status numbering_get(struct wire_reader *reader, const struct machine *machine,
                           struct numbering *out)
{
    claim_status status = numbering_alike(machine, out);
    if (status != CLAIM_OK || machine->simulated)
        return status;
    status = start_tables(machine, out);
    const unsigned cpu_count = machine_cpu_bound(machine);
    unsigned *core_of = index_cores(machine, cpu_count);
    if (core_of == NULL)
        return FAIL_NO_MEMORY("a client's cores");
    const unsigned count = wire_below(reader, MACHINE_MAX_CPUS + 1);
    reader->failed |= count == 0;
    while (status == CLAIM_OK && !reader->failed && out->count < count) {
        const unsigned core = get_core(reader, core_of, cpu_count);
        if (core != SET_END && out->to_client[core] == SET_END)
            add_core(out, core);
        else
            status =
                FAIL(CLAIM_SYSTEM, "this process knows a core that the manager's machine lacks");
    }
    free(core_of);
    drop_needless_tables(out);
    return reader->failed ? wire_check(reader) : status;
}

void numbering_finish(struct numbering *numbering)
{
    free(numbering->to_manager);
    free(numbering->to_client);
    free(numbering->scratch);
    *numbering = (struct numbering){0};
}

void numbering_import(const struct numbering *numbering, core_word *cores, unsigned words)
{
    set_copy(numbering->scratch, cores, numbering->words);
    set_clear(cores, words);
    SET_FOREACH (core, numbering->scratch, numbering->words)
        set_add(cores, numbering_to_manager(numbering, core));
}

core_word *numbering_export(const struct numbering *numbering, const core_word *cores,
                            unsigned words)
{
    set_clear(numbering->scratch, numbering->words);
    SET_FOREACH (core, cores, words)
        set_add(numbering->scratch, numbering_to_client(numbering, core));
    return numbering->scratch;
}
