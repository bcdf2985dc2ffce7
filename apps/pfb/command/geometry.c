#include "geometry.h"

#include "../library/base/box.h"
#include "inputs.h"
#include "keys.h"
#include "runs.h"
#include "values.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define VARIABLE_DZ "Solver.Nonlinear.VariableDz"

struct run_geometry {
    struct job_list *list;
    const struct pfb_command *command;
    pfb_model *model;
    char run[PATH_MAX];
    struct run_keys keys;
    pfb_grid grid;    /* of the state, with the keys' cell sizes where it has none */
    double *dz;       /* for each layer */
    const char *told; /* what has told the thickness of the layers, or NULL */
};

static pfb_grid state_grid(const pfb_pipeline *pipeline, const pfb_model *model)
{
    const pfb_field fields[] = {model->pressure, model->saturation, model->evaptrans,
                                model->porosity, model->specific_storage};
    pfb_grid largest = {0};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        pfb_grid grid = pfb_grid_of(pipeline, fields[i]);
        grid.shape[PFB_T] = 1;
        largest = cells_in(grid.shape) > cells_in(largest.shape) ? grid : largest;
    }
    return largest;
}

static bool read_size(const struct run_keys *keys, const char *key, double *size)
{
    const char *text = keys_find(keys, "%s", key);
    return (text != NULL && read_number(text, size) && *size > 0 && isfinite(*size)) ||
           complain("%s: %s must be a number above 0", keys->path, key);
}

/* An option replaces a header's cell size, so that one may then differ. */
static bool check_headers(struct run_geometry *geometry)
{
    const struct pfb_command *command = geometry->command;
    const struct run_keys *keys = &geometry->keys;
    const bool given[] = {command->dx != 0, command->dy != 0,
                          command->dz_count > 0 || command->verb->action == SURFACE_STORAGE};
    for (unsigned axis = 0; axis < 3; axis++) {
        char key[32];
        double value = 0, *spacing = &geometry->grid.spacing[axis];
        const size_t cells = geometry->grid.shape[axis];
        (void)snprintf(key, sizeof key, "ComputationalGrid.N%c", "XYZ"[axis]);
        if (keys_find(keys, "%s", key) != NULL && cells > 1 && axis == PFB_Z &&
            (!read_size(keys, key, &value) || value != (double)cells))
            return value > 0 &&
                   complain("%s has %g layers, but the grid has %zu", keys->path, value, cells);
        (void)snprintf(key, sizeof key, "ComputationalGrid.D%c", "XYZ"[axis]);
        if (keys_find(keys, "%s", key) == NULL)
            continue;
        if (!read_size(keys, key, &value))
            return false;
        if (*spacing != 0 && !given[axis] && !sizes_agree(value, *spacing))
            return complain("d%c is %g in %s, but %g in the header; --d%c settles it",
                            axis_name(axis), value, keys->path, *spacing, axis_name(axis));
        *spacing = value;
    }
    return true;
}

/* Takes what the keys say of layer `k`, unless --dz says otherwise. */
static bool take_layer(struct run_geometry *geometry, size_t k, const char *key)
{
    double scale = 1;
    if (key != NULL && !read_size(&geometry->keys, key, &scale))
        return false;
    const double dz = scale * geometry->grid.spacing[PFB_Z];
    if (geometry->command->dz_count == 0)
        geometry->dz[k] = dz;
    return sizes_agree(dz, geometry->dz[k]) ||
           complain("layer %zu is %g thick in %s, but %g in --dz", k, dz, geometry->keys.path,
                    geometry->dz[k]);
}

static bool is(const char *text, const char *word)
{
    return text != NULL && word != NULL && strcasecmp(text, word) == 0;
}

static bool has_variable_dz(const struct run_keys *keys)
{
    return is(keys_find(keys, VARIABLE_DZ), "True");
}

