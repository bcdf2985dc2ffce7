/* Clients that are slow, damaged or of another version. */
#include "tests/manager/puppet.h"

#include "manager/client/channel.h"
#include "tests/support/support.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static struct address address;
static const struct machine *machine;
static struct puppet *bystander;

static void start(void)
{
    daemon_prepare(4);
    daemon_start(NULL);
    must(bystander = puppet_new(), open_lease, "cores(2)");
    cr_assert_eq(address_parse(getenv("CLAIMS_MANAGER"), &address), CLAIM_OK);
    cr_assert_eq(machine_of_process(&machine), CLAIM_OK);
}

static void finish(void)
{
    REQUIRE(run(bystander, change_lease, "cores(1)").status == CLAIM_OK);
    puppets_finish();
}

TestSuite(bad_input, .init = start, .fini = finish, .timeout = 30);

static const char *refusal_of(const void *bytes, size_t size)
{
    struct wire_buffer greeting = {0};
    struct wire_reader welcome;
    struct channel *channel;
    wire_put(&greeting, bytes, size);
    cr_assert_neq(channel_open(&address, &greeting, -1, &welcome, &channel), CLAIM_OK);
    wire_release(&greeting);
    return claim_error();
}

static const char *refusal_of_header(uint32_t size, uint16_t version, uint16_t type)
{
    return refusal_of(&(struct wire_header){size, version, type}, sizeof(struct wire_header));
}

Test(bad_input, is_refused_with_a_reason)
{
    const char *reason = refusal_of("hello, manager\n", 15);
    expect_text(reason, "version 3 of the protocol");
    reason = refusal_of_header(8, WIRE_VERSION + 1, WIRE_HELLO);
    expect_text(reason, "version 3 of the protocol");
    reason = refusal_of_header(LIMIT_MESSAGE_BYTES + 1, WIRE_VERSION, WIRE_HELLO);
    expect_text(reason, "at most 262144 bytes");
    reason = refusal_of_header(8, WIRE_VERSION, WIRE_CLOSE);
    expect_text(reason, "out of turn");
    reason = refusal_of_header(8, WIRE_VERSION, WIRE_HELLO);
    expect_text(reason, "malformed");
}

static void put_hello(struct wire_buffer *buffer)
{
    wire_begin(buffer, WIRE_HELLO);
    profile_put(buffer, machine, machine->cpus, CLAIM_ALL);
    wire_end(buffer);
}

Test(bad_input, a_shared_page_that_can_shrink_is_refused)
{
    const int shared_page = memfd_create(SHARED_PAGE_NAME, 0);
    cr_assert_eq(
        ftruncate(shared_page, sizeof(struct shared_page) + 4 * sizeof(struct core_mailbox)), 0);
    struct wire_buffer greeting = {0};
    put_hello(&greeting);
    struct wire_reader welcome;
    struct channel *channel;
    cr_expect_eq(channel_open(&address, &greeting, shared_page, &welcome, &channel), CLAIM_INVALID);
    expect_text(claim_error(), "sealed");
    wire_release(&greeting);
}

Test(bad_input, another_machine_is_refused)
{
    setenv("CLAIMS_TOPOLOGY", "core:3 pu:1", 1);
    const char *reason = take_cores("cores(1)");
    expect_text(reason, "CLAIMS_TOPOLOGY must match");
}

static claim_status open_with_points(const char *count)
{
    const size_t points = strtoul(count, NULL, 10);
    unsigned *curve = calloc(points, sizeof *curve);
    REQUIRE(curve != NULL);
    for (size_t i = 0; i < points; i++)
        curve[i] = 100000 + (unsigned)i;
    claim_constraint *want = claim_scalability_curve(curve, points);
    const claim_status status = lease_open(1, (const claim_constraint *[]){want}, &own_lease);
    claim_constraint_free(want);
    free(curve);
    return status;
}

Test(bad_input, a_constraint_is_taken_up_to_its_limit)
{
    struct puppet *puppet = puppet_new();
    const struct outcome refused = run(puppet, open_with_points, "10000");
    cr_expect_eq(refused.status, CLAIM_INVALID);
    expect_text(refused.error, "the limit is 65536");
    must(puppet, open_with_points, "9000");
}

