#include "plate.h"

#include "failure.h"

#include <math.h>
#include <stdlib.h>

/* AISI 304 stainless steel in still air, under a fibre laser that marks it without melting it. */
const struct physics physics = {
    .conductivity = 16.2,
    .density = 8000,
    .heat_capacity = 500,
    .absorptivity = 0.35,
    .thickness = 0.1e-3,
    .cooling = 10,
    .room_temperature = 293.15,
    .power = 120,
    .speed = 0.25,
    .beam_sigma = 0.15e-3,
};

/* Of each solve. It is far below the error of the differences. */
static const double tolerance = 1e-6;

/* In standard deviations. Beyond it lies 1e-8 of the beam. */
static const double beam_reach = 6;

static double grid_spacing(const struct plate *plate)
{
    return plate->path->side / (double)(plate->size + 1);
}

static double step_length(const struct plate *plate)
{
    return toolpath_length(plate->path) / (double)plate->steps;
}

static double step_time(const struct plate *plate)
{
    return step_length(plate) / physics.speed;
}

/* In J / (m^2 K). */
static double areal_capacity(void)
{
    return physics.density * physics.heat_capacity * physics.thickness;
}

/* The time for heat to cross a cell, in steps. The equation is multiplied by it. */
static double inertia(const struct plate *plate)
{
    double diffusivity = physics.conductivity / (physics.density * physics.heat_capacity);
    return grid_spacing(plate) * grid_spacing(plate) / (diffusivity * step_time(plate));
}

claim_status plate_create(struct plate *plate, const struct toolpath *path, size_t size,
                          unsigned long steps, struct multigrid_settings settings)
{
    *plate = (struct plate){.path = path, .size = size, .steps = steps};
    double loss = 2 * physics.cooling * step_time(plate) / areal_capacity();
    claim_status status =
        multigrid_create(&plate->solver, size, inertia(plate) * (1.5 + loss), settings);
    if (status != CLAIM_OK)
        return status;
    plate->rise = plate->solver.levels.solution;
    claim_array_spec spec = {.type = CLAIM_F64, .dims = 2, .shape = {size, size}};
    return claim_array_create(claim_current(), &spec, &plate->earlier_rise);
}

void plate_destroy(struct plate *plate)
{
    if (plate->earlier_rise.id)
        claim_array_destroy(plate->earlier_rise);
    multigrid_destroy(&plate->solver);
}

double plate_engraved(const struct plate *plate)
{
    return step_length(plate) * (double)plate->steps_done;
}

/* The beam's work in one step, as equal Gaussian dots along its way. Lengths are in cells, and
 * cell i covers [i, i + 1). */
struct exposure {
    double inertia;
    double dot_heat; /* What a dot adds to the source, summed over all cells. */
    double sigma;
    size_t count;
    struct path_point dots[]; /* From the top down, so that a piece finds its own quickly. */
};

struct cell_range {
    size_t begin, end;
};

/* The cells of a piece that a dot reaches, along one dimension. */
static struct cell_range cells_near(const claim_part *piece, unsigned dim, double centre,
                                    double sigma)
{
    double begin = fmax(floor(centre - beam_reach * sigma), (double)piece->first[dim]);
    double end =
        fmin(ceil(centre + beam_reach * sigma), (double)(piece->first[dim] + piece->count[dim]));
    return (struct cell_range){(size_t)begin, (size_t)fmax(begin, end)};
}

/* Integrating over the cell conserves the energy on grids too coarse to resolve the beam. */
static double share_of_cell(size_t cell, double centre, double sigma)
{
    double low = ((double)cell - centre) / (M_SQRT2 * sigma);
    double high = ((double)cell + 1 - centre) / (M_SQRT2 * sigma);
    return (erf(high) - erf(low)) / 2;
}

static void add_dot(const claim_part *source, const struct exposure *exposure,
                    struct path_point dot)
{
    enum { BATCH = 64 };
    struct cell_range rows = cells_near(source, 0, dot.y, exposure->sigma);
    struct cell_range columns = cells_near(source, 1, dot.x, exposure->sigma);
    for (size_t left = columns.begin; left < columns.end && rows.begin < rows.end; left += BATCH) {
        size_t count = columns.end - left < BATCH ? columns.end - left : BATCH;
        double across[BATCH];
        for (size_t j = 0; j < count; j++)
            across[j] = share_of_cell(left + j, dot.x, exposure->sigma);
        for (size_t i = rows.begin; i < rows.end; i++) {
            double heat = exposure->dot_heat * share_of_cell(i, dot.y, exposure->sigma);
            double *row = claim_part_row(source, (ptrdiff_t)(i - source->first[0]));
            for (size_t j = 0; j < count; j++)
                row[left - source->first[1] + j] += heat * across[j];
        }
    }
}

