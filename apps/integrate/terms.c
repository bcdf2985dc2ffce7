#include "terms.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the stack that the parser needs. */
enum { DEEPEST_NESTING = 500 };

enum precedence { CHOICE, EITHER, BOTH, COMPARISON, SUM, PRODUCT, POWER };

struct term_parser {
    const char *next, *fault;
    unsigned depth;
    struct term_list *terms;
};

static struct scaled evaluate(const struct term *term, enum term_kind kind, struct scaled a,
                              struct scaled b, struct scaled c)
{
    switch (kind) {
    case TERM_CALL:
        return function_at(term->function, a);
    case TERM_NEGATE:
        return scaled_negate(a);
    case TERM_ADD:
        return scaled_add(a, b);
    case TERM_SUBTRACT:
        return scaled_subtract(a, b);
    case TERM_MULTIPLY:
        return scaled_multiply(a, b);
    case TERM_DIVIDE:
        return scaled_divide(a, b);
    case TERM_POWER:
        return scaled_pow(a, unscaled(b));
    case TERM_MIN:
        return scaled_min(a, b);
    case TERM_MAX:
        return scaled_max(a, b);
    case TERM_LESS:
        return scaled(scaled_less(a, b));
    case TERM_AT_MOST:
        return scaled(scaled_less(a, b) || scaled_equal(a, b));
    case TERM_EQUAL:
        return scaled(scaled_equal(a, b));
    case TERM_CHOOSE:
        return a.digits != 0 ? b : c;
    default:
        return term->number;
    }
}

struct scaled term_value(const struct term *term, enum term_kind kind, const struct scaled *values)
{
    const unsigned *operands = term->operands;
    return evaluate(term, kind, values[operands[0]], values[operands[1]], values[operands[2]]);
}

double terms_at(const struct term_list *terms, double x, struct scaled *values)
{
    values[0] = scaled(x);
    for (unsigned i = 1; i < terms->count; i++) {
        const struct term *term = &terms->list[i];
        values[i] = term->kind == TERM_X ? values[0] : term_value(term, term->kind, values);
    }
    return unscaled(values[terms->count - 1]);
}

static unsigned refuse(struct term_parser *parser, const char *why)
{
    parser->fault = parser->fault != NULL ? parser->fault : why;
    parser->next = "";
    return 0;
}

/* Turns a term whose operands are all numbers into a number. */
static void fold_constants(struct term_list *terms, struct term *term)
{
    const unsigned count = term->kind <= TERM_X        ? 0
                           : term->kind <= TERM_NEGATE ? 1
                           : term->kind < TERM_CHOOSE  ? 2
                                                       : 3;
    struct scaled values[3] = {0};
    for (unsigned i = 0; i < count; i++) {
        if (term->operands[i] >= terms->count || terms->list[term->operands[i]].kind != TERM_NUMBER)
            return;
        values[i] = terms->list[term->operands[i]].number;
    }
    term->number = evaluate(term, term->kind, values[0], values[1], values[2]);
    term->kind = count > 0 ? TERM_NUMBER : term->kind;
    terms->has_far_constant |= term->number.exponent != 0;
}

static unsigned append(struct term_parser *parser, struct term term)
{
    struct term_list *terms = parser->terms;
    term.written = term.kind;
    fold_constants(terms, &term);
    /* No number of bits settles floor(0.7*10), so it stays what doubles make of it. */
    if (term.kind == TERM_NUMBER && term.written == TERM_CALL &&
        term.function->shape == SHAPE_STEPS)
        term.written = TERM_NUMBER;
    if (terms->count == terms->capacity) {
        const unsigned capacity = 2 * terms->capacity + 16;
        struct term *list = reallocarray(terms->list, capacity, sizeof *list);
        if (list == NULL)
            return refuse(parser, "out of memory");
        terms->list = list;
        terms->capacity = capacity;
    }
    terms->list[terms->count] = term;
    return terms->count++;
}

static unsigned number(struct term_parser *parser, double value)
{
    return append(parser, (struct term){TERM_NUMBER, .number = scaled(value)});
}

static unsigned binary(struct term_parser *parser, unsigned a, enum term_kind kind, unsigned b)
{
    return append(parser, (struct term){kind, .operands = {a, b}});
}

static unsigned choose(struct term_parser *parser, unsigned condition, unsigned a, unsigned b)
{
    return append(parser, (struct term){TERM_CHOOSE, .operands = {condition, a, b}});
}

static unsigned call(struct term_parser *parser, const char *name, size_t length, unsigned x)
{
    const struct math_function *function = function_named(name, length);
    if (function == NULL)
        return refuse(parser, "it calls a function that cannot be integrated");
    if (function->shape != SHAPE_QUOTIENT)
        return append(parser, (struct term){TERM_CALL, {x}, .function = function});
    const char *above = function->numerator, *below = function->denominator;
    const unsigned top = above == NULL ? number(parser, 1) : call(parser, above, strlen(above), x);
    return binary(parser, top, TERM_DIVIDE, call(parser, below, strlen(below), x));
}

/* Each quotient is used only where it is at most 1. */
static unsigned angle(struct term_parser *parser, unsigned y, unsigned x)
{
    const unsigned zero = number(parser, 0), is_below = binary(parser, y, TERM_LESS, zero);
    const unsigned up = number(parser, M_PI_2), down = number(parser, -M_PI_2);
    const unsigned quarter_turn = choose(parser, is_below, down, up);
    const unsigned half_turn = binary(parser, quarter_turn, TERM_ADD, quarter_turn);
    const unsigned turn = choose(parser, binary(parser, x, TERM_LESS, zero), half_turn, zero);
    const unsigned from_x = call(parser, "atan", 4, binary(parser, y, TERM_DIVIDE, x));
    const unsigned from_y = call(parser, "atan", 4, binary(parser, x, TERM_DIVIDE, y));
    const unsigned flat = binary(parser, turn, TERM_ADD, from_x);
    const unsigned steep = binary(parser, quarter_turn, TERM_SUBTRACT, from_y);
    const unsigned width = call(parser, "abs", 3, x), height = call(parser, "abs", 3, y);
    return choose(parser, binary(parser, width, TERM_LESS, height), steep, flat);
}

