/* What an executable of `python -m claims build` has in place of the interpreter. Compiled Python
 * calls these functions by name, as claims._standalone declares them. Any failure ends the program.
 */
#include "program.h"

#include "numba_runtime.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <time.h>

static _Noreturn void die(const char *cause)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s\n", cause);
    exit(EXIT_FAILURE);
}

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (memory == NULL)
        die("MemoryError");
    return memory;
}

/* Claims */

static claim_constraint *parse(const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    if (want == NULL)
        die(claim_error());
    return want;
}

/* The open claims, the innermost first. The main thread has entered that one. */
static struct program_claim *open_claims;

static void enter_innermost(void)
{
    if (open_claims != NULL)
        claim_check(claim_enter(open_claims->claim));
}

struct program_claim *program_invade(const char *text)
{
    struct program_claim *claim = allocate(sizeof *claim);
    claim->want = parse(text);
    if (open_claims != NULL)
        claim_check(claim_leave());
    claim_check(claim_invade(claim->want, &claim->claim));
    claim->outer = open_claims;
    open_claims = claim;
    enter_innermost();
    return claim;
}

void program_reinvade(struct program_claim *claim, const char *text)
{
    if (text[0] != '\0') {
        claim_constraint_free(claim->want);
        claim->want = parse(text);
    }
    claim_check(claim_reinvade_with(claim->claim, claim->want, NULL, NULL));
}

/* The record stays, so that a later use of the claim gets an error. */
void program_retreat(struct program_claim *claim)
{
    struct program_claim **link = &open_claims;
    while (*link != NULL && *link != claim)
        link = &(*link)->outer;
    if (*link == NULL)
        return;
    *link = claim->outer;
    claim_check(claim_leave());
    claim_check(claim_retreat(claim->claim));
    claim_constraint_free(claim->want);
    claim->want = NULL;
    enter_innermost();
}

int64_t program_cores(const struct program_claim *claim)
{
    return claim_cores(claim->claim);
}

int64_t program_places(const struct program_claim *claim)
{
    return claim_places(claim->claim);
}

static void do_nothing(void *arg)
{
    (void)arg;
}

void program_echo(const struct program_claim *claim, int64_t index, void *bytes, int64_t size)
{
    const int64_t count = claim_places(claim->claim);
    if (index < -count || index >= count)
        die("the claim has no such place");
    const claim_place place = claim_nth_place(claim->claim, (unsigned)((index + count) % count));
    claim_check(claim_at(place, do_nothing, size > 0 ? bytes : NULL, (size_t)size));
}

/* Arrays */

/* It fails if a retreat has destroyed the array already. */
static void destroy_array(void *ref, size_t size, void *arg)
{
    (void)size;
    (void)arg;
    (void)claim_array_destroy(((struct array_ref *)ref)->view.array);
}

struct memory_info *program_zeros(const struct program_claim *claim, int64_t type, int64_t dims,
                                  const int64_t *shape, int64_t halo, int64_t periodic,
                                  int64_t follow)
{
    claim_array_spec spec = {.type = (claim_type)type, .dims = (unsigned)dims, .follow = follow};
    for (int64_t dim = 0; dim < dims; dim++) {
        if (shape[dim] < 0 || halo < 0)
            die("ValueError: a shape or a halo cannot be negative");
        spec.shape[dim] = (size_t)shape[dim];
        spec.halo[dim] = (size_t)halo;
        spec.periodic[dim] = periodic;
    }
    claim_array array;
    claim_check(claim_array_create(claim->claim, &spec, &array));
    struct memory_info *counted = NRT_MemInfo_alloc_dtor(sizeof(struct array_ref), destroy_array);
    if (counted == NULL)
        die("MemoryError");
    claim_check(array_ref_of(array, counted->data));
    return counted;
}

int64_t program_extent(const struct array_ref *ref, int64_t dim)
{
    return (int64_t)ref->view.shape[dim];
}

void program_fill(const struct array_ref *ref, const void *item)
{
    claim_check(array_fill(ref, item));
}

void program_gather(const struct array_ref *ref, void *into)
{
    claim_check(claim_view_get(ref->view, into));
}

void program_reduce(const struct array_ref *ref, int64_t op, void *result)
{
    claim_check(claim_view_reduce(ref->view, (claim_op)op, result));
}

double program_dot(const struct array_ref *a, const struct array_ref *b)
{
    double result = 0;
    claim_check(claim_view_dot(a->view, b->view, &result));
    return result;
}

