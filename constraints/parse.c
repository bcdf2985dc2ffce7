/*   choice = both { "||" both }
 *   both   = factor { "&&" factor }
 *   factor = "(" choice ")" | term
 *
 * Each rule pushes its alternatives on one stack. */
#include "base/error.h"
#include "constraints/cause.h"
#include "constraints/demand.h"
#include "constraints/scanner.h"

#include <stdlib.h>
#include <string.h>

struct parser {
    struct scanner in;
    unsigned depth;
    struct demand *stack;
    size_t height, capacity;
    unsigned *next_point; /* in a buffer with room for every number in the text */
};

#define KILO UINT64_C(1000)
#define SECOND (KILO * KILO * KILO)
#define SIZE_UNITS(letter, shift, decimal)                                                         \
    {letter "iB", UINT64_C(1) << (shift)}, {letter "i", UINT64_C(1) << (shift)},                   \
        {letter, UINT64_C(1) << (shift)},                                                          \
    {                                                                                              \
        letter "B", (decimal)                                                                      \
    }

static const struct named size_units[] = {
    {"B", 1},
    SIZE_UNITS("G", 30, UINT64_C(1000000000)),
    SIZE_UNITS("M", 20, UINT64_C(1000000)),
    SIZE_UNITS("K", 10, UINT64_C(1000)),
    SIZE_UNITS("T", 40, UINT64_C(1000000000000)),
    {"byte", 1},
    {"bytes", 1},
    {NULL, 0},
};

static const struct named time_units[] = {
    {"s", SECOND},
    {"ms", SECOND / KILO},
    {"us", KILO},
    {"\xc2\xb5s", KILO},
    {"\xce\xbcs", KILO},
    {"ns", 1},
    {"sec", SECOND},
    {"second", SECOND},
    {"seconds", SECOND},
    {"m", 60 * SECOND},
    {"min", 60 * SECOND},
    {"minute", 60 * SECOND},
    {"minutes", 60 * SECOND},
    {"h", 3600 * SECOND},
    {"hour", 3600 * SECOND},
    {"hours", 3600 * SECOND},
    {NULL, 0},
};

static claim_status read_bound(struct scanner *in, unsigned *bound)
{
    *bound = CLAIM_ALL;
    return scan_word(in, "all") ? CLAIM_OK : scan_count(in, "a whole number", bound);
}

static claim_status read_range(struct scanner *in, unsigned *min, unsigned *max)
{
    claim_status status = read_bound(in, min);
    *max = *min;
    /* A hyphen too, as in `claims run --cores 2-4`. */
    const bool has_max = status == CLAIM_OK && (scan_sign(in, ",") || scan_sign(in, "-"));
    return has_max ? read_bound(in, max) : status;
}

static claim_status read_cores(struct parser *parser, struct demand *demand)
{
    return read_range(&parser->in, &demand->min_cores, &demand->max_cores);
}

static claim_status read_places(struct parser *parser, struct demand *demand)
{
    return read_range(&parser->in, &demand->min_places, &demand->max_places);
}

static claim_status read_curve(struct parser *parser, struct demand *demand)
{
    demand->curve = parser->next_point;
    do {
        claim_status status = scan_count(&parser->in, "a speed-up in whole percent, such as 130,",
                                         parser->next_point++);
        if (status != CLAIM_OK)
            return status;
        demand->curve_count++;
        scan_sign(&parser->in, "%");
    } while (scan_sign(&parser->in, ","));
    return CLAIM_OK;
}

static claim_status read_memory(struct parser *parser, struct demand *demand)
{
    return scan_quantity(&parser->in, size_units, "a size such as 512MiB, 2G or 1.5 GB",
                         &demand->memory_per_core);
}

static claim_status read_wait(struct parser *parser, struct demand *demand)
{
    uint64_t wait = WAIT_FOREVER;
    claim_status status = CLAIM_OK;
    if (!scan_word(&parser->in, "forever"))
        status = scan_quantity(&parser->in, time_units, "a time such as 200ms, 5s or 2min", &wait);
    demand->wait_ns = wait < WAIT_FOREVER ? (int64_t)wait : WAIT_FOREVER;
    return status;
}

static claim_status read_kind(struct parser *parser, struct demand *demand)
{
    static const struct named kinds[] = {
        {"performance", CLAIM_PERFORMANCE},
        {"efficiency", CLAIM_EFFICIENCY},
        {"any", CLAIM_ANY_KIND},
        {NULL, 0},
    };
    uint64_t kind;
    if (!scan_name(&parser->in, kinds, &kind))
        return scanner_expected(&parser->in, "performance or efficiency");
    demand->kind = (claim_kind)kind;
    return CLAIM_OK;
}

static claim_status expect(struct scanner *in, const char *sign, const char *what)
{
    return scan_sign(in, sign) ? CLAIM_OK : scanner_expected(in, what);
}

