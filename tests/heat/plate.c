/* The simulation against what physics says. */
#include "plate.h"
#include "in_claim.h"

#include <math.h>
#include <stdlib.h>

static void machine(void)
{
    simulate_tiles(2, 1);
}

/* One slanted line, so short that the plate's edges stay cold. */
static const double length = 1e-3;
static struct stroke line = {{1.4e-3, 1.25e-3}, {2.0e-3, 2.05e-3}, 0, 1e-3};
static const struct toolpath path = {3.2e-3, &line, 1};

static double capacity(void)
{
    return physics.density * physics.heat_capacity * physics.thickness;
}

/* On an endless plate, heat left `age` ago has spread into a Gaussian whose variance has grown by
 * 2 * diffusivity * age, and has lost some to the air. */
static double remains(struct path_point at, double time, double age)
{
    double diffusivity = physics.conductivity / (physics.density * physics.heat_capacity);
    double variance = physics.beam_sigma * physics.beam_sigma + 2 * diffusivity * age;
    struct path_point beam = toolpath_at(&path, physics.speed * (time - age));
    double squared = pow(at.x - beam.x, 2) + pow(at.y - beam.y, 2);
    double exponent = squared / (2 * variance) + 2 * physics.cooling / capacity() * age;
    return physics.absorptivity * physics.power / capacity() * exp(-exponent) /
           (2 * M_PI * variance);
}

/* The sum over all ages, by Simpson's rule. */
static double exact_rise(struct path_point at, double time)
{
    enum { PANELS = 200 };
    double sum = remains(at, time, 0) + remains(at, time, time);
    for (int i = 1; i < PANELS; i++)
        sum += (i % 2 ? 4 : 2) * remains(at, time, time * i / PANELS);
    return sum * time / PANELS / 3;
}

static double *engrave(size_t size, unsigned long steps)
{
    struct plate plate;
    OK(plate_create(&plate, &path, size, steps, (struct multigrid_settings){.max_cores = 2}));
    while (plate.steps_done < steps)
        OK(plate_step(&plate));
    double *rise = malloc(size * size * sizeof *rise);
    OK(claim_array_get(plate.rise, 0, size * size, rise));
    plate_destroy(&plate);
    return rise;
}

/* The largest error, in kelvin, at the points of a grid with 64 cells a side. */
static double error_with(size_t cells, unsigned long steps)
{
    size_t size = cells - 1;
    double *rise = engrave(size, steps);
    double spacing = path.side / (double)cells;
    double time = length / physics.speed * (1 - 0.5 / (double)steps);
    double error = 0;
    for (size_t i = cells / 64; i < cells; i += cells / 64) {
        for (size_t j = cells / 64; j < cells; j += cells / 64) {
            double exact =
                exact_rise((struct path_point){(double)j * spacing, (double)i * spacing}, time);
            error = fmax(error, fabs(rise[(i - 1) * size + j - 1] - exact));
        }
    }
    free(rise);
    return error;
}

TestInClaim(plate, halving_cells_and_steps_quarters_the_error, machine)
{
    double errors[] = {error_with(64, 14), error_with(128, 28), error_with(256, 56)};
    cr_expect_float_eq(log2(errors[0] / errors[1]), 2, 0.2);
    cr_expect_float_eq(log2(errors[1] / errors[2]), 2, 0.2);
    cr_expect_lt(errors[2], 2);
}

TestInClaim(plate, a_grid_too_coarse_for_the_beam_still_gets_its_heat, machine)
{
    const size_t size = 6;
    const unsigned long steps = 20;
    double *rise = engrave(size, steps);
    double joules = 0;
    for (size_t i = 0; i < size * size; i++)
        joules += rise[i] * capacity() * pow(path.side / (double)(size + 1), 2);
    double time = length / physics.speed * (1 - 0.5 / (double)steps);
    cr_expect_float_eq(joules / (physics.absorptivity * physics.power * time), 1, 1e-3);
    free(rise);
}
