/* usage: array-calls PLACES CORES [SCALE [ARRAYS [CALLS]]]
 *
 * Times each call on arrays, beside the plain C that does the same work on one core and one buffer.
 * SCALE multiplies the first extent of the large arrays. ARRAYS and CALLS are patterns, as for the
 * shell, that choose from the two tables. Files go to the current folder. Run it under mpirun, or
 * with CLAIMS_TILE or CLAIMS_TOPOLOGY, for several places. */
#include "calls.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_NAME "array-calls.npy"
#define FOLDER_NAME "array-calls.checkpoint"
#define BLOCK CLAIM_BLOCK
#define CYCLIC CLAIM_CYCLIC

enum { LARGE = 1 << 20, CROWD = 10000 };

static const struct {
    const char *name;
    claim_array_spec spec;
} arrays[] = {
    {"small-vector", {CLAIM_F64, 1, .shape = {1000}}},
    {"tiny-vector", {CLAIM_I16, 1, .shape = {7}}},
    {"middle-vector", {CLAIM_F64, 1, .shape = {300007}}},
    {"small-grid", {CLAIM_F64, 2, {31, 33}, .split = {BLOCK, BLOCK}, .halo = {1, 1}}},
    {"small-cyclic", {CLAIM_I32, 2, {31, 33}, .split = {CYCLIC, CYCLIC}}},
    {"vector-f64", {CLAIM_F64, 1, .shape = {2000003}}},
    {"vector-f32", {CLAIM_F32, 1, .shape = {4000037}}},
    {"vector-c128", {CLAIM_C128, 1, .shape = {1000003}}},
    {"vector-i64", {CLAIM_I64, 1, .shape = {2000003}}},
    {"vector-u8", {CLAIM_U8, 1, .shape = {16000057}}},
    {"cyclic-f64", {CLAIM_F64, 1, {2000003}, .split = {CYCLIC}}},
    {"cyclic-i16", {CLAIM_I16, 1, {8000009}, .split = {CYCLIC}}},
    {"cyclic-by-7", {CLAIM_F32, 1, {4000037}, .split = {CYCLIC}, .cycle = {7}}},
    {"cyclic-records", {CLAIM_RECORD, 1, {1400017}, 12, .split = {CYCLIC}}},
    {"replicated", {CLAIM_F64, 1, {2000003}, .split = {CLAIM_REPLICATED}}},
    {"rows", {CLAIM_F64, 2, {1409, 1423}, .halo = {1, 1}}},
    {"columns", {CLAIM_F64, 2, {1409, 1423}, .split = {CLAIM_WHOLE, BLOCK}, .halo = {0, 2}}},
    {"tiles", {CLAIM_F32, 2, {2048, 2048}, .split = {BLOCK, BLOCK}, .halo = {1, 1}}},
    {"dealt", {CLAIM_F64, 2, {1409, 1423}, .split = {CYCLIC, CYCLIC}}},
    {"dealt-by-64", {CLAIM_F64, 2, {1409, 1423}, .split = {CYCLIC, CYCLIC}, .cycle = {64, 64}}},
    {"narrow", {CLAIM_F64, 2, .shape = {700001, 3}}},
    {"narrow-halo", {CLAIM_F64, 2, {700001, 3}, .halo = {1, 1}, .periodic = {true, true}}},
    {"wide", {CLAIM_I32, 2, {3, 1400017}, .split = {CLAIM_WHOLE, BLOCK}}},
    {"bytes", {CLAIM_U8, 2, .shape = {2003, 2501}}},
    {"shorts", {CLAIM_I16, 2, .shape = {2048, 1024}}},
    {"cube", {CLAIM_F64, 3, {127, 125, 129}, .split = {BLOCK, BLOCK, BLOCK}, .halo = {1, 1, 1}}},
    {"image", {CLAIM_U8, 3, {2003, 2501, 3}, .split = {BLOCK, BLOCK}, .halo = {1, 1}}},
};

static unsigned places, cores;

claim_array array, twin;
claim_array_info info;
size_t bytes;
char *buffer, *other;

static claim_array plain; /* in blocks of rows */
static size_t position;
static volatile double sink;

static size_t next_position(void)
{
    position += 7;
    return position = position < info.size && position < 4096 ? position : 0;
}

static void copy_buffer(void)
{
    publish(memcpy(other, buffer, bytes));
}

static void fill_buffer(void)
{
    publish(memset(other, 1, bytes));
}

static void copy_element(void)
{
    publish(memcpy(other, buffer + next_position() * info.element_size, info.element_size));
}

