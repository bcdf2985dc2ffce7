#include "poisson.h"

#include "bench.h"

#include <math.h>

void poisson_check(const double *solution, size_t size)
{
    long double residuals = 0;
    long double sources = 0;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++) {
            const double *u = &solution[i * size + j];
            long double source = poisson_source(i, j);
            long double residual = source - 4.0L * *u;
            residual += i > 0 ? *(u - size) : 0;
            residual += i + 1 < size ? u[size] : 0;
            residual += j > 0 ? u[-1] : 0;
            residual += j + 1 < size ? u[1] : 0;
            residuals += residual * residual;
            sources += source * source;
        }
    }
    double relative = sqrt((double)(residuals / sources));
    bench_require(relative <= poisson_tolerance, "the residual is above the tolerance");
    bench_report("residual", relative);
    bench_report("answer", solution[size / 2 * size + size / 2]);
}
