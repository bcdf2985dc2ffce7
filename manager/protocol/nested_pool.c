#include "manager/protocol/nested_pool.h"

#include "base/error.h"
#include "manager/protocol/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ADDRESS_PREFIX "@claims-run-"

static struct address address_of(uid_t user, struct process_id owner, unsigned depth)
{
    struct address address = {.on_demand = true};
    (void)snprintf(address.text, sizeof address.text, ADDRESS_PREFIX "%u-%d-%" PRIu64 "-%u", user,
                   owner.pid, owner.start_time, depth);
    return address;
}

bool nested_pool_has_address(const struct address *address)
{
    return strncmp(address->text, ADDRESS_PREFIX, strlen(ADDRESS_PREFIX)) == 0;
}

pid_t nested_pool_manager(uid_t user, struct process_id owner, unsigned depth)
{
    const struct address address = address_of(user, owner, depth);
    pid_t manager = 0;
    const int probe = address_probe(&address, user, &manager);
    if (probe >= 0)
        close(probe);
    return manager;
}

int nested_pool_ask_usage(uid_t user, struct process_id owner, unsigned depth)
{
    const struct address address = address_of(user, owner, depth);
    const struct wire_header message = {sizeof message, WIRE_VERSION, WIRE_POOL_USAGE};
    pid_t manager = 0;
    const int question = address_probe(&address, user, &manager);
    if (question >= 0) {
        /* It hangs up once it has answered, so the question does not keep it from exiting. */
        (void)send(question, &message, sizeof message, MSG_NOSIGNAL);
        shutdown(question, SHUT_WR);
    }
    return question;
}

bool nested_pool_take_usage(int question, int64_t *cpu_ns)
{
    struct {
        struct wire_header header;
        int64_t cpu_ns;
    } answer;
    const ssize_t size = recv(question, &answer, sizeof answer, 0);
    *cpu_ns = size == sizeof answer && answer.header.type == WIRE_USAGE ? answer.cpu_ns : -1;
    return size >= 0 || errno != EAGAIN;
}

/* NULL unless `text` begins with a nested pool. */
static const char *outer_of(const char *text)
{
    const char *end = strncmp(text, NESTED_POOL_PREFIX, strlen(NESTED_POOL_PREFIX)) == 0
                          ? strchr(text, ';')
                          : NULL;
    return end != NULL ? end + 1 : NULL;
}

static uint64_t next_field(const char **text)
{
    char *end;
    const uint64_t number = strtoull(*text, &end, 10);
    *text = end + (*end == ':');
    return number;
}

const char *nested_pool_find(const struct machine *machine, struct nested_pool *out)
{
    const char *text = getenv("CLAIMS_MANAGER");
    text = text != NULL ? text : "";
    out->depth = 0;
    for (const char *rest = text; (rest = outer_of(rest)) != NULL;)
        out->depth++;
    for (; out->depth > 0; out->depth--, text = outer_of(text)) {
        out->cpus = text + strlen(NESTED_POOL_PREFIX);
        out->owner.pid = (pid_t)next_field(&out->cpus);
        out->owner.start_time = next_field(&out->cpus);
        out->address = address_of(geteuid(), out->owner, out->depth);
        out->address.topology = machine->source;
        if (next_field(&out->cpus) == machine_fingerprint(machine) &&
            (!process_has_ended(out->owner) ||
             nested_pool_manager(geteuid(), out->owner, out->depth)))
            break;
    }
    return text;
}

claim_status nested_pool_cpus(const struct nested_pool *nested_pool, hwloc_cpuset_t cpus)
{
    char *text = strndup(nested_pool->cpus, strcspn(nested_pool->cpus, ";"));
    const bool read = text != NULL && hwloc_bitmap_taskset_sscanf(cpus, text) == 0;
    free(text);
    return read ? CLAIM_OK : FAIL(CLAIM_INVALID, "the CPUs in CLAIMS_MANAGER cannot be read");
}

claim_status nested_pool_declare(const struct machine *machine, hwloc_const_cpuset_t cpus)
{
    struct nested_pool present;
    const char *outer = nested_pool_find(machine, &present);
    struct process_facts self = {.id.pid = getpid()};
    (void)process_read(getpid(), &self);
    char *list = NULL, *text = NULL;
    if (hwloc_bitmap_taskset_asprintf(&list, cpus) < 0)
        return FAIL_NO_MEMORY("the environment");
    const bool written =
        asprintf(&text, NESTED_POOL_PREFIX "%d:%" PRIu64 ":%" PRIu64 ":%s;%s", self.id.pid,
                 self.id.start_time, machine_fingerprint(machine), list, outer) > 0;
    const bool set = written && setenv("CLAIMS_MANAGER", text, true) == 0;
    free(list);
    if (written)
        free(text);
    return set ? CLAIM_OK : FAIL_NO_MEMORY("the environment");
}
