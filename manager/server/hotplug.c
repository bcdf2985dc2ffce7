#include "manager/server/hotplug.h"

#include "base/error.h"
#include "os-shim/kernel_file.h"
#include "os-shim/sleep.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KERNEL_EVENTS = 1, MOST_PAUSES = 50 };

/* An event begins with its action, as in "offline@/devices/system/cpu/cpu3". No other action has an
 * `o` in front, so the manager sleeps through those. */
static int open_events(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'o', 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
    const int events =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    if (events < 0 ||
        (setsockopt(events, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0 &&
         bind(events, (const struct sockaddr *)&address, sizeof address) == 0))
        return events;
    close(events);
    return -1;
}

bool hotplug_take_events(const struct hotplug *hotplug)
{
    for (bool any = false;;) {
        char event[64] = "";
        if (recv(hotplug->events, event, sizeof event - 1, 0) < 0 && errno != ENOBUFS)
            return any;
        any |= event[0] == '\0' || strstr(event, "@/devices/system/cpu/") != NULL;
    }
}

bool hotplug_is_outdated(const struct hotplug *hotplug)
{
    hwloc_cpuset_t online =
        hotplug->machine->simulated ? NULL : kernel_file_cpus(CPU_FOLDER, "online");
    const bool outdated =
        online != NULL && hotplug->online != NULL && !hwloc_bitmap_isequal(online, hotplug->online);
    hwloc_bitmap_free(online);
    return outdated;
}

/* The kernel does not say whose sibling an offline CPU is, and forgets one that is unplugged. The
 * `last` machine may know both; any other CPU is taken for a core. */
static claim_status add_offline_cpus(struct machine *machine, const struct machine *last)
{
    claim_status status = CLAIM_OK;
    for (unsigned core = 0; last != NULL && status == CLAIM_OK && core < last->core_count; core++)
        if (!hwloc_bitmap_isincluded(last->cores[core].cpus, machine->cpus))
            status = machine_add_offline(machine, last->cores[core].cpus);
    hwloc_cpuset_t present = kernel_file_cpus(CPU_FOLDER, "present"), one = hwloc_bitmap_alloc();
    for (int cpu = -1; status == CLAIM_OK && present != NULL && one != NULL &&
                       (cpu = hwloc_bitmap_next(present, cpu)) >= 0 && cpu < MACHINE_MAX_CPUS;)
        if (!hwloc_bitmap_isset(machine->cpus, (unsigned)cpu) &&
            hwloc_bitmap_only(one, (unsigned)cpu) == 0)
            status = machine_add_offline(machine, one);
    hwloc_bitmap_free(present);
    hwloc_bitmap_free(one);
    return status;
}

static void note_online(struct hotplug *hotplug)
{
    hwloc_bitmap_free(hotplug->online);
    hotplug->online = kernel_file_cpus(CPU_FOLDER, "online");
}

static claim_status load(struct hotplug *hotplug, const char *topology)
{
    struct machine *machine = NULL;
    claim_status status = machine_load(topology, hotplug->tiling, &machine);
    if (status == CLAIM_OK && !machine->simulated)
        status = add_offline_cpus(machine, hotplug->machine);
    machine_free(status == CLAIM_OK ? hotplug->machine : machine);
    if (status == CLAIM_OK)
        hotplug->machine = machine;
    return status;
}

claim_status hotplug_init(struct hotplug *hotplug, const char *topology, const char *tiling)
{
    *hotplug = (struct hotplug){.tiling = tiling, .events = -1};
    note_online(hotplug);
    const claim_status status = load(hotplug, topology);
    if (status == CLAIM_OK && !hotplug->machine->simulated)
        hotplug->events = open_events();
    return status;
}

claim_status hotplug_reload(struct hotplug *hotplug)
{
    int pauses = 0;
    do {
        note_online(hotplug);
        sleep_for(LONG_WAIT_NS);
    } while ((hotplug_take_events(hotplug) || hotplug_is_outdated(hotplug)) &&
             ++pauses < MOST_PAUSES);
    return load(hotplug, NULL);
}

void hotplug_finish(struct hotplug *hotplug)
{
    machine_free(hotplug->machine);
    hwloc_bitmap_free(hotplug->online);
    if (hotplug->events >= 0)
        close(hotplug->events);
}
