/* An OpenMP program that knows nothing of Claims. For each line of input it runs a region, and
 * prints the mask of each thread. */
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    while (getchar() == '\n') {
#pragma omp parallel
        {
            unsigned long mask = 0;
            syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
            printf("%lx ", mask);
        }
        printf("\n");
        (void)fflush(stdout);
    }
    return 0;
}
