/* Programs that a shell starts: in pipelines, and from an activity. */
#include "tests/manager/puppet.h"

#include "os-shim/manager/lineage.h"
#include "os-shim/manager/pipes.h"
#include "os-shim/manager/process.h"

#include <claims.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(shell, .fini = puppets_finish, .timeout = 30);

struct script {
    pid_t pid;
    int gate, output;
};

/* In it, `take` is take-cores, `await` returns once the gate is open, and descriptor 3 is the
 * output.
 */
static struct script start_script(const char *text)
{
    char whole[512];
    int gate[2], output[2];
    REQUIRE(pipe2(gate, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    (void)snprintf(
        whole, sizeof whole,
        "exec 3>&1 4<&0; take() { exec \"$0\" \"$@\" 4<&-; }; await() { read -r _ <&4; }; %s",
        text);
    const char *program = built("tests/manager/take-cores");
    const pid_t pid = fork_dependant();
    if (pid == 0) {
        dup2(gate[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", whole, program, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(gate[0]);
    close(output[1]);
    return (struct script){pid, gate[1], output[0]};
}

static void open_gate(const struct script *script)
{
    REQUIRE(write(script->gate, "\n", 1) == 1);
}

static const char *finish_script(const struct script *script)
{
    static char text[ERROR_CAPACITY];
    memset(text, 0, sizeof text);
    close(script->gate);
    REQUIRE(waitpid(script->pid, NULL, 0) == script->pid &&
            read(script->output, text, sizeof text - 1) > 0);
    close(script->output);
    return text;
}

Test(shell, a_waiter_that_the_holder_is_piped_to_fails_with_the_cause)
{
    static const char *const deadlocks[] = {
        "take 'cores(1)' flood 3>&- | { await; take 'cores(3)'; }",
        "take 'cores(1)' flood 3>&- | cat 3>&- | { await; (take 'cores(3)' </dev/null); true; }",
        "{ await; take 'cores(3)' 5>&1 >&3; } | take 'cores(1)' drain 3>&- >/dev/null",
    };
    enum { COUNT = sizeof deadlocks / sizeof *deadlocks };
    daemon_prepare(COUNT);
    daemon_start(NULL);
    struct script scripts[COUNT];
    for (int i = 0; i < COUNT; i++)
        scripts[i] = start_script(deadlocks[i]);
    EVENTUALLY(free_cores() == 0);
    for (int i = 0; i < COUNT; i++)
        open_gate(&scripts[i]);
    for (int i = 0; i < COUNT; i++)
        expect_text(finish_script(&scripts[i]), "is blocked on a pipe to this process");
}

static pid_t the_waiter;

static pid_t only_the_waiter(const void *context, pid_t pid, bool waits_for_child)
{
    (void)context, (void)waits_for_child;
    return pid == the_waiter ? pid : 0;
}

static pid_t waiter_for(pid_t pid)
{
    return pipes_find_waiter(&(struct pipe_search){only_the_waiter, NULL, 8}, pid);
}

/* It keeps one end of the pipe, and reads from it or never touches it. */
static pid_t start_with(int end, bool reads)
{
    const pid_t pid = fork_dependant();
    if (pid == 0) {
        dup2(end, STDIN_FILENO);
        closefrom(STDOUT_FILENO);
        _exit(reads ? (int)read(STDIN_FILENO, &(char){0}, 1) : pause());
    }
    return pid;
}

static void end_process(pid_t pid)
{
    REQUIRE(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
}

Test(pipes, one_that_another_process_can_serve_is_no_deadlock, .timeout = 30)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    const pid_t reader = start_with(ends[0], true);
    the_waiter = start_with(ends[1], false);
    close(ends[0]);
    close(ends[1]);
    EVENTUALLY(waiter_for(reader) == the_waiter);
    cr_expect_eq(waiter_for(getpid()), 0);

    char path[48];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/0", the_waiter);
    const int second_writer = open(path, O_WRONLY);
    cr_assert_geq(second_writer, 0);
    cr_expect_eq(waiter_for(reader), 0);
    end_process(reader);
    end_process(the_waiter);
}

static void mask_alarm(int how)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGUSR1);
    pthread_sigmask(how, &alarm, NULL);
}

static void *nap_until_told(void *arg)
{
    mask_alarm(SIG_UNBLOCK);
    sleep(60);
    mask_alarm(SIG_BLOCK);
    return arg;
}

static void ignore(int signal)
{
    (void)signal;
}

/* As start_with(), but until it gets SIGUSR1 it has a second thread, or a child, that naps. */
static pid_t start_napper(int end, bool reads, bool in_child)
{
    mask_alarm(SIG_BLOCK);
    (void)signal(SIGUSR1, ignore);
    const pid_t pid = fork_dependant();
    if (pid != 0)
        return pid;
    pthread_t thread;
    setpgid(0, 0);
    dup2(end, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    if (!in_child) {
        pthread_create(&thread, NULL, nap_until_told, NULL);
    } else if (fork_dependant() == 0) {
        close(STDIN_FILENO);
        nap_until_told(NULL);
        _exit(pause());
    }
    if (in_child)
        _exit(wait(NULL));
    _exit(reads ? (int)read(STDIN_FILENO, &(char){0}, 1) : pause());
}

static bool is_reading(pid_t pid)
{
    char text[64];
    return process_read_file(pid, "wchan", text, sizeof text) && strstr(text, "pipe_read") != NULL;
}

/* The parent is `xargs -P`, with one job that waits for cores and another that will end. */
static pid_t waiter_or_its_parent(const void *context, pid_t pid, bool waits_for_child)
{
    if (pid != *(const pid_t *)context)
        return 0;
    return waits_for_child ? getpid() : pid;
}

Test(pipes, one_is_no_deadlock_while_a_thread_or_a_child_has_more_to_do, .timeout = 30)
{
    enum { IN_HOLDER, IN_WAITER, IN_SIBLING, CASES };
    for (int nap = 0; nap < CASES; nap++) {
        int ends[2];
        REQUIRE(pipe(ends) == 0);
        const pid_t reader =
            nap == IN_HOLDER ? start_napper(ends[0], true, false) : start_with(ends[0], true);
        const pid_t writer = nap == IN_HOLDER ? start_with(ends[1], false)
                                              : start_napper(ends[1], false, nap == IN_SIBLING);
        close(ends[0]);
        close(ends[1]);
        EVENTUALLY(is_reading(reader));
        struct pipe_search search = {waiter_or_its_parent, &writer, UINT_MAX};
        for (int look = 0; look < 5; look++, usleep(1000))
            cr_expect_eq(pipes_find_waiter(&search, reader), 0, "case %d", nap);
        const pid_t napper = nap == IN_HOLDER ? reader : writer;
        EVENTUALLY(kill(-napper, SIGUSR1) == 0 && pipes_find_waiter(&search, reader) != 0);
        end_process(reader);
        end_process(writer);
    }
}

Test(lineage, a_file_that_takes_its_descriptor_is_left_alone, .timeout = 30)
{
    struct machine *machine;
    REQUIRE(machine_load("core:2 pu:1", NULL, &machine) == CLAIM_OK);
    machine->simulated = false;
    const int own = memfd_create("own", 0), reused = dup(own);
    close(reused);
    lineage_note(machine, machine->cpus, &(core_word){1});
    REQUIRE(fcntl(reused, F_GETFD) >= 0 && dup2(own, reused) == reused);
    lineage_note(machine, machine->cpus, &(core_word){2});
    cr_expect_eq(lseek(own, 0, SEEK_END), 0);
    machine_free(machine);
}

static const char *childs_script;

static void start_in_activity(void *script)
{
    *(struct script *)script = start_script(childs_script);
}

static claim_status outlive_a_claim(const char *manager)
{
    if (manager[0] != '\0')
        setenv("CLAIMS_MANAGER", manager, 1);
    claim_t claim;
    struct script child;
    claim_constraint *want = claim_constraint_parse("cores(2)");
    const claim_status status = claim_invade(want, &claim);
    claim_constraint_free(want);
    if (status != CLAIM_OK)
        return status;
    REQUIRE(claim_infect(claim, start_in_activity, &child, 0) == CLAIM_OK);
    REQUIRE(claim_retreat(claim) == CLAIM_OK);
    return FAIL(CLAIM_OK, "%s", finish_script(&child));
}

Test(shell, the_child_of_an_activity_has_the_first_mask_after_a_retreat)
{
    childs_script = "await; take 'cores(2)'";
    daemon_prepare(0);
    daemon_start(NULL);
    for (int i = 0; i < 2; i++) {
        const struct outcome outcome = run(puppet_new(), outlive_a_claim, i ? "private" : "");
        if (outcome.status == CLAIM_NOT_ENOUGH_RESOURCES)
            cr_skip_test("it takes two cores");
        expect_text(outcome.error, "granted");
    }
}

Test(shell, a_command_that_an_activity_runs_in_a_claim_stays_in_it)
{
    static char script[256];
    (void)snprintf(script, sizeof script, "await; '%s' run --cores 1 \"$0\" 'cores(2)'",
                   built("apps/claims/claims"));
    childs_script = script;
    daemon_prepare(0);
    const struct outcome outcome = run(puppet_new(), outlive_a_claim, "private");
    if (outcome.status == CLAIM_NOT_ENOUGH_RESOURCES)
        cr_skip_test("it takes two cores");
    expect_text(outcome.error, "mask");
}
