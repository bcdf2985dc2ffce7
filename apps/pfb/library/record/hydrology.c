/* The quantities of a water balance, built from the other operations. */
#include "pipeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { ALONG_Z = 1 << PFB_Z };

/* `field` must be there, and if both are series, have the steps of `lead`. */
static bool check_input(pfb_pipeline *pipeline, const char *name, pfb_field field, pfb_field lead)
{
    if (field.id == 0)
        return fail(&pipeline->fault, CLAIM_INVALID, "the %s is needed", name);
    if (node_of(pipeline, field) == NULL)
        return false;
    const size_t steps = pfb_grid_of(pipeline, field).shape[PFB_T];
    if (steps == 1 || steps != pfb_grid_of(pipeline, lead).shape[PFB_T])
        return true;
    for (size_t i = 0; i < steps; i++) {
        const uint64_t found = pfb_step_number(pipeline, field, i);
        const uint64_t expected = pfb_step_number(pipeline, lead, i);
        if (found != expected)
            return fail(&pipeline->fault, CLAIM_INVALID,
                        "the %s has step %" PRIu64 " where the pressure has step %" PRIu64, name,
                        found, expected);
    }
    return true;
}

/* A single saturation with a series of pressures, or the reverse, is most likely a mistake. */
static bool check_states(pfb_pipeline *pipeline, const pfb_model *model)
{
    if (!check_input(pipeline, "pressure", model->pressure, NO_FIELD) ||
        !check_input(pipeline, "saturation", model->saturation, model->pressure))
        return false;
    const size_t pressures = pfb_grid_of(pipeline, model->pressure).shape[PFB_T];
    const size_t saturations = pfb_grid_of(pipeline, model->saturation).shape[PFB_T];
    return pressures == saturations ||
           fail(&pipeline->fault, CLAIM_INVALID,
                "the pressure has %zu steps, but the saturation has %zu", pressures, saturations);
}

/* The size on which the headers agree, or 0 if none has one. A field that has one cell along the
 * axis and repeats tells it only if no other does. */
static double size_in_headers(pfb_pipeline *pipeline, const pfb_model *model, unsigned axis)
{
    const struct {
        const char *name;
        pfb_field field;
    } inputs[] = {
        {"pressure", model->pressure},   {"saturation", model->saturation},
        {"porosity", model->porosity},   {"specific storage", model->specific_storage},
        {"evaptrans", model->evaptrans}, {"dz multiplier", model->dz_mult},
    };
    const char *source = NULL;
    double size = 0;
    size_t extent = 0;
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        const pfb_grid grid = pfb_grid_of(pipeline, inputs[i].field);
        if (grid.spacing[axis] == 0 || grid.shape[axis] < extent)
            continue;
        if (grid.shape[axis] > extent) {
            source = inputs[i].name;
            size = grid.spacing[axis];
            extent = grid.shape[axis];
        } else if (!sizes_agree(size, grid.spacing[axis])) {
            fail(&pipeline->fault, CLAIM_INVALID,
                 "d%c is %g for the %s, but %g for the %s, so it must be given", axis_name(axis),
                 size, source, grid.spacing[axis], inputs[i].name);
        }
    }
    return size;
}

static double cell_size(pfb_pipeline *pipeline, double given, const pfb_model *model, unsigned axis)
{
    const double size = given != 0 ? given : size_in_headers(pipeline, model, axis);
    if (!(size > 0 && isfinite(size)))
        fail(&pipeline->fault, CLAIM_INVALID, "d%c is %g%s", axis_name(axis), size,
             given != 0 ? ", which is no size" : " in the header, so it must be given");
    return size;
}

static double cell_area(pfb_pipeline *pipeline, const pfb_model *model)
{
    const double dx = cell_size(pipeline, model->dx, model, PFB_X);
    return dx * cell_size(pipeline, model->dy, model, PFB_Y);
}

enum layer_measure { VOLUME, THICKNESS, CENTRE, TOP };

