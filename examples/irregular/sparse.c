#include "sparse.h"

#include <ctype.h>
#include <err.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LARGEST_SIDE = 1290 }; /* its cube fits a column index */

struct entry {
    int32_t row, column;
    double value;
};

struct entries {
    struct entry *list;
    size_t count, capacity;
};

static void *checked(void *memory)
{
    if (memory == NULL)
        errx(EXIT_FAILURE, "there is no memory for the matrix");
    return memory;
}

static void add(struct entries *entries, long row, long column, double value)
{
    if (entries->count == entries->capacity) {
        entries->capacity = 2 * entries->capacity + 64;
        entries->list =
            checked(reallocarray(entries->list, entries->capacity, sizeof(struct entry)));
    }
    entries->list[entries->count++] = (struct entry){(int32_t)row, (int32_t)column, value};
}

/* Entries keep their order within a row. Those that share a position add up in a product. */
static struct sparse sort_by_row(size_t rows, struct entries *entries)
{
    struct sparse matrix = {rows, checked(calloc(rows + 1, sizeof(size_t))),
                            checked(calloc(entries->count + 1, sizeof(int32_t))),
                            checked(calloc(entries->count + 1, sizeof(double)))};
    for (size_t k = 0; k < entries->count; k++)
        matrix.starts[entries->list[k].row]++;
    for (size_t i = 0; i < rows; i++)
        matrix.starts[i + 1] += matrix.starts[i];
    for (size_t k = entries->count; k-- > 0;) {
        const size_t at = --matrix.starts[entries->list[k].row];
        matrix.columns[at] = entries->list[k].column;
        matrix.values[at] = entries->list[k].value;
    }
    free(entries->list);
    return matrix;
}

static struct sparse stencil(long side)
{
    if (side < 1 || side > LARGEST_SIDE)
        errx(EXIT_FAILURE, "a stencil has a side of 1 to %d, not %ld", LARGEST_SIDE, side);
    struct entries entries = {0};
    for (long row = 0; row < side * side * side; row++)
        for (long k = 0; k < 27; k++) {
            const long x = row % side + k % 3 - 1, y = row / side % side + k / 3 % 3 - 1;
            const long z = row / side / side + k / 9 - 1;
            if (x >= 0 && y >= 0 && z >= 0 && x < side && y < side && z < side)
                add(&entries, row, x + side * (y + side * z), k == 13 ? 26 : -1);
        }
    return sort_by_row((size_t)(side * side * side), &entries);
}

struct reader {
    const char *path;
    char *rest; /* of the text */
    size_t number;
};

/* In UTF-8: a byte order mark, and the no-break spaces that come with text pasted from a page. */
static const char *const OTHER_SPACES[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\xaf"};

static char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;
    const ssize_t length = file != NULL ? getdelim(&text, &capacity, 0, file) : -1;
    if (file == NULL || (length < 0 && !feof(file)))
        err(EXIT_FAILURE, "%s", path);
    (void)fclose(file);
    if (length < 0 || text[length - 1] == 0)
        errx(EXIT_FAILURE, "%s is empty, or is no text in ASCII or UTF-8", path);
    for (size_t i = 0; i < sizeof OTHER_SPACES / sizeof *OTHER_SPACES; i++)
        for (char *at = text; (at = strstr(at, OTHER_SPACES[i])) != NULL;)
            memset(at, ' ', strlen(OTHER_SPACES[i]));
    return text;
}

static bool is_blank(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return *text == 0;
}

/* The next line that has data; NULL at the end. A line ends with LF, CR LF or CR. */
static char *next_line(struct reader *reader, bool skips_comments)
{
    while (*reader->rest != 0) {
        char *text = reader->rest + strspn(reader->rest, " \t"),
             *end = text + strcspn(text, "\r\n");
        reader->rest = end + (*end != 0) + (*end == '\r' && end[1] == '\n');
        reader->number++;
        *end = 0;
        if (!is_blank(text) && !(skips_comments && *text == '%'))
            return text;
    }
    return NULL;
}