Test(bad_input, connections_past_the_limit_are_refused)
{
    struct rlimit limit;
    cr_assert_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < LIMIT_CONNECTIONS + 100)
        cr_skip_test("too few files may be open");
    limit.rlim_cur = limit.rlim_max;
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    static struct observer *observers[LIMIT_CONNECTIONS];
    unsigned count = 0;
    while (count < LIMIT_CONNECTIONS && observer_open(false, &observers[count]) == CLAIM_OK)
        count++;
    expect_text(claim_error(), "at most 4096 connections");
    cr_expect_eq(count, LIMIT_CONNECTIONS - 2, "the bystander and the fixture have one each");
    while (count > 0)
        observer_close(observers[--count]);
}

Test(bad_input, one_that_stalls_or_never_reads_holds_up_nobody)
{
    int stalled;
    cr_assert_eq(address_connect(&address, &stalled), CLAIM_OK);
    cr_assert_eq(write(stalled, "\20\0\0", 3), 3);

    struct wire_buffer messages = {0};
    struct channel deaf = {0};
    cr_assert_eq(address_connect(&address, &deaf.socket), CLAIM_OK);
    wire_begin(&messages, WIRE_OBSERVE);
    wire_end(&messages);
    for (int batch = 0; channel_send(&deaf, &messages, -1); batch++) {
        cr_assert_lt(batch, 1000, "the manager keeps all that is not read");
        wire_reset(&messages);
        for (int i = 0; i < 1000; i++) {
            wire_begin(&messages, WIRE_SNAPSHOT);
            wire_end(&messages);
        }
    }
    wire_release(&messages);
}

static void put_message(struct wire_buffer *buffer, enum wire_type type, const char *layout,
                        const uint64_t *numbers)
{
    wire_begin(buffer, type);
    for (; *layout != '\0'; layout++)
        if (*layout == 'n')
            wire_put_number(buffer, *numbers++);
        else
            wire_put_text(buffer, "cores(1,2) && elastic || background");
    wire_end(buffer);
}

/* A whole life of a client, of which any byte may be wrong. */
static void put_session(struct wire_buffer *buffer)
{
    put_hello(buffer);
    put_message(buffer, WIRE_RESUME, "nntnnnnntnnnnnn",
                (uint64_t[]){1, true, 0, 0, 4, 1, 1, 0, 0, 12, 1, 1, 0});
    put_message(buffer, WIRE_READY, "", NULL);
    put_message(buffer, WIRE_ABORT, "n", (uint64_t[]){1});
    put_message(buffer, WIRE_RELEASED, "", NULL);
    put_message(buffer, WIRE_WANT_MORE, "nn", (uint64_t[]){1, 0});
    put_message(buffer, WIRE_MASK, "nnn", (uint64_t[]){1, 15, 3});
    put_message(buffer, WIRE_OPEN, "nnnnt", (uint64_t[]){1, 0, 1, 2});
    put_message(buffer, WIRE_REQUEST, "nnntnnnn", (uint64_t[]){2, 0, 1, 0, 2, true, 1});
}

static claim_status send_damaged_sessions(const char *text)
{
    (void)text;
    struct wire_buffer session = {0};
    struct shared_page *shared_page;
    int descriptor;
    REQUIRE(shared_page_create(machine->core_count, &descriptor, &shared_page) == CLAIM_OK);
    uint64_t seed = 3;
    for (int round = 0; round < 1000; round++) {
        wire_reset(&session);
        put_session(&session);
        for (int i = 0; i < round % 4; i++)
            ((unsigned char *)session.data)[random_below(&seed, session.end)] ^=
                1U << random_below(&seed, 8);
        struct channel channel = {0};
        REQUIRE(address_connect(&address, &channel.socket) == CLAIM_OK && channel.socket >= 0);
        channel_send(&channel, &session, descriptor);
        shutdown(channel.socket, SHUT_WR);
        while (channel_receive(&channel, true) != HUNG_UP)
            continue;
        struct wire_reader reply;
        while (round == 0 && wire_take(&channel.inbox, UINT32_MAX, &reply) == WIRE_COMPLETE)
            if (reply.type == WIRE_GOODBYE)
                return channel_goodbye(&reply);
        close(channel.socket);
        wire_release(&channel.inbox);
    }
    return CLAIM_OK;
}

Test(bad_input, damaged_messages_leave_the_ledger_whole)
{
    const pid_t manager = manager_pid();
    must(puppet_new(), send_damaged_sessions, "");
    cr_expect_eq(manager_pid(), manager);
}
