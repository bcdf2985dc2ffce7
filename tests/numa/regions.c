/* An OpenMP program that knows nothing of Claims, and has no serial phase. For each line of input
 * it prints the mask of each thread of a team. */
#include <poll.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void print_masks(void)
{
#pragma omp parallel
    {
        unsigned long mask = 0;
        syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
        printf("%lx ", mask);
    }
    printf("\n");
    (void)fflush(stdout);
}

int main(void)
{
    for (struct pollfd input = {STDIN_FILENO, POLLIN, 0};;) {
#pragma omp parallel
#pragma omp single
        poll(&input, 1, 50);
        if (input.revents == 0)
            continue;
        if (getchar() != '\n')
            return 0;
        print_masks();
    }
}