static claim_status read_term(struct parser *parser, struct demand *demand)
{
    static const struct {
        const char *name;
        claim_status (*read_arguments)(struct parser *parser, struct demand *demand);
        enum elasticity elasticity;
    } terms[] = {
        {"cores", read_cores, PLAIN},   {"curve", read_curve, PLAIN},
        {"memory", read_memory, PLAIN}, {"places", read_places, PLAIN},
        {"kind", read_kind, PLAIN},     {"wait", read_wait, PLAIN},
        {"elastic", NULL, ELASTIC},     {"background", NULL, BACKGROUND},
    };
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++) {
        if (!scan_word(&parser->in, terms[i].name))
            continue;
        demand->elasticity = terms[i].elasticity;
        if (terms[i].read_arguments == NULL)
            return CLAIM_OK;
        claim_status status = expect(&parser->in, "(", "\"(\"");
        if (status == CLAIM_OK)
            status = terms[i].read_arguments(parser, demand);
        return status == CLAIM_OK ? expect(&parser->in, ")", "\")\"") : status;
    }
    demand->exclusive = scan_word(&parser->in, "exclusive");
    if (demand->exclusive)
        return CLAIM_OK;
    return scanner_expected(
        &parser->in, "cores, curve, memory, places, kind, wait, elastic, background or exclusive");
}

static claim_status push(struct parser *parser, const struct demand *demand)
{
    if (parser->height == parser->capacity) {
        size_t capacity = 2 * parser->capacity + 8;
        struct demand *stack = realloc(parser->stack, capacity * sizeof *stack);
        if (stack == NULL)
            return FAIL_NO_MEMORY("a constraint");
        parser->stack = stack;
        parser->capacity = capacity;
    }
    parser->stack[parser->height++] = *demand;
    return CLAIM_OK;
}

/* For an error that is not one of syntax: report it at the start of the part that caused it. */
static claim_status blame(struct parser *parser, const char *start, claim_status status)
{
    if (status != CLAIM_OK)
        parser->in.at = start;
    return status;
}

static claim_status parse_choice(struct parser *parser);

static claim_status parse_factor(struct parser *parser)
{
    const char *start = parser->in.at;
    if (!scan_sign(&parser->in, "(")) {
        struct demand demand = ANY_DEMAND;
        claim_status status = read_term(parser, &demand);
        if (status == CLAIM_OK)
            status = blame(parser, start, demand_check(&demand));
        return status == CLAIM_OK ? push(parser, &demand) : status;
    }
    if (++parser->depth > CONSTRAINT_MAX_DEPTH)
        return blame(parser, start,
                     FAIL(CLAIM_INVALID, "parentheses nest deeper than the limit of %d",
                          CONSTRAINT_MAX_DEPTH));
    claim_status status = parse_choice(parser);
    parser->depth--;
    return status == CLAIM_OK ? expect(&parser->in, ")", "\"&&\", \"||\" or \")\"") : status;
}

/* Not inlined, which would put its buffer in every frame of the recursion. */
__attribute__((noinline)) static claim_status join_operands(struct parser *parser, size_t left,
                                                            size_t right)
{
    struct demand joined[CONSTRAINT_MAX_ALTERNATIVES];
    size_t count = 0;
    claim_status status = demands_and(parser->stack + left, right - left, parser->stack + right,
                                      parser->height - right, joined, &count);
    parser->height = left;
    for (size_t i = 0; status == CLAIM_OK && i < count; i++)
        status = push(parser, &joined[i]);
    return status;
}

static claim_status parse_both(struct parser *parser)
{
    size_t left = parser->height;
    claim_status status = parse_factor(parser);
    while (status == CLAIM_OK && (scan_sign(&parser->in, "&&") || scan_word(&parser->in, "and"))) {
        const char *start = parser->in.at;
        size_t right = parser->height;
        status = parse_factor(parser);
        if (status == CLAIM_OK)
            status = blame(parser, start, join_operands(parser, left, right));
    }
    return status;
}

static claim_status parse_choice(struct parser *parser)
{
    size_t first = parser->height;
    claim_status status;
    do {
        const char *start = parser->in.at;
        status = parse_both(parser);
        if (status == CLAIM_OK)
            status = blame(parser, start, demands_check_count(parser->height - first));
    } while (status == CLAIM_OK && (scan_sign(&parser->in, "||") || scan_word(&parser->in, "or")));
    return status;
}

static claim_status parse_text(const char *text, claim_constraint **out)
{
    if (text == NULL)
        return FAIL(CLAIM_INVALID, "the constraint's text is NULL");
    size_t length = strnlen(text, CONSTRAINT_MAX_TEXT + 1);
    if (length > CONSTRAINT_MAX_TEXT)
        return FAIL(CLAIM_INVALID, "the constraint's text is longer than the limit of %d bytes",
                    CONSTRAINT_MAX_TEXT);
    /* A point takes a digit and the sign before it. */
    unsigned *points = malloc((length / 2 + 1) * sizeof *points);
    if (points == NULL)
        return FAIL_NO_MEMORY("a constraint");

    struct parser parser = {.in = scanner_start(text), .next_point = points};
    claim_status status = parse_choice(&parser);
    if (status == CLAIM_OK && *parser.in.at != '\0')
        status = scanner_expected(&parser.in, "\"&&\", \"||\" or the end");
    if (status == CLAIM_OK)
        status = constraint_pack(parser.stack, parser.height, out);
    else
        scanner_locate_error(&parser.in);
    free(parser.stack);
    free(points);
    return status;
}

claim_constraint *claim_constraint_parse(const char *text)
{
    claim_constraint *constraint = NULL;
    return parse_text(text, &constraint) == CLAIM_OK ? constraint : cause_push();
}
