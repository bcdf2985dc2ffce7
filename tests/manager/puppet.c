#include "tests/manager/puppet.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PUPPETS = 64 };

struct order {
    act *what;
    char text[128];
};

struct lease *own_lease;
static struct puppet puppets[MOST_PUPPETS];
static unsigned puppet_count;

claim_status open_lease(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = lease_open(1, (const claim_constraint *[]){want}, &own_lease);
    claim_constraint_free(want);
    return status;
}

claim_status change_lease(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const struct grant *grant = lease_grant(own_lease);
    const struct lease_terms terms = {grant->tiles, grant->tile_count, true, NO_CORE};
    const claim_status status = lease_request(own_lease, want, &terms);
    if (status == CLAIM_OK)
        lease_commit(own_lease);
    lease_flush();
    claim_constraint_free(want);
    return status;
}

claim_status close_lease(const char *text)
{
    (void)text;
    lease_close(own_lease);
    own_lease = NULL;
    return CLAIM_OK;
}

claim_status check_settled(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    const bool settled = lease_is_settled(own_lease, want, true);
    claim_constraint_free(want);
    return settled ? CLAIM_OK : CLAIM_BUSY;
}

static void serve(int socket)
{
    for (struct order order; recv(socket, &order, sizeof order, 0) == sizeof order;) {
        struct outcome outcome = {.status = order.what(order.text)};
        (void)snprintf(outcome.error, sizeof outcome.error, "%s", claim_error());
        for (unsigned i = 0; own_lease != NULL && i < lease_grant(own_lease)->core_count; i++)
            outcome.cores |= UINT64_C(1) << lease_grant(own_lease)->cores[i] % WORD_BITS;
        send(socket, &outcome, sizeof outcome, 0);
    }
    _exit(EXIT_SUCCESS);
}

struct puppet *puppet_new(void)
{
    int sockets[2], errors[2];
    REQUIRE(puppet_count < MOST_PUPPETS && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    REQUIRE(pipe(errors) == 0);
    const pid_t pid = fork_dependant();
    if (pid == 0) {
        dup2(errors[1], STDERR_FILENO);
        close(sockets[0]);
        serve(sockets[1]);
    }
    close(sockets[1]);
    close(errors[1]);
    puppets[puppet_count] = (struct puppet){pid, sockets[0], errors[0]};
    return &puppets[puppet_count++];
}

void puppet_kill(struct puppet *puppet)
{
    if (puppet->pid != 0)
        REQUIRE(kill(puppet->pid, SIGKILL) == 0 && waitpid(puppet->pid, NULL, 0) == puppet->pid);
    puppet->pid = 0;
}

void puppet_stop(const struct puppet *puppet)
{
    REQUIRE(kill(puppet->pid, SIGSTOP) == 0 && waitpid(puppet->pid, NULL, WUNTRACED) > 0);
}

void puppets_finish(void)
{
    for (unsigned i = 0; i < puppet_count; i++)
        puppet_kill(&puppets[i]);
    daemon_finish();
}

void begin(const struct puppet *puppet, act *what, const char *text)
{
    struct order order = {.what = what};
    (void)snprintf(order.text, sizeof order.text, "%s", text);
    cr_assert_eq(send(puppet->socket, &order, sizeof order, MSG_NOSIGNAL), sizeof order);
}

struct outcome await(const struct puppet *puppet)
{
    struct outcome outcome;
    char complaint[1024] = "";
    if (recv(puppet->socket, &outcome, sizeof outcome, 0) != sizeof outcome)
        cr_assert_fail("the puppet died: %s",
                       read(puppet->errors, complaint, sizeof complaint - 1) > 0 ? complaint : "");
    return outcome;
}

struct outcome run(const struct puppet *puppet, act *what, const char *text)
{
    begin(puppet, what, text);
    return await(puppet);
}

uint64_t must(const struct puppet *puppet, act *what, const char *text)
{
    const struct outcome outcome = run(puppet, what, text);
    cr_assert_eq(outcome.status, CLAIM_OK, "%s: %s", text, outcome.error);
    return outcome.cores;
}

const char *take_cores(const char *want)
{
    static char line[ERROR_CAPACITY];
    int output[2];
    REQUIRE(pipe2(output, O_CLOEXEC) == 0);
    const char *program = built("tests/manager/take-cores");
    const pid_t child = fork_dependant();
    if (child == 0) {
        dup2(output[1], STDOUT_FILENO);
        execl(program, program, want, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(output[1]);
    memset(line, 0, sizeof line);
    REQUIRE(read(output[0], line, sizeof line - 1) > 0 && waitpid(child, NULL, 0) == child);
    close(output[0]);
    return line;
}
