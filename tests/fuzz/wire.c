#include "wire.h"

#include "manager/protocol/profile.h"
#include "tests/support/support.h"

#include <ctype.h>

const struct machine *wire_machine(void)
{
    static const struct machine *machine;
    if (machine == NULL) {
        simulate_tiles(2, 4);
        setenv("CLAIMS_MANAGER", "/dev/null/manager", 1);
        REQUIRE(machine_of_process(&machine) == CLAIM_OK);
    }
    return machine;
}

bool line_take(const char **line, const char *verb)
{
    const char *start = *line + strspn(*line, " ");
    if (strncmp(start, verb, strlen(verb)) != 0)
        return false;
    *line = start + strlen(verb);
    return true;
}

uint64_t line_number(const char **line)
{
    char *end;
    const uint64_t number = strtoull(*line, &end, 0);
    *line = end;
    return number;
}

static void encode_profile(const char **at, struct wire_buffer *out)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_bitmap_from_ulong(cpus, line_number(at));
    const unsigned quota = (unsigned)line_number(at);
    profile_put(out, wire_machine(), cpus, quota);
    hwloc_bitmap_free(cpus);
}

static void encode_fields(const char *at, struct wire_buffer *out)
{
    while (*at != '\0') {
        const char *start = at;
        const uint64_t number = line_number(&at);
        if (at != start) {
            wire_put_number(out, number);
        } else if (line_take(&at, "P")) {
            encode_profile(&at, out);
        } else if (line_take(&at, "F")) {
            wire_put_number(out, machine_fingerprint(wire_machine()));
        } else if (line_take(&at, "=")) {
            const size_t back = (line_number(&at) % 64 + 1) * sizeof(uint64_t);
            const uint64_t value = line_number(&at);
            if (back <= wire_size(out))
                memcpy(out->data + out->end - back, &value, sizeof value);
        } else if (line_take(&at, "'")) {
            const size_t length = strcspn(at, "'");
            wire_put(out, at, length);
            wire_put(out, "", 1);
            at += length + (at[length] != '\0');
        } else if (line_take(&at, "#")) {
            for (; isxdigit((unsigned char)at[0]) && isxdigit((unsigned char)at[1]); at += 2)
                wire_put(out, &(uint8_t){strtoul((char[]){at[0], at[1], '\0'}, NULL, 16)}, 1);
        } else {
            at++;
        }
    }
}

void line_encode(const char *line, struct wire_buffer *out)
{
    static const char *const verbs[WIRE_TYPE_COUNT] = {
        [WIRE_GOODBYE] = "goodbye", [WIRE_WELCOME] = "welcome",
        [WIRE_GRANTED] = "granted", [WIRE_REFUSED] = "refused",
        [WIRE_WAITING] = "waiting", [WIRE_REPORT] = "report",
        [WIRE_CHANGE] = "change",   [WIRE_HELLO] = "hello",
        [WIRE_RESUME] = "resume",   [WIRE_READY] = "ready",
        [WIRE_MASK] = "mask",       [WIRE_OPEN] = "open",
        [WIRE_REQUEST] = "request", [WIRE_COMMIT] = "commit",
        [WIRE_ABORT] = "abort",     [WIRE_RELEASED] = "released",
        [WIRE_WANT_MORE] = "more",  [WIRE_CLOSE] = "close",
        [WIRE_OBSERVE] = "observe", [WIRE_SNAPSHOT] = "snapshot",
        [WIRE_FOLLOW] = "follow",   [WIRE_EXPLAIN] = "explain",
        [WIRE_ORDERS] = "orders",   [WIRE_COMMAND] = "command",
        [WIRE_USE] = "use",         [WIRE_USAGE] = "spent",
        [WIRE_REVOKE] = "revoke",   [WIRE_CANCEL] = "cancel",
        [WIRE_JOB_PART] = "part",   [WIRE_POOL_USAGE] = "pool-usage",
    };
    if (line_take(&line, "raw")) {
        encode_fields(line, out);
        return;
    }
    for (unsigned type = 0; type < WIRE_TYPE_COUNT; type++) {
        REQUIRE(verbs[type] != NULL);
        if (line_take(&line, verbs[type])) {
            wire_begin(out, type);
            encode_fields(line, out);
            wire_end(out);
            return;
        }
    }
}

/* The first party decides which end is tested: m answers a client, and o an observer, and l a
 * command's link. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *script = fuzz_text(data, size);
    if (script[0] == 'm')
        play_to_client(script);
    else if (script[0] == 'o')
        play_to_observer(script);
    else if (script[0] == 'l')
        play_to_link(script);
    else
        play_to_manager(script);
    free(script);
    return 0;
}
