/* Stands in for the link to the manager, so that a test gives the orders and reads the reports.
 * Both are packets on the socket that SCRIPTED_LINK names:
 *
 *     SAMPLE PAUSE HELD CLOSED             with the CPUs as hexadecimal masks
 *     TEAM OTHERS TEAM_CPUS CPU_TIME NO_PAUSE HOSTS_CLAIMS
 */
#include "manager/client/command_link.h"
#include "manager/protocol/address.h"
#include "os-shim/affinity.h"
#include "os-shim/descriptor.h"
#include "tests/interop/require.h"

struct command_link {
    int socket;
    hwloc_cpuset_t held, closed;
    struct command_orders orders;
};

claim_status command_link_open(const char *name, const claim_constraint *bound, hwloc_cpuset_t mask,
                               struct command_link **out)
{
    (void)name, (void)bound;
    static struct command_link link;
    struct address address;
    struct sockaddr_un path;
    SUCCEEDS(address_parse(getenv("SCRIPTED_LINK"), &address));
    const socklen_t length = address_to_socket(&address, &path);
    link.socket = descriptor_above_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    REQUIRE(connect(link.socket, (struct sockaddr *)&path, length) == 0);
    link.orders.held = link.held = hwloc_bitmap_alloc();
    link.orders.closed = link.closed = hwloc_bitmap_alloc();
    *out = &link;
    return affinity_allowed(mask);
}

void command_link_close(struct command_link *link)
{
    (void)link;
}

int command_link_descriptor(const struct command_link *link)
{
    return link->socket;
}

int64_t command_link_deadline(const struct command_link *link)
{
    (void)link;
    return INT64_MAX;
}

bool command_link_serve(struct command_link *link)
{
    char text[128] = "", *at = text;
    const ssize_t length = recv(link->socket, text, sizeof text - 1, MSG_DONTWAIT);
    if (length < 0)
        return false;
    if (length == 0)
        link->socket = -1;
    link->orders.sample = strtoul(at, &at, 10);
    link->orders.pause = strtoul(at, &at, 10);
    hwloc_bitmap_from_ulong(link->held, strtoul(at, &at, 16));
    hwloc_bitmap_from_ulong(link->closed, strtoul(at, &at, 16));
    return true;
}

const struct command_orders *command_link_orders(const struct command_link *link)
{
    return &link->orders;
}

void command_link_report(struct command_link *link, const struct command_use *use)
{
    char text[128];
    const int length =
        snprintf(text, sizeof text, "%u %u %lu %lld %d %d", use->team_threads, use->other_threads,
                 use->team_cpus != NULL ? hwloc_bitmap_to_ulong(use->team_cpus) : 0,
                 (long long)use->cpu_time_ns, use->no_pause, use->hosts_claims);
    send(link->socket, text, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
}
