/* Recording files: their order, their headers and their step numbers. */
#include "../files/format.h"
#include "pipeline.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char DIGITS[] = "0123456789";

static const char *without_dots(const char *name)
{
    while (name[0] == '.' && name[1] == '/')
        name += 1 + strspn(name + 1, "/");
    return name;
}

/* Runs of digits count as numbers. strverscmp() would take those with leading zeros as fractions.
 */
static int compare_names(const void *left, const void *right)
{
    const char *const left_name = *(const char *const *)left, *a = without_dots(left_name);
    const char *const right_name = *(const char *const *)right, *b = without_dots(right_name);
    while (*a != '\0' || *b != '\0') {
        size_t length = 1;
        if (isdigit((unsigned char)*a) && isdigit((unsigned char)*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            if (length != strspn(b, DIGITS))
                return length < strspn(b, DIGITS) ? -1 : 1;
        }
        const int order = strncmp(a, b, length);
        if (order != 0)
            return order;
        a += length;
        b += length;
    }
    return strcmp(left_name, right_name);
}

static uint64_t last_number(const char *path, uint64_t otherwise)
{
    const char *name = basename(path), *digit = name + strlen(name);
    while (digit > name && !isdigit((unsigned char)digit[-1]))
        digit--;
    if (digit == name)
        return otherwise;
    while (digit > name && isdigit((unsigned char)digit[-1]))
        digit--;
    return strtoull(digit, NULL, 10);
}

struct named_file {
    dev_t device;
    ino_t inode;
    uint64_t step; /* NO_STEP if the name has no number */
    size_t position;
};

static const uint64_t NO_STEP = UINT64_MAX;

static int compare_files(const void *left, const void *right)
{
    const struct named_file *a = left, *b = right;
    const uint64_t ours[] = {a->device, a->inode, a->step, a->position};
    const uint64_t theirs[] = {b->device, b->inode, b->step, b->position};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (ours[i] != theirs[i])
            return ours[i] < theirs[i] ? -1 : 1;
    return 0;
}

/* Keeps one name of each file, and returns how many are left; 0 if there is no memory. Links with
 * different step numbers all stay: that is how forcing is repeated, and equal steps share space. */
static size_t drop_repeats(const char **names, size_t count)
{
    struct named_file *files = calloc(count, sizeof *files);
    if (files == NULL)
        return 0;
    size_t found = 0, kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (stat(names[i], &status) == 0)
            files[found++] = (struct named_file){status.st_dev, status.st_ino,
                                                 last_number(names[i], NO_STEP), i};
    }
    qsort(files, found, sizeof *files, compare_files);
    for (size_t i = 1; i < found; i++) {
        const struct named_file *file = &files[i], *before = &files[i - 1];
        if (file->device == before->device && file->inode == before->inode &&
            (file->step == before->step || file->step == NO_STEP))
            names[file->position] = NULL;
    }
    free(files);
    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL)
            names[kept++] = names[i];
    return kept;
}

/* Processes on other hosts may have another working folder. */
bool heap_add_path(pfb_pipeline *pipeline, const char *name, struct grid_file *file)
{
    char folder[PATH_MAX] = "", *path;
    if (name[0] != '/' && getcwd(folder, sizeof folder) == NULL)
        return fail_errno(&pipeline->fault, "find the folder of", name);
    if (asprintf(&path, "%s%s%s", folder, name[0] == '/' ? "" : "/", name) < 0)
        return fail_memory(&pipeline->fault);
    const bool added = heap_add(pipeline, path, strlen(path) + 1, &file->path);
    file->name = file->path + strlen(path) - strlen(name);
    free(path);
    return added;
}

static struct file_layout *scan(const char *name, pfb_grid *grid, struct grid_file *seen,
                                struct pfb_fault *fault)
{
    /* Without O_NONBLOCK, a named pipe would keep us waiting for a writer. */
    const struct open_file file = {open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK), .name = name};
    if (file.fd < 0) {
        fail_errno(fault, "open", name);
        return NULL;
    }
    struct file_layout *layout = NULL;
    struct stat status = {0};
    if (fstat(file.fd, &status) != 0)
        fail_errno(fault, "read", name);
    else if (!S_ISREG(status.st_mode))
        fail(fault, CLAIM_INVALID, "%s is not a regular file", name);
    else
        layout = format_scan(&file, (uint64_t)status.st_size, grid, fault);
    seen->size = (uint64_t)status.st_size;
    seen->modified = status.st_mtim;
    (void)close(file.fd);
    return layout;
}

/* Most steps are split like one shortly before them, and share its layout. */
static bool add_layout(pfb_pipeline *pipeline, const struct file_layout *layout,
                       struct grid_file *files, size_t step)
{
    enum { LOOK_BACK = 16 };
    for (size_t back = 1; back <= smaller(step, LOOK_BACK); back++) {
        const struct file_layout *known = in_heap(&pipeline->graph, files[step - back].layout);
        if (known->size == layout->size && memcmp(known, layout, layout->size) == 0) {
            files[step].layout = files[step - back].layout;
            return true;
        }
    }
    return heap_add(pipeline, layout, layout->size, &files[step].layout);
}