static void allocate_buffer(void)
{
    void *memory = calloc(1, bytes);
    publish(memory);
    free(memory);
}

/* No exact sum can be faster than reading the bytes. */
static void read_buffer(void)
{
    sink = memchr(buffer, 0xff, bytes) != NULL;
}

static void read_both(void)
{
    sink = (memchr(buffer, 0xff, bytes) != NULL) + (memchr(other, 0xff, bytes) != NULL);
}

static void copy_row(void)
{
    publish(memcpy(other, buffer, bytes / info.spec.shape[0]));
}

static void copy_column(void)
{
    const size_t rows = info.spec.shape[0], pitch = bytes / rows, run = pitch / info.spec.shape[1];
    for (size_t i = 0; i < rows; i++)
        if (run == sizeof(double))
            memcpy(other + i * sizeof(double), buffer + i * pitch, sizeof(double));
        else
            memcpy(other + i * run, buffer + i * pitch, run);
    publish(other);
}

static void write_file(void)
{
    const int file = open(FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bench_require(write(file, buffer, bytes) == (ssize_t)bytes && fsync(file) == 0, "cannot write");
    close(file);
}

static void read_file(void)
{
    const int file = open(FILE_NAME, O_RDONLY | O_CLOEXEC);
    bench_require(read(file, other, bytes) == (ssize_t)bytes, "cannot read");
    close(file);
}

static void create(void)
{
    claim_array made;
    BENCH_OK(claim_array_create(claim_current(), &info.spec, &made));
    BENCH_OK(claim_array_destroy(made));
}

static void put_all(void)
{
    BENCH_OK(claim_array_put(array, 0, info.size, buffer));
}

static void get_all(void)
{
    BENCH_OK(claim_array_get(array, 0, info.size, other));
}

static void put_one(void)
{
    BENCH_OK(claim_array_put(array, next_position(), 1, buffer));
}

static void get_one(void)
{
    BENCH_OK(claim_array_get(array, next_position(), 1, other));
}

static void find_owner(void)
{
    sink = (double)claim_array_owner(array, next_position()).id;
}

static void inspect(void)
{
    BENCH_OK(claim_array_inspect(array, &info));
}

static void copy_alike(void)
{
    BENCH_OK(claim_array_copy(twin, array));
}

static void copy_to_rows(void)
{
    BENCH_OK(claim_array_copy(plain, array));
}

static void copy_from_rows(void)
{
    BENCH_OK(claim_array_copy(array, plain));
}

/* From the first element to the last, halos between them included. */
static void fill_piece(const claim_part *part, void *arg)
{
    (void)arg;
    size_t cells = 1;
    for (unsigned dim = 0; dim < CLAIM_MAX_DIMS; dim++)
        cells += (part->count[dim] - 1) * (size_t)part->stride[dim];
    memset(part->data, 1, (cells < 2 * part->size ? cells : part->size) * part->element_size);
}

static void loop(void)
{
    BENCH_OK(claim_array_for(1, &twin, fill_piece, NULL, 0));
}

static void reduce(claim_op op)
{
    double result[2];
    BENCH_OK(claim_array_reduce(array, op, result));
}

static void sum(void)
{
    reduce(CLAIM_SUM);
}

static void maximum(void)
{
    reduce(CLAIM_MAX);
}

static void dot(void)
{
    double result;
    BENCH_OK(claim_array_dot(array, twin, &result));
}

static void give_terms(const claim_part *part, claim_reducer *reducer, void *arg)
{
    (void)arg;
    claim_reducer_add(reducer, 0, part->data, part->size);
}

static void loop_and_reduce(claim_op op)
{
    BENCH_OK(claim_array_for_reduce(1, &array, give_terms, NULL, 0, 1, &op, &(double){0}));
}

static void loop_sum(void)
{
    loop_and_reduce(CLAIM_SUM);
}

static void loop_maximum(void)
{
    loop_and_reduce(CLAIM_MAX);
}

static void hold(void)
{
    claim_hold held;
    BENCH_OK(claim_array_hold(array, claim_here(), &(claim_part){0}, &held));
    BENCH_OK(claim_array_release(held));
}

static claim_array reversed;

static void create_reversed(void)
{
    claim_array_spec spec = {info.spec.type, info.spec.dims, .record_size = 0};
    for (unsigned dim = 0; dim < spec.dims; dim++)
        spec.shape[dim] = info.spec.shape[spec.dims - 1 - dim];
    BENCH_OK(claim_array_create(claim_current(), &spec, &reversed));
}

static void destroy_reversed(void)
{
    BENCH_OK(claim_array_destroy(reversed));
}

static void transpose(void)
{
    BENCH_OK(claim_array_transpose(reversed, array));
}

/* In tiles, with all but the last dimension as rows. */
static inline void transpose_elements(size_t size)
{
    enum { TILE = 32 };
    const size_t columns = info.spec.shape[info.spec.dims - 1], rows = info.size / columns;
    char *restrict to = other;
    const char *restrict from = buffer;
    for (size_t top = 0; top < rows; top += TILE)
        for (size_t left = 0; left < columns; left += TILE)
            for (size_t j = left; j < left + TILE && j < columns; j++)
                for (size_t i = top; i < top + TILE && i < rows; i++)
                    memcpy(to + (j * rows + i) * size, from + (i * columns + j) * size, size);
    publish(to);
}

static void transpose_buffer(void)
{
    WITH_CONSTANT_SIZE(transpose_elements);
}

static void open_and_share(void)
{
    claim_part part;
    BENCH_OK(claim_array_open(array, &part));
    sink = (double)claim_part_share(&part).size;
    BENCH_OK(claim_array_close(array));
}

static void exchange(void)
{
    BENCH_OK(claim_array_exchange(array));
}

static void exchange_as_member(void *handle)
{
    BENCH_OK(claim_array_exchange_begin(*(claim_array *)handle));
    BENCH_OK(claim_array_exchange_end(*(claim_array *)handle));
}

static void exchange_in_team(void)
{
    BENCH_OK(claim_team(exchange_as_member, &array, sizeof array));
}

static claim_view row(claim_array of, size_t index)
{
    return claim_view_row(claim_view_of(of), index);
}

static claim_view column(claim_array of, size_t index)
{
    return claim_view_column(claim_view_of(of), index);
}

static void inspect_row(void)
{
    claim_view_info about;
    BENCH_OK(claim_view_inspect(row(array, 1), claim_here(), &about));
}

static void get_row(void)
{
    BENCH_OK(claim_view_get(row(array, 1), other));
}

static void get_column(void)
{
    BENCH_OK(claim_view_get(column(array, 1), other));
}

static void put_column(void)
{
    BENCH_OK(claim_view_put(column(twin, 1), buffer));
}

static void sum_column(void)
{
    double result[2];
    BENCH_OK(claim_view_reduce(column(array, 1), CLAIM_SUM, result));
}

static void copy_rows(void)
{
    BENCH_OK(claim_view_copy(row(twin, 0), row(twin, info.spec.shape[0] - 1)));
}

static void shift(void)
{
    const size_t rows = info.spec.shape[0];
    const claim_view all = claim_view_of(twin);
    BENCH_OK(
        claim_view_copy(claim_view_slice(all, 0, 1, rows), claim_view_slice(all, 0, 0, rows - 1)));
}

static void broadcast_row(void)
{
    claim_view spread;
    BENCH_OK(claim_view_broadcast(row(array, 1), claim_view_of(array), &spread));
    BENCH_OK(claim_array_destroy(spread.array));
}

static void save(void)
{
    BENCH_OK(claim_array_save(array, FILE_NAME));
}

static void load(void)
{
    claim_array loaded;
    BENCH_OK(claim_array_load(claim_current(), FILE_NAME, &info.spec, &loaded));
    BENCH_OK(claim_array_destroy(loaded));
}

static void restore(void)
{
    BENCH_OK(claim_array_restore(twin, FILE_NAME));
}

static void checkpoint(void)
{
    const claim_named_array named = {"array", array};
    BENCH_OK(claim_checkpoint(FOLDER_NAME, &(claim_state){"array-calls", &named, .count = 1}));
}

static void save_both(void)
{
    save();
    checkpoint();
}

static void resume(void)
{
    const claim_named_array named = {"array", twin};
    BENCH_OK(claim_restore(FOLDER_NAME, &(claim_state){"array-calls", &named, .count = 1}, NULL));
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

static void remove_checkpoint(void)
{
    bench_require(nftw(FOLDER_NAME, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove");
}

/* The same bytes, taken for column-major. */
static void save_as_fortran(void)
{
    char header[128] = "";
    save();
    const int file = open(FILE_NAME, O_RDWR | O_CLOEXEC);
    char *order = read(file, header, sizeof header) > 0 ? memmem(header, 128, "False", 5) : NULL;
    bench_require(order != NULL && pwrite(file, "True ", 5, order - header) == 5, "cannot patch");
    close(file);
}

static void resize(unsigned to_places, unsigned to_cores)
{
    char text[64];
    (void)snprintf(text, sizeof text, "places(%u) && cores(%u)", to_places, to_cores);
    claim_constraint *want = bench_constraint(text);
    BENCH_OK(claim_reinvade_with(claim_current(), want, NULL, NULL));
    claim_constraint_free(want);
}

static void rebalance(void)
{
    BENCH_OK(claim_rebalance(claim_current()));
}

/* All three arrays lose a place and get it back. */
static void move(void)
{
    resize(places - 1, cores - cores / places);
    resize(places, cores);
    rebalance();
}

static void copy_three_buffers(void)
{
    for (int i = 0; i < 3; i++)
        copy_buffer();
}

static void add_up(void)
{
    claim_total total = {0}, all = {0};
    claim_total_add(&total, (const double *)buffer, info.size);
    claim_total_merge(&all, &total);
    sink = claim_total_value(&all);
}

static claim_array crowd[CROWD];

static claim_array make_stranger(size_t number)
{
    claim_array made;
    const claim_array_spec spec = {CLAIM_U8, 2, .shape = {1 + number % 100, 1 + number / 100}};
    BENCH_OK(claim_array_create(claim_current(), &spec, &made));
    return made;
}

static void gather_crowd(void)
{
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = make_stranger(i);
}

static void replace_oldest(void)
{
    static size_t next;
    BENCH_OK(claim_array_destroy(crowd[next]));
    crowd[next] = make_stranger(next);
    next = (next + 1) % CROWD;
}

static void rebalance_one(void)
{
    BENCH_OK(claim_array_rebalance(array));
}

static void disperse_crowd(void)
{
    for (size_t i = 0; i < CROWD; i++)
        BENCH_OK(claim_array_destroy(crowd[i]));
}

static const struct call calls[] = {
    {"create+destroy", create, .floor = allocate_buffer},
    {"put", put_all, .floor = copy_buffer},
    {"get", get_all, .floor = copy_buffer},
    {"put-one", put_one, .floor = copy_element},
    {"get-one", get_one, .floor = copy_element},
    {"owner", .ours = find_owner},
    {"inspect", .ours = inspect},
    {"copy-alike", copy_alike, .floor = copy_buffer},
    {"copy-to-rows", copy_to_rows, .floor = copy_buffer},
    {"copy-from-rows", copy_from_rows, .floor = copy_buffer},
    {"sum", sum, read_buffer, .needs = NUMBERS},
    {"max", maximum, read_buffer, .needs = ORDERED},
    {"dot", dot, read_both, .needs = REAL},
    {"total", add_up, read_buffer, .needs = F64},
    {"for", loop, .floor = fill_buffer},
    {"for-reduce-sum", loop_sum, read_buffer, .needs = F64},
    {"for-reduce-max", loop_maximum, read_buffer, .needs = F64},
    {"transpose", transpose, transpose_buffer, GRID, create_reversed, destroy_reversed},
    {"hold+release", .ours = hold},
    {"open+share+close", .ours = open_and_share},
    {"exchange", exchange, .needs = HALO},
    {"exchange-in-team", exchange_in_team, .needs = HALO},
    {"view-inspect", .ours = inspect_row},
    {"view-get-row", get_row, copy_row, .needs = GRID},
    {"view-get-column", get_column, copy_column, .needs = GRID},
    {"view-put-column", put_column, copy_column, .needs = GRID},
    {"view-sum-column", sum_column, copy_column, .needs = GRID | NUMBERS},
    {"view-copy-row", copy_rows, copy_row, .needs = GRID},
    {"view-copy-overlap", shift, .floor = copy_buffer},
    {"view-broadcast", broadcast_row, copy_row, .needs = GRID},
    {"file-save", save, .floor = write_file},
    {"file-load", load, read_file, .before = save},
    {"file-restore", restore, read_file, .before = save},
    {"file-restore-fortran", restore, read_file, GRID, .before = save_as_fortran},
    {"file-checkpoint", checkpoint, write_file, .after = remove_checkpoint},
    {"file-resume", resume, read_file, .before = save_both, .after = remove_checkpoint},
    {"rebalance-nothing", .ours = rebalance},
    {"move", move, copy_three_buffers, .needs = SPREAD},
    {"crowd-create+destroy", replace_oldest, NULL, FIRST_ARRAY, gather_crowd, disperse_crowd},
    {"crowd-move", move, NULL, FIRST_ARRAY | SPREAD, gather_crowd, disperse_crowd},
    {"crowd-rebalance-one", rebalance_one, NULL, FIRST_ARRAY, gather_crowd, disperse_crowd},
    {0},
};

static unsigned traits_of(const claim_array_spec *spec)
{
    const bool real = spec->type == CLAIM_F64 || spec->type == CLAIM_F32;
    const bool numbers = spec->type != CLAIM_RECORD;
    return (numbers ? NUMBERS : 0) | (numbers && spec->type != CLAIM_C128 ? ORDERED : 0) |
           (real ? REAL : 0) | (spec->type == CLAIM_F64 && spec->dims == 1 ? F64 : 0) |
           (spec->dims > 1 ? GRID : 0) | (spec->halo[1] > 0 ? HALO : 0) |
           (places > 1 ? SPREAD : 0) | (spec->split[0] != CLAIM_REPLICATED ? ONE_COPY : 0) |
           (spec->dims == 1 ? VECTOR : 0);
}

static void (*timed)(void);

static void repeat_timed(long count)
{
    for (long i = 0; i < count; i++)
        timed();
}

static double nanoseconds_each(void (*fn)(void))
{
    timed = fn;
    return bench_call_nanoseconds(repeat_timed);
}

static void time_call(const struct call *call, const char *array_name)
{
    if (call->before != NULL)
        call->before();
    const double ours = nanoseconds_each(call->ours);
    printf("%-21s %-15s %11zu %12.0f", call->name, array_name, bytes, ours);
    if (call->floor != NULL) {
        const double floor = nanoseconds_each(call->floor);
        printf(" %12.0f %8.1f", floor, ours / floor);
    }
    printf("\n");
    if (call->after != NULL)
        call->after();
}

/* Floating-point numbers have full mantissas, and no byte is 0xff. */
static void fill_with_noise(claim_type type)
{
    uint64_t state = 1;
    for (size_t i = 0; i < bytes; i++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        buffer[i] = (char)((state >> 56) % 0xff);
        if ((type == CLAIM_F32 && i % 4 == 3) || (type != CLAIM_U8 && i % 8 == 7))
            buffer[i] = 0x3f;
    }
}

static void set_up(claim_array_spec spec, size_t scale)
{
    BENCH_OK(claim_array_create(claim_current(), &spec, &array));
    inspect();
    BENCH_OK(claim_array_destroy(array));
    spec.shape[0] *= info.size >= LARGE ? scale : 1;
    claim_array_spec rows = {spec.type, spec.dims, .record_size = spec.record_size};
    memcpy(rows.shape, spec.shape, sizeof rows.shape);
    BENCH_OK(claim_array_create(claim_current(), &spec, &array));
    BENCH_OK(claim_array_create(claim_current(), &spec, &twin));
    BENCH_OK(claim_array_create(claim_current(), &rows, &plain));
    inspect();
    bytes = info.size * info.element_size;
    buffer = malloc(bytes);
    other = malloc(bytes);
    bench_require(buffer != NULL && other != NULL, "there is no memory");
    fill_with_noise(spec.type);
    put_all();
    copy_alike();
    copy_to_rows();
    get_all();
    bench_require(memcmp(buffer, other, bytes) == 0, "the array lost its elements");
}

static void tear_down(void)
{
    BENCH_OK(claim_array_destroy(array));
    BENCH_OK(claim_array_destroy(twin));
    BENCH_OK(claim_array_destroy(plain));
    free(buffer);
    free(other);
    unlink(FILE_NAME);
}

static bool is_chosen(const char *name, int argc, char **argv, int index)
{
    return index >= argc || fnmatch(argv[index], name, FNM_EXTMATCH) == 0;
}

static int measure(int argc, char **argv)
{
    places = (unsigned)bench_argument(argc, argv, 1);
    cores = (unsigned)bench_argument(argc, argv, 2);
    resize(places, cores);
    printf("%-21s %-15s %11s %12s %12s %8s\n", "call", "array", "bytes", "ns", "floor", "times");
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        if (!is_chosen(arrays[i].name, argc, argv, 4))
            continue;
        set_up(arrays[i].spec, argc > 3 ? (size_t)bench_argument(argc, argv, 3) : 1);
        const unsigned traits = traits_of(&info.spec) | (i == 0 ? FIRST_ARRAY : 0);
        const struct call *const tables[] = {calls, irregular_calls};
        for (size_t table = 0; table < sizeof tables / sizeof *tables; table++)
            for (const struct call *call = tables[table]; call->name != NULL; call++)
                if ((call->needs & ~traits) == 0 && is_chosen(call->name, argc, argv, 5))
                    time_call(call, arrays[i].name);
        tear_down();
        (void)fflush(stdout);
    }
    printf("peak memory of this process: %.0f MiB\n", bench_peak_mib());
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, measure);
}
