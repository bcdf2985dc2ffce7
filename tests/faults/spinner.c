/* Usage: spinner THREADS
 * A command for the soak. Its child prints its pid, and has an OpenMP team of that many runnable
 * threads until standard input ends. The child outlives a parent that is killed. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    const pid_t child = fork();
    if (child != 0)
        return child > 0 && waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;

    dprintf(STDOUT_FILENO, "%d\n", getpid());
#pragma omp parallel num_threads((int)strtol(argv[1], NULL, 10) + 1)
    {
        char byte;
        if (omp_get_thread_num() == 0)
            _exit(read(STDIN_FILENO, &byte, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
        /* Dozens of teams share the real cores with the programs under test, which go first. */
        setpriority(PRIO_PROCESS, (id_t)gettid(), 19);
        for (;;)
            continue;
    }
}