static bool add_step(pfb_pipeline *pipeline, const char *const *names, struct grid_file *files,
                     size_t step, pfb_grid *first)
{
    pfb_grid grid;
    struct file_layout *layout = scan(names[step], &grid, &files[step], &pipeline->fault);
    if (layout == NULL)
        return false;
    const bool added = add_layout(pipeline, layout, files, step) &&
                       heap_add_path(pipeline, names[step], &files[step]);
    free(layout);
    pipeline->input_bytes += files[step].size;
    if (step == 0)
        *first = grid;
    if (memcmp(grid.shape, first->shape, sizeof grid.shape) != 0)
        return fail(&pipeline->fault, CLAIM_INVALID, "%s has %s, but %s has %s", names[step],
                    describe_shape(grid.shape).text, names[0], describe_shape(first->shape).text);
    for (unsigned axis = 0; axis < PFB_T; axis++) {
        const double size = grid.spacing[axis], shift = grid.origin[axis] - first->origin[axis];
        if (!sizes_agree(size, first->spacing[axis]))
            return fail(&pipeline->fault, CLAIM_INVALID, "d%c is %g in %s, but %g in %s",
                        axis_name(axis), size, names[step], first->spacing[axis], names[0]);
        if (fabs(shift) > fabs(size) / 2 && size != 0)
            return fail(&pipeline->fault, CLAIM_INVALID,
                        "%c begins at %.15g in %s, but at %.15g in %s", axis_name(axis),
                        grid.origin[axis], names[step], first->origin[axis], names[0]);
    }
    return added;
}

static void add_steps(pfb_pipeline *pipeline, const char *const *names, struct field_node *node)
{
    struct grid_file *files = calloc(node->length, sizeof *files);
    bool added = files != NULL || fail_memory(&pipeline->fault);
    for (size_t step = 0; files != NULL && added && step < node->length; step++)
        added = add_step(pipeline, names, files, step, &node->grid);
    node->grid.shape[PFB_T] = node->length;
    if (added)
        heap_add(pipeline, files, node->length * sizeof *files, &node->data);
    free(files);
}

/* Files that are named again become the same node, so that they are read once; but a run may
 * have replaced them. The first node that has them is the unsliced one. */
static bool recall_steps(const pfb_pipeline *pipeline, const char *const *names,
                         struct field_node *node)
{
    const struct field_graph *graph = &pipeline->graph;
    for (unsigned id = 1; id <= graph->node_count; id++) {
        const struct field_node *known = &graph->nodes[id];
        if (known->kind != FILES || known->length != node->length ||
            known->data < pipeline->fresh_heap)
            continue;
        const struct grid_file *files = in_heap(graph, known->data);
        size_t step = 0;
        while (step < node->length && strcmp(in_heap(graph, files[step].name), names[step]) == 0)
            step++;
        if (step == node->length) {
            *node = *known;
            return true;
        }
    }
    return false;
}

pfb_field pfb_read_series(pfb_pipeline *pipeline, const char *const *paths, size_t count)
{
    if (count == 0)
        fail(&pipeline->fault, CLAIM_INVALID, "a series needs at least one file");
    if (count == 0 || !is_sound(pipeline))
        return NO_FIELD;
    const char **names = calloc(count, sizeof *names);
    if (names == NULL) {
        fail_memory(&pipeline->fault);
        return NO_FIELD;
    }
    memcpy(names, paths, count * sizeof *names);
    qsort(names, count, sizeof *names, compare_names);
    struct field_node node = {.kind = FILES, .length = drop_repeats(names, count)};
    if (node.length == 0)
        fail_memory(&pipeline->fault);
    else if (!recall_steps(pipeline, names, &node))
        add_steps(pipeline, names, &node);
    free(names);
    return add_input(pipeline, node);
}

pfb_field pfb_read(pfb_pipeline *pipeline, const char *path)
{
    return pfb_read_series(pipeline, &path, 1);
}

uint64_t pfb_input_bytes(const pfb_pipeline *pipeline)
{
    return pipeline->input_bytes;
}

uint64_t pfb_step_number(const pfb_pipeline *pipeline, pfb_field field, size_t index)
{
    const struct field_graph *graph = &pipeline->graph;
    const size_t steps = pfb_grid_of(pipeline, field).shape[PFB_T];
    if (index >= steps)
        return index;
    const struct field_node *node = &graph->nodes[field.id];
    if (node->kind == FILES)
        return last_number(in_heap(graph, file_at(graph, node, index)->name), index);
    for (unsigned i = 0; i < input_count(node); i++)
        if (shape_of(graph, node->inputs[i])[PFB_T] == steps)
            return pfb_step_number(pipeline, (pfb_field){node->inputs[i]}, index);
    return index;
}