static size_t first_dot_below(const struct exposure *exposure, double y)
{
    size_t low = 0;
    size_t high = exposure->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (exposure->dots[middle].y < y)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_dots(const claim_part *source, const struct exposure *exposure)
{
    double reach = beam_reach * exposure->sigma + 1;
    double top = (double)source->first[0];
    size_t end = first_dot_below(exposure, top + (double)source->count[0] + reach);
    for (size_t dot = first_dot_below(exposure, top - reach); dot < end; dot++)
        add_dot(source, exposure, exposure->dots[dot]);
}

/* On pieces of the source, the rise and the earlier rise. */
static void prepare_step(const claim_part *pieces, void *arg)
{
    const struct exposure *exposure = arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)pieces[0].count[0]; i++) {
        double *source = claim_part_row(&pieces[0], i);
        const double *rise = claim_part_row(&pieces[1], i);
        double *earlier = claim_part_row(&pieces[2], i);
        for (size_t j = 0; j < pieces[0].count[1]; j++) {
            source[j] = exposure->inertia * (2 * rise[j] - 0.5 * earlier[j]);
            earlier[j] = rise[j];
        }
    }
    add_dots(&pieces[0], exposure);
}

static int reading_order(const void *left, const void *right)
{
    const struct path_point *a = left;
    const struct path_point *b = right;
    double ahead = a->y != b->y ? a->y - b->y : a->x - b->x;
    return (ahead > 0) - (ahead < 0);
}

static claim_status expose(const struct plate *plate)
{
    /* Dots half a standard deviation apart add up to an even line. */
    size_t count = (size_t)ceil(step_length(plate) / (physics.beam_sigma / 2));
    size_t bytes = sizeof(struct exposure) + count * sizeof(struct path_point);
    struct exposure *exposure = malloc(bytes);
    if (!exposure)
        return failure(CLAIM_NO_MEMORY, "there is no memory for the beam's way");

    double cell = grid_spacing(plate);
    double joules = physics.absorptivity * physics.power * step_time(plate) / (double)count;
    *exposure = (struct exposure){
        .inertia = inertia(plate),
        .dot_heat = inertia(plate) * joules / (areal_capacity() * cell * cell),
        .sigma = physics.beam_sigma / cell,
        .count = count,
    };
    for (size_t i = 0; i < count; i++) {
        double ahead = step_length(plate) * ((double)i + 0.5) / (double)count;
        struct path_point at = toolpath_at(plate->path, plate_engraved(plate) + ahead);
        exposure->dots[i] = (struct path_point){at.x / cell - 0.5, at.y / cell - 0.5};
    }
    qsort(exposure->dots, count, sizeof *exposure->dots, reading_order);
    claim_array arrays[] = {plate->solver.levels.field[0], plate->rise, plate->earlier_rise};
    claim_status status = claim_array_for(3, arrays, prepare_step, exposure, bytes);
    free(exposure);
    return status;
}

claim_status plate_step(struct plate *plate)
{
    claim_status status = multigrid_settle(&plate->solver, CLAIM_ALL);
    if (status == CLAIM_OK)
        status = expose(plate);
    if (status == CLAIM_OK)
        status = multigrid_solve(&plate->solver, false, tolerance);
    if (status == CLAIM_OK)
        plate->steps_done++;
    return status;
}

static void add_room_temperature(const claim_part *pieces, void *arg)
{
    const double *room = arg;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)pieces[0].count[0]; i++) {
        double *temperature = claim_part_row(&pieces[0], i);
        const double *rise = claim_part_row(&pieces[1], i);
        for (size_t j = 0; j < pieces[0].count[1]; j++)
            temperature[j] = *room + rise[j];
    }
}

claim_status plate_temperature(const struct plate *plate, claim_array *out)
{
    *out = plate->solver.levels.field[0];
    claim_array arrays[] = {*out, plate->rise};
    return claim_array_for(2, arrays, add_room_temperature, &physics.room_temperature,
                           sizeof physics.room_temperature);
}
