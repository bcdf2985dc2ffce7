#include "outputs.h"

#include "../files/format.h"
#include "csv.h"

#include <claims/place.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static struct delivery *add_output(pfb_pipeline *pipeline, pfb_field field,
                                   struct field_output output)
{
    struct field_graph *graph = &pipeline->graph;
    if (graph->output_count == PFB_MAX_OUTPUTS)
        fail(&pipeline->fault, CLAIM_INVALID, "a run has at most %d outputs", PFB_MAX_OUTPUTS);
    const struct field_node *node = node_of(pipeline, field);
    if (node == NULL)
        return NULL;
    output.node = field.id;
    output.tally = graph->tally_count;
    graph->tally_count += output.kind == STEP_SUMMARIES ? node->grid.shape[PFB_T] : 1;
    graph->outputs[graph->output_count] = output;
    return memset(&pipeline->deliveries[graph->output_count++], 0, sizeof(struct delivery));
}

static void add_summaries(pfb_pipeline *pipeline, pfb_field field, enum output_kind kind,
                          pfb_summary *summaries)
{
    struct delivery *delivery = add_output(pipeline, field, (struct field_output){.kind = kind});
    if (delivery != NULL)
        delivery->summaries = summaries;
}

void pfb_summarize(pfb_pipeline *pipeline, pfb_field field, pfb_summary *summary)
{
    add_summaries(pipeline, field, SUMMARY, summary);
}

void pfb_summarize_steps(pfb_pipeline *pipeline, pfb_field field, pfb_summary *summaries)
{
    add_summaries(pipeline, field, STEP_SUMMARIES, summaries);
}

void pfb_to_array(pfb_pipeline *pipeline, pfb_field field, claim_array array)
{
    size_t shape[PFB_AXES];
    const pfb_grid grid = pfb_grid_of(pipeline, field);
    const struct field_output output = {.kind = TO_ARRAY,
                                        .fill = NAN,
                                        .array = array,
                                        .array_dims = inspect_array(pipeline, array, shape)};
    if (add_output(pipeline, field, output) != NULL && memcmp(shape, grid.shape, sizeof shape) != 0)
        fail(&pipeline->fault, CLAIM_INVALID, "a grid of %s does not fit an array of %s",
             describe_shape(grid.shape).text, describe_shape(shape).text);
}

void pfb_to_memory(pfb_pipeline *pipeline, pfb_field field, double *cells, size_t count)
{
    const pfb_grid grid = pfb_grid_of(pipeline, field);
    struct field_output output = {.kind = TO_MEMORY, .fill = NAN};
    output.memory = cells;
    if (add_output(pipeline, field, output) != NULL &&
        (cells == NULL || count != cells_in(grid.shape)))
        fail(&pipeline->fault, CLAIM_INVALID, "a grid of %s does not fit a buffer of %zu doubles",
             describe_shape(grid.shape).text, cells == NULL ? 0 : count);
}

/* Sets the path as it was given, and the one by which two names of a file are seen to be one. */
static bool set_paths(struct delivery *delivery, const char *path, struct pfb_fault *fault)
{
    char folder[PATH_MAX + 1], real_folder[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(delivery->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return fail_errno(fault, "write", path);
    if (realpath(path, delivery->real_path) != NULL)
        return true;
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), delivery->path);
    return (realpath(folder, real_folder) != NULL &&
            snprintf(delivery->real_path, PATH_MAX, "%s/%s", real_folder, basename(path)) <
                PATH_MAX) ||
           fail_errno(fault, "write", path);
}

static bool find_format(const char *path, enum file_format *format, struct pfb_fault *fault)
{
    static const char *const endings[] = {
        [PFB_FORMAT] = ".pfb", [NPY_FORMAT] = ".npy", [CSV_FORMAT] = ".csv"};
    const char *ending = strrchr(path, '.');
    for (*format = PFB_FORMAT; ending != NULL && *format <= CSV_FORMAT; ++*format)
        if (strcasecmp(ending, endings[*format]) == 0)
            return true;
    return fail(fault, CLAIM_INVALID, "%s must end in .pfb, .npy or .csv", path);
}

