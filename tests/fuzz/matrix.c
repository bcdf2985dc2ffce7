/* A Matrix Market file is refused with its name, or gives a sound matrix, which comes back the same
 * from a file that is written of it. */
#include "fuzz.h"

#include "examples/irregular/sparse.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

/* The reader ends the program on a fault. These come back instead, and know what it had then. */
static jmp_buf refusal;
static char cause[256];
static void *text, *entries;

// NOLINTBEGIN(bugprone-reserved-identifier)
_Noreturn void __wrap_errx(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    longjmp(refusal, status);
}

ssize_t __real_getdelim(char **line, size_t *capacity, int end, FILE *file);
ssize_t __wrap_getdelim(char **line, size_t *capacity, int end, FILE *file)
{
    const ssize_t length = __real_getdelim(line, capacity, end, file);
    text = *line;
    return length;
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
    return entries = realloc(memory, count * size);
}
// NOLINTEND(bugprone-reserved-identifier)

static bool try_read(const char *path, struct sparse *out)
{
    text = entries = NULL;
    if (setjmp(refusal) != 0) {
        REQUIRE(is_sentence(cause) && strncmp(cause, path, strlen(path)) == 0);
        free(text);
        free(entries);
        return false;
    }
    *out = sparse_read(path);
    return true;
}

static const char *write_checked(const struct sparse *matrix)
{
    char *written;
    size_t size;
    FILE *out = open_memstream(&written, &size);
    (void)fprintf(out, "%%%%MatrixMarket matrix coordinate real general\n%zu %zu %zu\n",
                  matrix->rows, matrix->rows, matrix->starts[matrix->rows]);
    REQUIRE(matrix->starts[0] == 0);
    for (size_t row = 0; row < matrix->rows; row++) {
        REQUIRE(matrix->starts[row] <= matrix->starts[row + 1]);
        for (size_t k = matrix->starts[row]; k < matrix->starts[row + 1]; k++) {
            REQUIRE((size_t)matrix->columns[k] < matrix->rows && isfinite(matrix->values[k]));
            (void)fprintf(out, "%zu %d %.17g\n", row + 1, matrix->columns[k] + 1,
                          matrix->values[k]);
        }
    }
    REQUIRE(fclose(out) == 0);
    const char *path = fuzz_file(written, size);
    free(written);
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sparse matrix, again;
    if (!try_read(fuzz_file(data, size), &matrix))
        return 0;
    const size_t count = matrix.starts[matrix.rows];
    REQUIRE(matrix.rows <= size); /* so a small file never takes much memory */
    REQUIRE(try_read(write_checked(&matrix), &again) && again.rows == matrix.rows);
    REQUIRE(memcmp(again.starts, matrix.starts, (matrix.rows + 1) * sizeof *matrix.starts) == 0);
    REQUIRE(memcmp(again.columns, matrix.columns, count * sizeof *matrix.columns) == 0);
    for (size_t k = 0; k < count; k++)
        REQUIRE(again.values[k] == matrix.values[k]);
    sparse_free(&again);
    sparse_free(&matrix);
    return 0;
}