void program_exchange(const struct array_ref *ref)
{
    claim_check(claim_array_exchange(ref->view.array));
}

void program_save(const struct array_ref *ref, const char *path)
{
    claim_check(claim_array_save(ref->view.array, path));
}

/* Kernels */

void program_launch(int64_t key, int64_t count, const struct argument *arguments)
{
    struct kernel_launch launch;
    launch.key = (uint64_t)key;
    launch.context = NULL;
    launch.count = (size_t)count;
    memcpy(launch.arguments, arguments, launch.count * sizeof *arguments);
    const char *objection = launch_objection(&launch);
    if (objection != NULL)
        die(objection);
    claim_check(launch_run(&launch));
}

static kernel_entry *find_entry(const struct kernel_launch *launch, uint64_t key)
{
    (void)launch;
    return program_kernels[key];
}

/* The build puts a sentence where Numba would put a pickle. */
static const char *sentence_of(const struct raised *raised)
{
    const bool has_text =
        raised != NULL && raised->size > 0 && isalpha((unsigned char)*raised->bytes);
    return has_text ? raised->bytes : "the program raised an exception";
}

static void report_failure(const struct kernel_launch *launch, const struct raised *raised)
{
    if (launch->origin.id == 0)
        die(sentence_of(raised));
    claim_fail(CLAIM_FAILED, sentence_of(raised));
}

const struct launch_hooks launch_hooks = {find_entry, report_failure};

/* Printing and time */

void program_put_text(const char *text, int64_t size)
{
    (void)fwrite(text, 1, (size_t)size, stdout);
}

/* In UTF-8. */
void program_put_character(int64_t code)
{
    static const int leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    putchar(leads[more] | (int)(code >> 6 * more));
    while (more-- > 0)
        putchar(0x80 | (int)(code >> 6 * more & 0x3f));
}

/* The formats are made by the build, from those of f-strings. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

void program_put_integer(const char *format, int64_t value)
{
    printf(format, value);
}

void program_put_real(const char *format, double value)
{
    printf(format, isnan(value) ? fabs(value) : value);
}

#pragma GCC diagnostic pop

/* As repr(): the fewest digits that read back as the same number. */
void program_put_shortest(double value, int64_t is_single)
{
    enum { MOST_DIGITS = 17, LEAST_FIXED_EXPONENT = -4, MOST_FIXED_EXPONENT = 15 };
    char text[32];
    int decimals = 0;
    for (; decimals < MOST_DIGITS; decimals++) {
        (void)snprintf(text, sizeof text, "%.*e", decimals, isnan(value) ? fabs(value) : value);
        if ((is_single ? (double)strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    const char *mark = strchr(text, 'e');
    const int exponent = mark != NULL ? (int)strtol(mark + 1, NULL, 10) : INT_MAX;
    if (exponent < LEAST_FIXED_EXPONENT || exponent > MOST_FIXED_EXPONENT)
        (void)fputs(text, stdout);
    else
        printf("%.*f", decimals > exponent ? decimals - exponent : 1, strtod(text, NULL));
}

double program_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Start and end */

static bool read_parameter(const char *text, char kind, struct kernel_operand *operand)
{
    char *end = NULL;
    errno = 0;
    if (kind == 'i')
        operand->value[0] = strtoll(text, &end, 10);
    else
        memcpy(operand->value, &(double){strtod(text, &end)}, sizeof(double));
    return errno == 0 && end != text && *end == '\0';
}

static int app(int argc, char **argv)
{
    struct kernel_operand operands[MOST_PARAMETERS];
    int count = 0;
    bool understood = true;
    for (const struct program_parameter *p = program_parameters; p->kind != '\0'; p++, count++)
        understood &= read_parameter(count + 1 < argc ? argv[count + 1] : p->otherwise, p->kind,
                                     &operands[count]);
    if (!understood || argc > count + 1) {
        (void)fprintf(stderr, "usage: %s%s\n", argv[0], program_usage);
        return 2;
    }
    void *result = NULL;
    const struct raised *raised = NULL;
    if (entry_failed(program_main(&result, &raised, operands)))
        die(sentence_of(raised));
    while (open_claims != NULL)
        program_retreat(open_claims);
    if (fflush(stdout) != 0 || ferror(stdout))
        die("the output cannot be written");
    return (int)(intptr_t)result;
}

int main(int argc, char **argv)
{
    return claim_job_main(argc, argv, app);
}