static bool check_grid(const char *path, const size_t *shape, bool pfb,
                       const struct delivery *delivery, struct pfb_fault *fault)
{
    if (pfb && shape[PFB_T] > 1)
        return fail(fault, CLAIM_INVALID,
                    "%s: a PFB holds one step, not %zu; reduce along t, or write .npy or .csv",
                    path, shape[PFB_T]);
    size_t subgrids = 1;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (shape[axis] > INT32_MAX)
            return fail(fault, CLAIM_INVALID, "%s: an axis has at most 2^31 - 1 cells", path);
        if (delivery->split[axis] > shape[axis])
            return fail(fault, CLAIM_INVALID, "%s: %zu cells along %c cannot be split %zu ways",
                        path, shape[axis], axis_name(axis), delivery->split[axis]);
        subgrids *= delivery->split[axis];
        if (subgrids > (pfb ? MAX_SUBGRIDS : 1))
            return fail(fault, CLAIM_INVALID, "%s: only a PFB is split, and in at most %d subgrids",
                        path, MAX_SUBGRIDS);
    }
    return true;
}

void pfb_write(pfb_pipeline *pipeline, pfb_field field, const char *path,
               const pfb_write_options *options)
{
    struct pfb_fault *fault = &pipeline->fault;
    enum file_format format = PFB_FORMAT;
    find_format(path, &format, fault);
    struct field_output output = {.kind = TO_FILE,
                                  .format = format,
                                  .fill = format == PFB_FORMAT ? PFB_NO_DATA : NAN,
                                  .swapped = format == PFB_FORMAT && BYTE_ORDER == LITTLE_ENDIAN};
    /* A NaN that is stored keeps its sign clear, so a CSV can tell it from a missing cell. */
    output.fill = format == CSV_FORMAT ? -NAN : output.fill;
    struct delivery *delivery = add_output(pipeline, field, output);
    if (delivery == NULL)
        return;
    delivery->missing = options == NULL ? NULL : options->missing;
    for (unsigned axis = 0; axis < 3; axis++)
        delivery->split[axis] = options == NULL ? 1 : larger(1, options->split[axis]);
    if (!check_grid(path, shape_of(&pipeline->graph, field.id), format == PFB_FORMAT, delivery,
                    fault) ||
        !set_paths(delivery, path, fault))
        return;
    for (const struct delivery *other = pipeline->deliveries; other < delivery; other++)
        if (strcmp(other->real_path, delivery->real_path) == 0)
            fail(fault, CLAIM_INVALID, "%s is named for two outputs", path);
}

/* All drafts are made before any work is done, so that an output that is refused costs no time. */
static bool create_drafts(const struct field_output *output, struct delivery *delivery,
                          claim_file_access access, struct pfb_fault *fault)
{
    char text[PATH_MAX + sizeof ".dist"];
    (void)snprintf(text, sizeof text, "%s%s", delivery->path,
                   output->format == PFB_FORMAT ? ".dist" : "");
    return succeeded(fault, claim_file_create(delivery->path, access, &delivery->cells)) &&
           (output->format == NPY_FORMAT ||
            succeeded(fault, claim_file_create(text, CLAIM_FILE_LOCAL, &delivery->text)));
}

static bool open_cells(pfb_pipeline *pipeline, struct field_output *output,
                       struct delivery *delivery)
{
    struct pfb_fault *fault = &pipeline->fault;
    const char *name = delivery->path;
    const struct open_file file = {claim_file_descriptor(delivery->cells), true, .name = name};
    const pfb_grid *grid = &pipeline->graph.nodes[output->node].grid;
    struct file_layout *layout = output->format == PFB_FORMAT
                                     ? format_start_pfb(&file, grid, delivery->split, fault)
                                     : format_start_npy(&file, grid, fault);
    if (layout != NULL) {
        const struct subgrid *last = &layout->subgrids[layout->subgrid_count - 1];
        const size_t count[] = {last->count[0], last->count[1], last->count[2], grid->shape[PFB_T]};
        if (ftruncate(file.fd, (off_t)(last->offset + cells_in(count) * sizeof(double))) != 0)
            fail_errno(fault, "write", name);
        heap_add(pipeline, layout, layout->size, &output->file.layout);
    }
    free(layout);
    const char *draft = claim_file_draft(delivery->cells);
    return is_sound(pipeline) && heap_add(pipeline, name, strlen(name) + 1, &output->file.name) &&
           heap_add(pipeline, draft, strlen(draft) + 1, &output->file.path);
}

