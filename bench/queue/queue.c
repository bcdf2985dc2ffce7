/* queue CLAIMSD JOBS: queues that many processes for one core each behind a claim on the whole
 * machine, and then lets them run. The cost is the manager's CPU time for each job. */
#include "bench.h"

#include <claims.h>

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t fork_dependant(void)
{
    const pid_t child = fork();
    bench_require(child >= 0, "a process cannot be started");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static pid_t start_manager(const char *program)
{
    char address[32];
    (void)snprintf(address, sizeof address, "@bench-queue-%d", getpid());
    setenv("CLAIMS_MANAGER", address, true);
    const pid_t manager = fork_dependant();
    if (manager == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        execl(program, program, "--socket", address, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    return manager;
}

static claim_t take_machine(void)
{
    claim_constraint *all = claim_constraint_parse("cores(1,all) && exclusive");
    claim_t claim;
    for (const double end = bench_now() + 5; claim_invade(all, &claim) != CLAIM_OK; usleep(1000))
        bench_require(bench_now() < end, claim_error());
    claim_constraint_free(all);
    return claim;
}

static double cpu_seconds(pid_t process)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0)
        bench_fail("the manager has gone");
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A job writes one line to its standard error, after a second in line. */
static void queue_jobs(long jobs)
{
    int lines[2];
    bench_require(pipe(lines) == 0 && fcntl(lines[0], F_SETPIPE_SZ, 1 << 20) > 0, "no pipe");
    for (long i = 0; i < jobs; i++)
        if (fork_dependant() == 0) {
            dup2(lines[1], STDERR_FILENO);
            claim_t claim;
            _exit(claim_invade(claim_pe_quantity(1, 1), &claim) != CLAIM_OK ||
                  claim_retreat(claim) != CLAIM_OK);
        }
    alarm(60);
    FILE *told = fdopen(lines[0], "r");
    for (long count = 0; count < jobs;)
        count += getc(told) == '\n';
}

int main(int argc, char **argv)
{
    const long jobs = bench_argument(argc, argv, 2);
    const pid_t manager = start_manager(argv[1]);
    const claim_t machine = take_machine();
    const double start = cpu_seconds(manager);
    queue_jobs(jobs);
    BENCH_OK(claim_retreat(machine));
    for (long i = 0; i < jobs; i++) {
        int status;
        bench_require(wait(&status) != manager && status == 0, "a job or the manager failed");
    }
    bench_report("cost", 1e6 * (cpu_seconds(manager) - start) / (double)jobs);
    kill(manager, SIGTERM);
    return waitpid(manager, NULL, 0) != manager;
}
