/* Turns a test program into a job whose places are in separate processes.
 *
 * Every rank runs the test up to its first invade, by which time it has chosen its machine. There
 * rank 0 goes on, and the others serve. Without mpirun, it only says how many tiles there are. */
#include "net/job.h"
#include "runtime/hosts.h"
#include "runtime/start.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The linker puts the section on pages of its own, at the same address in every rank. */
extern char shared_begin[] __asm__("__start_shared");
extern char shared_end[] __asm__("__stop_shared");
static SHARED __attribute__((used)) char never_empty;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "cannot %s: %s\n", what, claim_error());
    exit(EXIT_FAILURE);
}

__attribute__((constructor)) static void share_globals(void)
{
    const char *path = getenv("TEST_SHARED_FILE");
    if (path == NULL)
        return;
    const size_t size = (size_t)(shared_end - shared_begin);
    const int file = open(path, O_RDWR | O_CLOEXEC);
    require(file >= 0 && ftruncate(file, (off_t)size) == 0 &&
                mmap(shared_begin, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) ==
                    shared_begin,
            "share the test's globals");
    close(file);
}

static void join_ranks(void)
{
    const struct machine *machine = NULL;
    if (getenv("TEST_SHARED_FILE") == NULL) {
        require(machine_of_process(&machine) == CLAIM_OK, "load the machine");
        printf("tiles %u\n", machine->simulated ? machine->tile_count : 1);
        (void)fflush(stdout);
        _exit(EXIT_SUCCESS);
    }
    require(runtime_join_job() == CLAIM_OK && host_count() > 1, "join the other ranks");
    if (host_self() != 0)
        exit(job_serve());
}

/* A rank that serves is still inside its first call. */
static void join_once(void)
{
    static pthread_once_t joined = PTHREAD_ONCE_INIT;
    if (host_self() == 0)
        pthread_once(&joined, join_ranks);
}

claim_status real_invade(const claim_constraint *want, claim_t *out) __asm__("__real_claim_invade");
claim_status wrap_invade(const claim_constraint *want, claim_t *out) __asm__("__wrap_claim_invade");
claim_status real_invade_all(size_t count, claim_constraint *const *wants,
                             claim_t *out) __asm__("__real_claim_invade_all");
claim_status wrap_invade_all(size_t count, claim_constraint *const *wants,
                             claim_t *out) __asm__("__wrap_claim_invade_all");

claim_status wrap_invade(const claim_constraint *want, claim_t *out)
{
    join_once();
    return real_invade(want, out);
}

claim_status wrap_invade_all(size_t count, claim_constraint *const *wants, claim_t *out)
{
    join_once();
    return real_invade_all(count, wants, out);
}