/* The next line with data must have exactly `count` numbers. Fortran writes exponents with a D. */
static void read_numbers(struct reader *reader, double *numbers, int count)
{
    char *text = next_line(reader, true);
    if (text == NULL)
        errx(EXIT_FAILURE, "%s ends before all its entries", reader->path);
    for (char *letter = text; (letter = strpbrk(letter, "dD")) != NULL;)
        *letter = 'e';
    for (int i = 0; i < count; i++) {
        char *end = NULL;
        numbers[i] = strtod(text, &end);
        if (end == text || !isfinite(numbers[i]) || (*end != 0 && !isspace((unsigned char)*end)) ||
            (i + 1 == count && !is_blank(end)))
            errx(EXIT_FAILURE, "%s, line %zu: expected %d numbers", reader->path, reader->number,
                 count);
        text = end;
    }
}

static long whole(const struct reader *reader, double number, double least, double most)
{
    if (number < least || number > most || number != floor(number))
        errx(EXIT_FAILURE, "%s, line %zu: %g is no whole number from %.0f to %.0f", reader->path,
             reader->number, number, least, most);
    return (long)number;
}

static struct sparse read_file(struct reader *reader)
{
    char words[5][16] = {""};
    const char *banner = next_line(reader, false);
    if (banner == NULL ||
        sscanf(banner, "%15s %15s %15s %15s %15s", words[0], words[1], words[2], words[3],
               words[4]) != 5 ||
        strcasecmp(words[0], "%%MatrixMarket") != 0)
        errx(EXIT_FAILURE, "%s does not start with a %%%%MatrixMarket line", reader->path);
    const bool is_symmetric = strcasecmp(words[4], "symmetric") == 0;
    if (strcasecmp(words[1], "matrix") != 0 || strcasecmp(words[2], "coordinate") != 0 ||
        (strcasecmp(words[3], "real") != 0 && strcasecmp(words[3], "integer") != 0) ||
        (!is_symmetric && strcasecmp(words[4], "general") != 0))
        errx(EXIT_FAILURE,
             "%s must be a coordinate matrix, real or integer, and general or symmetric",
             reader->path);
    double numbers[3];
    read_numbers(reader, numbers, 3);
    const double rows = (double)whole(reader, numbers[0], 1, INT32_MAX);
    if (numbers[1] != rows)
        errx(EXIT_FAILURE, "%s is not square", reader->path);
    struct entries entries = {0};
    bool has_side[2] = {false, false};
    for (long left = whole(reader, numbers[2], 0, 0x1p53); left > 0; left--) {
        read_numbers(reader, numbers, 3);
        const long i = whole(reader, numbers[0], 1, rows) - 1,
                   j = whole(reader, numbers[1], 1, rows) - 1;
        add(&entries, i, j, numbers[2]);
        if (!is_symmetric || i == j)
            continue;
        add(&entries, j, i, numbers[2]);
        has_side[i < j] = true;
        if (has_side[i > j])
            errx(EXIT_FAILURE, "%s, line %zu: a symmetric file lists only one side of the diagonal",
                 reader->path, reader->number);
    }
    if (next_line(reader, true) != NULL)
        errx(EXIT_FAILURE, "%s, line %zu: more entries than it says it has", reader->path,
             reader->number);
    if ((double)entries.count < rows)
        errx(EXIT_FAILURE, "%s has fewer entries than rows, so it is singular", reader->path);
    return sort_by_row((size_t)rows, &entries);
}

struct sparse sparse_read(const char *source)
{
    char *end = NULL;
    const long side = strtol(source, &end, 10);
    if (end != source && *end == 0)
        return stencil(side);
    char *text = read_text(source);
    const struct sparse matrix = read_file(&(struct reader){source, .rest = text});
    free(text);
    return matrix;
}

void sparse_free(struct sparse *matrix)
{
    free(matrix->starts);
    free(matrix->columns);
    free(matrix->values);
}
