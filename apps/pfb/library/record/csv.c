#include "csv.h"

#include "../base/number.h"

#include <locale.h>
#include <math.h>

enum { BATCH = 256, LINE_BYTES = (PFB_AXES + 1) * NUMBER_BYTES };

struct csv_cursor {
    const pfb_pipeline *pipeline;
    pfb_field field;
    const size_t *shape;
    size_t index[PFB_AXES];
    uint64_t step_number;
};

static void advance(struct csv_cursor *cursor)
{
    for (unsigned axis = 0; axis < PFB_T; axis++) {
        if (++cursor->index[axis] < cursor->shape[axis])
            return;
        cursor->index[axis] = 0;
    }
    cursor->step_number = pfb_step_number(cursor->pipeline, cursor->field, ++cursor->index[PFB_T]);
}

static char *put_column(char *out, uint64_t count)
{
    out = put_count(out, count);
    *out = ',';
    return out + 1;
}

static char *put_line(char *out, const struct csv_cursor *cursor, double value)
{
    if (cursor->shape[PFB_T] > 1)
        out = put_column(out, cursor->step_number);
    for (unsigned axis = 0; axis < PFB_T; axis++)
        out = put_column(out, cursor->index[axis]);
    if (!(isnan(value) && signbit(value)))
        out = put_number(out, value);
    *out = '\n';
    return out + 1;
}

/* False if the cells cannot be read. */
static bool print_lines(FILE *text, FILE *cells, struct csv_cursor *cursor)
{
    for (size_t left = cells_in(cursor->shape); left > 0 && !ferror(text);) {
        double values[BATCH];
        char lines[BATCH * LINE_BYTES], *end = lines;
        const size_t count = smaller(left, BATCH);
        if (fread(values, sizeof *values, count, cells) != count)
            return false;
        for (size_t i = 0; i < count; i++, advance(cursor))
            end = put_line(end, cursor, values[i]);
        (void)fwrite(lines, 1, (size_t)(end - lines), text);
        left -= count;
    }
    return true;
}

void csv_print(FILE *text, pfb_pipeline *pipeline, const struct field_output *output,
               const struct delivery *delivery)
{
    const struct file_layout *layout = in_heap(&pipeline->graph, output->file.layout);
    struct csv_cursor cursor = {
        pipeline, {output->node}, .shape = shape_of(&pipeline->graph, output->node)};
    cursor.step_number = pfb_step_number(pipeline, cursor.field, 0);
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    (void)fputs(cursor.shape[PFB_T] > 1 ? "step,i,j,k,value\n" : "i,j,k,value\n", text);
    FILE *binary = fopen(claim_file_draft(delivery->cells), "rbe");
    if (binary == NULL || fseeko(binary, (off_t)layout->subgrids[0].offset, SEEK_SET) != 0 ||
        !print_lines(text, binary, &cursor))
        fail_errno(&pipeline->fault, "write", delivery->path);
    if (binary != NULL)
        (void)fclose(binary);
    (void)uselocale(before);
    freelocale(plain);
}