bool outputs_open(pfb_pipeline *pipeline, claim_file_access access)
{
    claim_place_info here;
    if (!succeeded(&pipeline->fault, claim_place_inspect(claim_here(), &here)))
        return false;
    for (unsigned i = 0; i < pipeline->graph.output_count; i++) {
        struct field_output *output = &pipeline->graph.outputs[i];
        struct delivery *delivery = &pipeline->deliveries[i];
        output->owner = claim_here();
        output->owner_host = here.host;
        if (output->kind == TO_FILE &&
            !(create_drafts(output, delivery, access, &pipeline->fault) &&
              open_cells(pipeline, output, delivery)))
            return false;
    }
    return true;
}

static bool write_text(pfb_pipeline *pipeline, const struct field_output *output,
                       struct delivery *delivery)
{
    const int fd = claim_file_descriptor(delivery->text);
    FILE *text = fopen(claim_file_draft(delivery->text), "we");
    if (text == NULL)
        return fail_errno(&pipeline->fault, "write", delivery->path);
    char buffer[64 << 10];
    (void)setvbuf(text, buffer, _IOFBF, sizeof buffer);
    if (output->format == CSV_FORMAT)
        csv_print(text, pipeline, output, delivery);
    else
        format_print_dist(text, in_heap(&pipeline->graph, output->file.layout));
    const bool spoilt = fflush(text) != 0 || ferror(text) != 0;
    /* Start writing now, so that one commit of the file system's journal covers this file and the
     * cells. */
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    if (fclose(text) != 0 || spoilt)
        fail_errno(&pipeline->fault, "write", delivery->path);
    if (output->format == CSV_FORMAT) {
        claim_file_close(delivery->cells);
        delivery->cells = NULL;
    }
    return is_sound(pipeline);
}

/* Adding 0 turns -0 into 0: which of the two is the extreme depends on the order of the blocks. */
static pfb_summary summary_of(const struct cell_totals *tally)
{
    const double sum = claim_total_value(&tally->sum);
    if (tally->count == 0)
        return (pfb_summary){NAN, NAN, 0, NAN, 0, tally->missing};
    return (pfb_summary){tally->min + 0, tally->max + 0, sum, sum / (double)tally->count,
                         tally->count,   tally->missing};
}

static void report(const struct field_graph *graph, const struct field_output *output,
                   const struct delivery *delivery, const struct cell_totals *tallies)
{
    const size_t count = output->kind == STEP_SUMMARIES ? shape_of(graph, output->node)[PFB_T] : 1;
    for (size_t step = 0; delivery->summaries != NULL && step < count; step++)
        delivery->summaries[step] = summary_of(&tallies[step]);
    if (delivery->missing != NULL)
        *delivery->missing = tallies->missing;
}

static bool apply_to_drafts(claim_status (*step)(claim_file *), struct delivery *delivery,
                            struct pfb_fault *fault)
{
    return (delivery->text == NULL || succeeded(fault, step(delivery->text))) &&
           (delivery->cells == NULL || succeeded(fault, step(delivery->cells)));
}

bool outputs_deliver(pfb_pipeline *pipeline, const struct pass_results *results)
{
    const struct field_graph *graph = &pipeline->graph;
    struct pfb_fault *fault = &pipeline->fault;
    for (unsigned i = 0; i < graph->output_count; i++) {
        struct delivery *delivery = &pipeline->deliveries[i];
        if ((delivery->text != NULL && !write_text(pipeline, &graph->outputs[i], delivery)) ||
            !apply_to_drafts(claim_file_sync, delivery, fault))
            return false;
    }
    for (unsigned i = 0; i < graph->output_count; i++) {
        struct delivery *delivery = &pipeline->deliveries[i];
        if (!apply_to_drafts(claim_file_commit, delivery, fault))
            return false;
        report(graph, &graph->outputs[i], delivery, &results->tallies[graph->outputs[i].tally]);
    }
    return true;
}

void outputs_close(pfb_pipeline *pipeline)
{
    for (unsigned i = 0; i < pipeline->graph.output_count; i++) {
        struct delivery *delivery = &pipeline->deliveries[i];
        claim_file_close(delivery->cells);
        claim_file_close(delivery->text);
        delivery->cells = delivery->text = NULL;
    }
}

void pfb_abandon(pfb_pipeline *pipeline)
{
    (void)pipeline;
    claim_file_abandon_all();
}
