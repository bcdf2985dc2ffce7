/* A command for the tests. Usage: actor ROLE [LIBRARY...]
 *
 * With a library it looks like a program that uses it, since only the file's name counts. It prints
 * its pid once it is under way. */
#include "tests/interop/require.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCK_BYTES = 8 << 20, SLEEPERS = 1000 };

static char block[BLOCK_BYTES];

static void say(int number)
{
    char text[16];
    REQUIRE(write(STDOUT_FILENO, text, (size_t)snprintf(text, sizeof text, "%d\n", number)) > 0);
}

static void *spin(void *argument)
{
    for (volatile bool always = true; always;)
        continue;
    return argument;
}

static void *rest(void *argument)
{
    pause();
    return argument;
}

static void compute_briefly(void)
{
    for (volatile int i = 0; i < 3000000; i++)
        continue;
}

static void *come_and_go(void *argument)
{
    compute_briefly();
    return argument;
}

static void *compute_and_exec(void *argument)
{
    char **words = argument;
    for (int i = 0; i < 8; i++)
        compute_briefly();
    execv(words[0], words);
    abort();
}

static pthread_t start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    while (pthread_create(&thread, &small, run, argument) != 0) /* fails during an exec */
        continue;
    return thread;
}

/* Prints the number of each signal. Real-time ones queue, so a second copy would show. */
static void report_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    say(getpid());
    for (;;)
        say(sigwaitinfo(&all, NULL));
}

int main(int argc, char **argv)
{
    const char *role = argv[1];
    for (int i = 2; i < argc; i++)
        REQUIRE(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, open(argv[i], O_RDONLY | O_CLOEXEC), 0) !=
                MAP_FAILED);
    if (strcmp(role, "signals") == 0)
        report_signals();
    for (int i = 0; strcmp(role, "crowd") == 0 && i < SLEEPERS; i++)
        start(rest, NULL);
    if (strcmp(role, "serial") != 0)
        start(spin, NULL);
    const int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    const bool reads = strcmp(role, "read") == 0, writes = strcmp(role, "write") == 0;
    REQUIRE(!reads || read(device, block, sizeof block) == sizeof block);
    say(getpid());
    while (reads || writes) {
        REQUIRE((reads ? read(device, block, sizeof block)
                       : write(STDOUT_FILENO, block, sizeof block)) == sizeof block);
        compute_briefly();
    }
    while (strcmp(role, "getrandom") == 0) { /* which the kernel does not count as a read */
        REQUIRE(getrandom(block, sizeof block / 8, 0) == sizeof block / 8);
        compute_briefly();
    }
    if (strcmp(role, "exec") == 0) {
        start(compute_and_exec, argv);
        for (;;)
            pthread_join(start(come_and_go, NULL), NULL);
    }
    spin(NULL);
}