/* ParFlow knows only these two, and anything else must not pass for False. */
static bool check_variable_dz(const struct run_keys *keys)
{
    const char *value = keys_find(keys, VARIABLE_DZ);
    return value == NULL || is(value, "True") || is(value, "False") ||
           complain("%s: " VARIABLE_DZ " must be True or False, not '%s'", keys->path, value);
}

/* A list and one constant for the whole domain are understood. Other forms need a file. */
static bool take_layers_from_keys(struct run_geometry *geometry)
{
    const struct run_keys *keys = &geometry->keys;
    const char *type = keys_find(keys, "dzScale.Type");
    const char *regions = keys_find(keys, "dzScale.GeomNames");
    const bool varies = has_variable_dz(keys), is_list = varies && is(type, "nzList");
    const bool is_constant =
        varies && is(type, "Constant") && is(regions, keys_find(keys, "Domain.GeomName"));
    if (varies ? !is_list && !is_constant : keys->size == 0 || geometry->told != NULL)
        return true;
    if (is_list && geometry->grid.shape[PFB_Z] == 1 && keys_find(keys, "Cell.1.dzScale.Value"))
        return geometry->told != NULL ||
               complain("%s has several layers, but the grid has one; give --dz", keys->path);
    for (size_t k = 0; k < geometry->grid.shape[PFB_Z]; k++) {
        char key[256];
        if (is_list)
            (void)snprintf(key, sizeof key, "Cell.%zu.dzScale.Value", k);
        else if (is_constant)
            (void)snprintf(key, sizeof key, "Geom.%s.dzScale.Value", regions);
        if (!take_layer(geometry, k, varies ? key : NULL))
            return false;
    }
    geometry->told = geometry->told != NULL ? geometry->told : keys->path;
    return true;
}

/* The multipliers that ParFlow has written, or else those that it has read. */
static bool find_multipliers(struct run_geometry *geometry, char *path, size_t size)
{
    const char *run = geometry->run;
    (void)snprintf(path, size, "%s.out.dz_mult.pfb", run);
    if (input_exists(geometry->list, path))
        return true;
    const struct run_keys *keys = &geometry->keys;
    const char *name = keys_find(keys, "Geom.domain.dzScale.FileName");
    if (name == NULL || !has_variable_dz(keys) || !is(keys_find(keys, "dzScale.Type"), "PFBFile"))
        return false;
    (void)snprintf(path, size, "%.*s%s", name[0] == '/' ? 0 : (int)(basename(run) - run), run,
                   name);
    return input_exists(geometry->list, path);
}

/* Summarizes the cells inside the domain, since ParFlow leaves the multipliers outside it at 1.
 * This runs the pipeline, and so also the earlier commands that share it. */
static bool summarize_active(struct run_geometry *geometry, pfb_field field, pfb_summary *summary)
{
    pfb_pipeline *pipeline = geometry->list->pipeline;
    const pfb_model *model = geometry->model;
    const pfb_field state = model->saturation.id != 0 ? model->saturation : model->evaptrans;
    *summary = (pfb_summary){0};
    if (state.id == 0)
        return true;
    const pfb_field first_step = pfb_slice(pipeline, state, PFB_T, 0, 1);
    const pfb_field has_value =
        pfb_combine(pipeline, first_step, PFB_AT_LEAST, pfb_constant(pipeline, -INFINITY));
    field = pfb_combine(pipeline, field, PFB_MASK, has_value);
    if (model->mask.id != 0)
        field = pfb_combine(pipeline, field, PFB_MASK, model->mask);
    pfb_summarize(pipeline, field, summary);
    return job_list_run(geometry->list);
}