/* Heights count from the bottom of the grid. None of these has the multipliers in it. */
static pfb_field measure_layers(pfb_pipeline *pipeline, const pfb_model *model, pfb_field lead,
                                enum layer_measure measure)
{
    const pfb_grid grid = pfb_grid_of(pipeline, lead);
    const size_t layers = grid.shape[PFB_Z];
    if (model->dz_count > 1 && model->dz_count != layers)
        fail(&pipeline->fault, CLAIM_INVALID, "dz has %zu values, but the grid has %zu layers",
             model->dz_count, layers);
    if (!is_sound(pipeline))
        return NO_FIELD;
    double *values = calloc(layers, sizeof *values);
    if (values == NULL) {
        fail_memory(&pipeline->fault);
        return NO_FIELD;
    }
    const double area = measure == VOLUME ? cell_area(pipeline, model) : 1;
    double bottom = 0;
    for (size_t k = 0; k < layers; k++) {
        const double given = model->dz_count == 0 ? 0 : model->dz[k % model->dz_count];
        if (model->dz_count > 0 && given == 0)
            fail(&pipeline->fault, CLAIM_INVALID, "dz is 0, which is no size");
        const double dz = cell_size(pipeline, given, model, PFB_Z);
        values[k] = measure <= THICKNESS ? area * dz
                    : measure == CENTRE  ? bottom + dz / 2
                                         : bottom + dz;
        bottom += dz;
    }
    const pfb_field field = pfb_layers(pipeline, values, layers);
    free(values);
    return field;
}

static pfb_field masked(pfb_pipeline *pipeline, pfb_field field, pfb_operator op, pfb_field mask)
{
    return mask.id == 0 ? field : apply_mask(pipeline, field, op, mask);
}

/* Whether there are multipliers. They may repeat to fit `field`, but not the reverse. */
static bool has_multipliers(pfb_pipeline *pipeline, const pfb_model *model, pfb_field field)
{
    const pfb_grid grid = pfb_grid_of(pipeline, field), own = pfb_grid_of(pipeline, model->dz_mult);
    for (unsigned axis = 0; axis < PFB_AXES; axis++)
        if (own.shape[axis] > 1 && own.shape[axis] != grid.shape[axis])
            fail(&pipeline->fault, CLAIM_INVALID, "dz multipliers of %s do not fit a grid of %s",
                 describe_shape(own.shape).text, describe_shape(grid.shape).text);
    return model->dz_mult.id != 0;
}

static pfb_field stretched(pfb_pipeline *pipeline, pfb_field field, const pfb_model *model)
{
    return has_multipliers(pipeline, model, field)
               ? pfb_combine(pipeline, field, PFB_MULTIPLY, model->dz_mult)
               : field;
}

pfb_field pfb_subsurface_storage(pfb_pipeline *pipeline, const pfb_model *model)
{
    struct field_node node = {.kind = STORAGE};
    const pfb_field inputs[] = {model->pressure, model->saturation, model->porosity,
                                model->specific_storage};
    if (!check_states(pipeline, model) ||
        !check_input(pipeline, "porosity", model->porosity, model->pressure) ||
        !check_input(pipeline, "specific storage", model->specific_storage, model->pressure) ||
        !join_inputs(pipeline, &node, inputs, 4))
        return NO_FIELD;
    node.inputs[4] = measure_layers(pipeline, model, (pfb_field){node.inputs[0]}, VOLUME).id;
    return masked(pipeline, stretched(pipeline, add_node(pipeline, &node), model), PFB_MASK_TO_ZERO,
                  model->mask);
}

pfb_field pfb_evapotranspiration(pfb_pipeline *pipeline, const pfb_model *model)
{
    if (!check_input(pipeline, "evaptrans", model->evaptrans, NO_FIELD))
        return NO_FIELD;
    const pfb_field volume = measure_layers(pipeline, model, model->evaptrans, VOLUME);
    return masked(
        pipeline,
        stretched(pipeline, pfb_combine(pipeline, model->evaptrans, PFB_MULTIPLY, volume), model),
        PFB_MASK_TO_ZERO, model->mask);
}

pfb_field pfb_surface_storage(pfb_pipeline *pipeline, const pfb_model *model)
{
    if (!check_input(pipeline, "pressure", model->pressure, NO_FIELD))
        return NO_FIELD;
    const pfb_field area = pfb_constant(pipeline, cell_area(pipeline, model));
    const pfb_field active = masked(pipeline, model->pressure, PFB_MASK, model->mask);
    const pfb_field top = pfb_reduce(pipeline, active, PFB_LAST, ALONG_Z);
    const pfb_field ponded = pfb_combine(pipeline, top, PFB_GREATER, pfb_constant(pipeline, 0));
    const pfb_field volume = pfb_combine(pipeline, ponded, PFB_MULTIPLY, area);
    if (model->mask.id == 0)
        return volume;
    return pfb_combine(pipeline, volume, PFB_MASK_TO_ZERO,
                       pfb_reduce(pipeline, model->mask, PFB_MAX, ALONG_Z));
}

