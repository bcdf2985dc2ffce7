/* Programs that a shell starts: in pipelines, and from an activity. */
#include "tests/manager/puppet.h"

#include "os-shim/lineage.h"

#include <claims.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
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
    const char *arguments[] = {"sh", "-c", whole, built("tests/manager/take-cores"), NULL};
    /* The bare system call runs no code of Claims, so the child has to find the job's mask. */
    const pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
        dup2(gate[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execv("/bin/sh", (char **)arguments);
        _exit(EXIT_FAILURE);
    }
    REQUIRE(pid > 0);
    close(gate[0]);
    close(output[1]);
    return (struct script){pid, gate[1], output[0]};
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

Test(lineage, a_file_that_takes_its_descriptor_is_left_alone, .timeout = 30)
{
    const int own = memfd_create("own", 0), reused = dup(own);
    close(reused);
    lineage_publish(&(unsigned long){1}, 1);
    REQUIRE(fcntl(reused, F_GETFD) >= 0 && dup2(own, reused) == reused);
    lineage_publish(&(unsigned long){2}, 1);
    lineage_note_pin(pthread_self(), &(unsigned long){2}, 1);
    cr_expect_eq(lseek(own, 0, SEEK_END), 0);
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