static bool accept(struct term_parser *parser, const char *symbol)
{
    parser->next += strspn(parser->next, " ");
    const bool found = strncmp(parser->next, symbol, strlen(symbol)) == 0;
    parser->next += found ? strlen(symbol) : 0;
    return found;
}

static unsigned read_expression(struct term_parser *parser, enum precedence lowest);

static unsigned read_call(struct term_parser *parser, const char *name, size_t length)
{
    static const struct {
        const char *name;
        enum term_kind kind;
    } joins[] = {{"min", TERM_MIN},
                 {"max", TERM_MAX},
                 {"sum", TERM_ADD},
                 {"avg", TERM_ADD},
                 {"pow", TERM_POWER}};
    enum term_kind join = TERM_CALL;
    for (size_t i = 0; i < sizeof joins / sizeof *joins; i++)
        join = length == 3 && strncmp(name, joins[i].name, 3) == 0 ? joins[i].kind : join;
    unsigned result = read_expression(parser, CHOICE), count = 1;
    for (; accept(parser, ","); count++) {
        const unsigned next = read_expression(parser, CHOICE);
        result =
            join == TERM_CALL ? angle(parser, result, next) : binary(parser, result, join, next);
    }
    accept(parser, ")");
    if (strncmp(name, "avg", 3) == 0)
        return binary(parser, result, TERM_DIVIDE, number(parser, count));
    return join == TERM_CALL && count == 1 ? call(parser, name, length, result) : result;
}

static unsigned read_operand(struct term_parser *parser)
{
    if (accept(parser, "-"))
        return binary(parser, read_expression(parser, POWER), TERM_NEGATE, 0);
    if (accept(parser, "+"))
        return read_expression(parser, POWER);
    if (accept(parser, "(")) {
        const unsigned inner = read_expression(parser, CHOICE);
        accept(parser, ")");
        return inner;
    }
    const char *word = parser->next;
    if (isdigit((unsigned char)*word) || *word == '.') {
        char *end;
        const double value = strtod(word, &end);
        parser->next = end;
        return append(parser, (struct term){TERM_NUMBER, .number = scaled(value), .digits = word});
    }
    const size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz_0123456789");
    parser->next += length;
    double value;
    if (constant_named(word, length, &value))
        return number(parser, value);
    return accept(parser, "(") ? read_call(parser, word, length)
                               : append(parser, (struct term){.kind = TERM_X});
}

static const struct infix {
    const char *symbol;
    enum precedence precedence;
    enum term_kind kind;
    bool swaps, negates;
} infixes[] = {
    /* The operands of these two are 0 or 1. */
    {"||", EITHER, .kind = TERM_MAX},
    {"&&", BOTH, .kind = TERM_MIN},
    {"<=", COMPARISON, .kind = TERM_AT_MOST},
    {">=", COMPARISON, TERM_AT_MOST, .swaps = true},
    {"<", COMPARISON, .kind = TERM_LESS},
    {">", COMPARISON, TERM_LESS, .swaps = true},
    {"==", COMPARISON, .kind = TERM_EQUAL},
    {"!=", COMPARISON, TERM_EQUAL, .negates = true},
    {"+", SUM, .kind = TERM_ADD},
    {"-", SUM, .kind = TERM_SUBTRACT},
    {"*", PRODUCT, .kind = TERM_MULTIPLY},
    {"/", PRODUCT, .kind = TERM_DIVIDE},
    {"^", POWER, .kind = TERM_POWER},
};

static const struct infix *accept_infix(struct term_parser *parser, enum precedence lowest)
{
    for (size_t i = 0; i < sizeof infixes / sizeof *infixes; i++)
        if (infixes[i].precedence >= lowest && accept(parser, infixes[i].symbol))
            return &infixes[i];
    return NULL;
}

static unsigned read_expression(struct term_parser *parser, enum precedence lowest)
{
    if (++parser->depth > DEEPEST_NESTING)
        return refuse(parser, "it is nested too deeply");
    unsigned left = read_operand(parser);
    for (const struct infix *infix; (infix = accept_infix(parser, lowest)) != NULL;) {
        const unsigned right =
            read_expression(parser, infix->precedence == POWER ? POWER : infix->precedence + 1);
        left = infix->swaps ? binary(parser, right, infix->kind, left)
                            : binary(parser, left, infix->kind, right);
        if (infix->negates)
            left = binary(parser, number(parser, 1), TERM_SUBTRACT, left);
    }
    if (lowest == CHOICE && accept(parser, "?")) {
        const unsigned chosen = read_expression(parser, CHOICE);
        accept(parser, ":");
        left = choose(parser, left, chosen, read_expression(parser, CHOICE));
    }
    parser->depth--;
    return left;
}

const char *terms_parse(const char *text, struct term_list *terms)
{
    struct term_parser parser = {.next = text, .terms = terms};
    /* Operands that a term does not have point here. */
    append(&parser, (struct term){.kind = TERM_X});
    read_expression(&parser, CHOICE);
    if (parser.next[strspn(parser.next, " ")] != '\0')
        refuse(&parser, "it is not understood");
    return parser.fault;
}