static bool take_multipliers(struct run_geometry *geometry, const char *path)
{
    pfb_pipeline *pipeline = geometry->list->pipeline;
    const pfb_field multipliers = pfb_read(pipeline, path);
    const size_t layers = geometry->grid.shape[PFB_Z];
    const pfb_grid grid = pfb_grid_of(pipeline, multipliers);
    if (pfb_error(pipeline) != NULL)
        return true;
    if (grid.shape[PFB_Z] != layers)
        return complain("%s has %zu layers, but the grid has %zu; --dz-mult replaces it", path,
                        grid.shape[PFB_Z], layers);
    if (geometry->told == NULL) {
        geometry->model->dz_mult = multipliers;
        geometry->told = geometry->run;
        return true;
    }
    const double base = geometry->grid.spacing[PFB_Z];
    const pfb_field dz =
        pfb_combine(pipeline, multipliers, PFB_MULTIPLY,
                    pfb_constant(pipeline, base != 0 ? base : grid.spacing[PFB_Z]));
    const pfb_field told = pfb_layers(pipeline, geometry->dz, layers);
    pfb_summary ratio;
    if (!summarize_active(geometry, pfb_combine(pipeline, dz, PFB_DIVIDE, told), &ratio))
        return false;
    return ratio.count == 0 || (sizes_agree(ratio.min, 1) && sizes_agree(ratio.max, 1)) ||
           complain("%s makes cells %g to %g times as thick as %s does; --dz-mult replaces it",
                    path, ratio.min, ratio.max, geometry->told);
}

static bool resolve_layers(struct run_geometry *geometry)
{
    const struct pfb_command *command = geometry->command;
    const size_t layers = geometry->grid.shape[PFB_Z];
    for (size_t k = 0; k < layers; k++)
        geometry->dz[k] = command->dz_count > 0 ? command->dz[k % command->dz_count]
                                                : geometry->grid.spacing[PFB_Z];
    if (geometry->model->dz_mult.id != 0)
        return true;
    geometry->told = command->dz_count > 0 ? "--dz" : NULL;
    char path[2 * PATH_MAX];
    if (!check_variable_dz(&geometry->keys) || !take_layers_from_keys(geometry) ||
        (find_multipliers(geometry, path, sizeof path) && !take_multipliers(geometry, path)))
        return false;
    return geometry->told != NULL || !has_variable_dz(&geometry->keys) ||
           pfb_error(geometry->list->pipeline) != NULL ||
           complain("%s has variable layers, but no file holds them; give --dz or --dz-mult",
                    geometry->keys.path);
}

static bool resolve_run(struct run_geometry *geometry)
{
    pfb_model *model = geometry->model;
    if (!keys_load(&geometry->keys, geometry->run) || !check_headers(geometry))
        return false;
    /* Sizes that the keys do not give are left to the library, which compares all headers. */
    const bool has_keys = geometry->keys.size > 0;
    model->dx = model->dx == 0 && has_keys ? geometry->grid.spacing[PFB_X] : model->dx;
    model->dy = model->dy == 0 && has_keys ? geometry->grid.spacing[PFB_Y] : model->dy;
    if (geometry->command->verb->action == SURFACE_STORAGE)
        return true;
    if (!resolve_layers(geometry))
        return false;
    if (model->dz_count == 0 && has_keys) {
        model->dz = geometry->dz;
        model->dz_count = geometry->grid.shape[PFB_Z];
    }
    return true;
}

bool geometry_resolve(struct job_list *list, const struct pfb_command *command, pfb_model *model,
                      double **layers)
{
    model->dx = command->dx;
    model->dy = command->dy;
    model->dz = command->dz;
    model->dz_count = command->dz_count;
    struct run_geometry geometry = {list, command, model,
                                    .grid = state_grid(list->pipeline, model)};
    const size_t count = geometry.grid.shape[PFB_Z];
    /* The library names the faults in the fields and in the length of --dz. */
    if (count == 0 || (command->dz_count > 1 && command->dz_count != count))
        return true;
    if (!run_find(list, command, geometry.run))
        return false;
    if (geometry.run[0] == '\0')
        return true;
    geometry.dz = *layers = calloc(count, sizeof **layers);
    const bool resolved =
        *layers != NULL ? resolve_run(&geometry) : complain("there is not enough memory");
    free(geometry.keys.text);
    return resolved;
}
