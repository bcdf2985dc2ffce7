/* A thin steel plate under a moving laser beam, with its edges held at room temperature:
 *
 *     density * heat capacity * dT/dt = conductivity * laplace(T) + (beam - cooling) / thickness
 *
 * Five-point differences in space and BDF2 in time; both are of second order. */
#pragma once

#include "multigrid.h"
#include "toolpath.h"

/* In SI units. */
struct physics {
    double conductivity, density, heat_capacity, absorptivity;
    double thickness;
    double cooling; /* To the air, from each face, in W / (m^2 K). */
    double room_temperature;
    double power, speed;
    double beam_sigma; /* The Gaussian's standard deviation: a quarter of the 1/e^2 diameter. */
};

extern const struct physics physics;

struct plate {
    const struct toolpath *path; /* Borrowed. */
    size_t size;                 /* Points along a side, not counting the edges. */
    unsigned long steps, steps_done;
    struct multigrid solver;
    /* Kelvin above room temperature, now and one step earlier. The first is the solver's. */
    claim_array rise, earlier_rise;
};

/* A plate at room temperature, to be engraved in @p steps. After a failure, too, destroy it. */
claim_status plate_create(struct plate *plate, const struct toolpath *path, size_t size,
                          unsigned long steps, struct multigrid_settings settings);
void plate_destroy(struct plate *plate);

/* The field after n steps is that at n - 1/2 step lengths, as each step's heat is centred on it. */
claim_status plate_step(struct plate *plate);

/* How far the beam has come. */
double plate_engraved(const struct plate *plate);

/* The temperature in kelvin. The array is the plate's, and the next step overwrites it. */
claim_status plate_temperature(const struct plate *plate, claim_array *out);