/* The top of the highest cell of each column whose saturation is at least `least`. */
static pfb_field highest(pfb_pipeline *pipeline, pfb_field tops, pfb_field saturation, double least)
{
    const pfb_field counts =
        pfb_combine(pipeline, saturation, PFB_AT_LEAST, pfb_constant(pipeline, least));
    return pfb_reduce(pipeline, pfb_combine(pipeline, tops, PFB_MASK, counts), PFB_LAST, ALONG_Z);
}

/* `values` in the last of each column's saturated cells that begin at the bottom. */
static pfb_field at_water_table(pfb_pipeline *pipeline, pfb_field values, pfb_field saturation)
{
    struct field_node node = {.kind = RISE, .axes = ALONG_Z};
    join_inputs(pipeline, &node, (pfb_field[]){values, saturation}, 2);
    node.grid.shape[PFB_Z] = 1;
    return add_node(pipeline, &node);
}

/* With multipliers, each column has heights of its own. A cell is then found by the height that its
 * top would have without them, and its true height is a sum over the column. */
struct column_heights {
    pfb_field tops;        /* without the multipliers */
    pfb_field thicknesses; /* with them; none if there are none */
};

static pfb_field true_height(pfb_pipeline *pipeline, struct column_heights heights, pfb_field top)
{
    if (heights.thicknesses.id == 0)
        return top;
    const pfb_field is_below = pfb_combine(pipeline, top, PFB_AT_LEAST, heights.tops);
    return pfb_reduce(pipeline, pfb_combine(pipeline, heights.thicknesses, PFB_MULTIPLY, is_below),
                      PFB_SUM, ALONG_Z);
}

static pfb_field head_from_bottom(pfb_pipeline *pipeline, const pfb_model *model,
                                  struct column_heights heights, pfb_field saturation)
{
    if (heights.thicknesses.id == 0) {
        const pfb_field centres = measure_layers(pipeline, model, saturation, CENTRE);
        return at_water_table(pipeline, pfb_combine(pipeline, model->pressure, PFB_ADD, centres),
                              saturation);
    }
    const pfb_field halves =
        pfb_combine(pipeline, heights.thicknesses, PFB_MULTIPLY, pfb_constant(pipeline, 0.5));
    const pfb_field over_top = pfb_combine(pipeline, model->pressure, PFB_SUBTRACT, halves);
    /* Missing where the pressure is, so that both searches end in the same cell. */
    const pfb_field has_head =
        pfb_combine(pipeline, over_top, PFB_AT_LEAST, pfb_constant(pipeline, -INFINITY));
    const pfb_field tops = pfb_combine(pipeline, heights.tops, PFB_MASK, has_head);
    const pfb_field top =
        true_height(pipeline, heights, at_water_table(pipeline, tops, saturation));
    return pfb_combine(pipeline, top, PFB_ADD, at_water_table(pipeline, over_top, saturation));
}

pfb_field pfb_water_table_depth(pfb_pipeline *pipeline, const pfb_model *model,
                                pfb_water_table definition)
{
    if (definition == PFB_FROM_TOP
            ? !check_input(pipeline, "saturation", model->saturation, NO_FIELD)
            : !check_states(pipeline, model))
        return NO_FIELD;
    const pfb_field saturation = masked(pipeline, model->saturation, PFB_MASK, model->mask);
    struct column_heights heights = {.tops = measure_layers(pipeline, model, saturation, TOP)};
    if (has_multipliers(pipeline, model, saturation))
        heights.thicknesses =
            pfb_combine(pipeline, measure_layers(pipeline, model, saturation, THICKNESS),
                        PFB_MULTIPLY, model->dz_mult);
    const pfb_field surface =
        true_height(pipeline, heights, highest(pipeline, heights.tops, saturation, -INFINITY));
    if (definition == PFB_FROM_TOP)
        return pfb_combine(
            pipeline, surface, PFB_SUBTRACT,
            true_height(pipeline, heights, highest(pipeline, heights.tops, saturation, 1)));
    pfb_field table = head_from_bottom(pipeline, model, heights, saturation);
    table = pfb_combine(pipeline, table, PFB_GREATER, pfb_constant(pipeline, 0));
    table = pfb_combine(pipeline, table, PFB_LESSER, surface);
    return pfb_combine(pipeline, surface, PFB_SUBTRACT, table);
}
