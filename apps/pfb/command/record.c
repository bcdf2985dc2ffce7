/* Turning a command into fields and outputs of the pipeline. */
#include "geometry.h"
#include "inputs.h"

#include <stdlib.h>
#include <string.h>

/* What --missing names are values of the data. In a mask they would switch off active cells. */
static void set_missing(pfb_pipeline *pipeline, const struct pfb_command *command, bool for_mask)
{
    double missing[PFB_MAX_MISSING];
    const size_t named = for_mask ? 0 : command->missing_count;
    memcpy(missing, command->missing, sizeof missing);
    missing[named] = PFB_NO_DATA;
    pfb_set_missing(pipeline, missing, named + !command->raw);
}

static bool read_variables(struct job_list *list, const struct pfb_command *command,
                           pfb_field *fields)
{
    for (enum run_variable variable = 0; variable < VARIABLES; variable++) {
        const bool needed = variable == MASK || needs_variable(command, variable);
        const char *text = command->variables[variable];
        set_missing(list->pipeline, command, variable >= MASK);
        if (text != NULL ? !read_operand(list, text, &fields[variable])
                         : needed && variable != DZ_MULT && command->run != NULL &&
                               !read_from_run(list, command, variable, &fields[variable]))
            return false;
    }
    return true;
}

static pfb_field hydrology(pfb_pipeline *pipeline, const struct pfb_command *command,
                           const pfb_model *model)
{
    switch (command->verb->action) {
    case SUBSURFACE_STORAGE:
        return pfb_subsurface_storage(pipeline, model);
    case SURFACE_STORAGE:
        return pfb_surface_storage(pipeline, model);
    case WATER_TABLE:
        return pfb_water_table_depth(pipeline, model, command->water_table);
    default:
        return pfb_evapotranspiration(pipeline, model);
    }
}

static bool read_model(struct job_list *list, const struct pfb_command *command,
                       const pfb_field *fields, pfb_field *result)
{
    pfb_model model = {
        fields[PRESSURE],  fields[SATURATION], fields[POROSITY],           fields[SPECIFIC_STORAGE],
        fields[EVAPTRANS], fields[MASK],       .dz_mult = fields[DZ_MULT],
    };
    double *layers = NULL;
    const bool resolved = geometry_resolve(list, command, &model, &layers);
    if (resolved)
        *result = hydrology(list->pipeline, command, &model);
    free(layers);
    return resolved;
}

static bool read_input(struct job_list *list, const struct pfb_command *command, pfb_field *field)
{
    pfb_pipeline *pipeline = list->pipeline;
    pfb_field fields[VARIABLES] = {0}, other;
    if (!read_variables(list, command, fields))
        return false;
    if (command->verb->action >= SUBSURFACE_STORAGE)
        return read_model(list, command, fields, field);
    set_missing(pipeline, command, false);
    if (command->verb->action != ARITHMETIC) {
        if (!read_files(list, (const char *const *)command->operands, command->operand_count,
                        field))
            return false;
    } else if (read_operand(list, command->operands[0], field) &&
               read_operand(list, command->operands[1], &other)) {
        *field = pfb_combine(pipeline, *field, command->verb->op, other);
    } else {
        return false;
    }
    if (fields[MASK].id != 0)
        *field = pfb_mask(pipeline, *field, fields[MASK]);
    return true;
}

static bool cut_box(pfb_pipeline *pipeline, const struct index_range *box, pfb_field *field)
{
    for (unsigned axis = 0; axis < PFB_AXES && pfb_error(pipeline) == NULL; axis++) {
        const long long extent = (long long)pfb_grid_of(pipeline, *field).shape[axis];
        const long long begin = box[axis].begin, end = box[axis].has_end ? box[axis].end : extent;
        if (begin < -extent || end < -extent)
            return complain("--box counts back beyond the %lld cells along %c", extent,
                            "xyzt"[axis]);
        *field = pfb_slice(pipeline, *field, axis, (size_t)(begin < 0 ? extent + begin : begin),
                           (size_t)(end < 0 ? extent + end : end));
    }
    return true;
}

static void reduce(struct command_job *job, pfb_pipeline *pipeline, struct then_reduction reduction)
{
    job->result = pfb_reduce(pipeline, job->result, reduction.op, reduction.axes);
    if (job->first_reduction.id == 0)
        job->first_reduction = job->result;
}

static bool ask_for_outputs(struct command_job *job, pfb_pipeline *pipeline)
{
    const struct pfb_command *command = job->command;
    for (size_t i = 0; i < command->output_count; i++) {
        pfb_write_options options = {.missing = &job->missing};
        memcpy(options.split, command->split, sizeof options.split);
        pfb_write(pipeline, job->result, command->outputs[i], &options);
    }
    if (pfb_error(pipeline) != NULL || (command->output_count > 0 && !command->json &&
                                        !command->each && command->verb->action != STATS))
        return true;
    const size_t steps = pfb_grid_of(pipeline, job->result).shape[PFB_T];
    job->by_step = command->each || (is_total(command) && steps > 1 && command->axes != 0 &&
                                     command->axes != ALL_AXES);
    job->summaries = calloc(job->by_step ? steps : 1, sizeof *job->summaries);
    if (job->summaries == NULL)
        return complain("there is not enough memory");
    (job->by_step ? pfb_summarize_steps : pfb_summarize)(pipeline, job->result, job->summaries);
    return true;
}

bool job_record(struct job_list *list)
{
    pfb_pipeline *pipeline = list->pipeline;
    struct command_job *job = &list->jobs[list->recorded];
    const struct pfb_command *command = job->command = &list->request->commands[list->recorded];
    if (!read_input(list, command, &job->result) || !cut_box(pipeline, command->box, &job->result))
        return false;
    if (command->verb->action == REDUCE && !is_total(command))
        reduce(job, pipeline, (struct then_reduction){command->verb->op, command->axes});
    for (size_t i = 0; i < command->then_count; i++)
        reduce(job, pipeline, command->then[i]);
    if (command->has_fill)
        job->result =
            pfb_combine(pipeline, job->result, PFB_FILL, pfb_constant(pipeline, command->fill));
    return ask_for_outputs(job, pipeline);
}
