/* usage: last-thread async|entered|paused. The main thread calls pthread_exit(). The program must
 * end once its other thread has, and not before the activity that this has left. */
#include "tests/interop/require.h"

#include <claims.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

static atomic_bool has_worked;

static void work(void *unused)
{
    (void)unused;
    nap(300000);
    has_worked = true;
}

static claim_t invade(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    claim_t claim;
    SUCCEEDS(claim_invade(want, &claim));
    claim_constraint_free(want);
    return claim;
}

static void succeed(int signal)
{
    (void)signal;
    _Exit(EXIT_SUCCESS);
}

/* The activity never gets a core, so only a signal can end the program. */
static void leave_paused_work(void)
{
    claim_infect_async(invade("background"), work, NULL, 0);
    (void)signal(SIGALRM, succeed);
    REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = 1}, NULL) == 0);
}

static void *start_work(void *way)
{
    nap(150000);
    const claim_t claim = invade("cores(2)");
    if (strcmp(way, "paused") == 0) {
        leave_paused_work();
    } else if (strcmp(way, "entered") == 0) {
        SUCCEEDS(claim_infect(claim, work, NULL, 0));
        SUCCEEDS(claim_enter(claim));
    } else {
        claim_infect_async(claim, work, NULL, 0);
    }
    return NULL;
}

static void require_work(void)
{
    REQUIRE(has_worked);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    REQUIRE(argc == 2);
    /* One way has to find claimsd, for a machine that no other test has. */
    const bool is_shared = strcmp(argv[1], "async") == 0;
    const char *machine = is_shared ? "node:1 core:23 pu:1" : "node:1 core:2 pu:1";
    REQUIRE(setenv("CLAIMS_TOPOLOGY", machine, true) == 0);
    REQUIRE(is_shared || setenv("CLAIMS_MANAGER", "private", true) == 0);
    REQUIRE(atexit(require_work) == 0 && pthread_create(&thread, NULL, start_work, argv[1]) == 0);
    pthread_detach(thread);
    pthread_exit(NULL);
}
