#include "formula.h"

#include "bounds.h"
#include "grammar.h"
#include "precise.h"

#include <math.h>
#include <muParserDLL.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A muparser handle serves one thread at a time. `x` is written for every evaluation, so it must
 * not share a cache line with another thread's. */
struct evaluator {
    alignas(128) double x;
    muParserHandle_t parser;
    const struct term_list *terms;
    struct scaled *values;      /* for each term */
    struct term_bounds *bounds; /* likewise */
    struct evaluator *next;
};

struct formula {
    char *text, *parser_text; /* the second is as muparser gets it */
    struct term_list terms;
    pthread_key_t own_evaluator;
    struct evaluator *evaluators;
};

/* muparser's handles share a buffer for messages. Also guards the lists of evaluators. */
static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;

static double square(double x)
{
    return x * x;
}

/* muparser squares x by multiplying, but anything else with pow(), which costs more than a sine.
 * So the ^2 after a bracket becomes the postfix operator #. Positions stay, for the messages. */
static void mark_squares(char *text)
{
    static const char *const forms[] = {")^2", ")^(2)"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const size_t length = strlen(forms[i]);
        for (char *at = text; (at = strstr(at, forms[i])) != NULL; at++) {
            if (strchr("+-*/),<>=!?:", at[length + strspn(at + length, " ")]) == NULL)
                continue;
            memset(at + 1, ' ', length - 1);
            at[1] = '#';
        }
    }
}

/* These replace muparser's own, some of which are computed with formulas that cancel. */
static void define_names(muParserHandle_t parser)
{
    for (const struct math_function *function = functions; function->name != NULL; function++)
        mupDefineFun1(parser, function->name, function->plain, true);
    mupDefinePostfixOprt(parser, "#", square, true);
    mupDefineFun2(parser, "pow", pow, true);
    for (const struct math_constant *constant = constants; constant->name != NULL; constant++)
        mupDefineConst(parser, constant->name, constant->value);
}

static void explain(muParserHandle_t parser, const char *text, char message[MESSAGE_SIZE])
{
    /* From muparser's EErrorCodes, which only its C++ header has. */
    enum {
        UNKNOWN_TOKEN = 1,
        UNEXPECTED_VALUE = 5,
        UNEXPECTED_VARIABLE = 6,
        UNEXPECTED_BRACKET = 7,
        UNEXPECTED_FUNCTION = 12
    };
    const int code = mupGetErrorCode(parser);
    const char *hint = "";
    if (code == UNKNOWN_TOKEN)
        hint = " (only the integrand has a variable, x, and functions need brackets)";
    if ((code >= UNEXPECTED_VALUE && code <= UNEXPECTED_BRACKET) || code == UNEXPECTED_FUNCTION)
        hint = " (is an operator missing, as the * of x*2?)";
    /* muparser's message may quote all the text, and overruns its buffer of 2,048 bytes. */
    enum { LONGEST_QUOTED = 1800 };
    if (strlen(text) <= LONGEST_QUOTED)
        (void)snprintf(message, MESSAGE_SIZE, "%.160s%s", mupGetErrorMsg(parser), hint);
    else
        (void)snprintf(message, MESSAGE_SIZE, "it cannot be understood at position %d%s",
                       MAX(mupGetErrorPos(parser), 0), hint);
}

/* Call with `parsing` held. `x` may be NULL, for a constant. */
static muParserHandle_t compile(const char *text, double *x, char message[MESSAGE_SIZE])
{
    muParserHandle_t parser = mupCreate(muBASETYPE_FLOAT);
    define_names(parser);
    if (x != NULL)
        mupDefineVar(parser, "x", x);
    int results = 0;
    mupSetExpr(parser, text);
    bool failed = mupError(parser);
    if (!failed) {
        mupEvalMulti(parser, &results);
        failed = mupError(parser);
    }
    if (!failed && results == 1)
        return parser;
    if (failed)
        explain(parser, text, message);
    else
        (void)snprintf(message, MESSAGE_SIZE,
                       "a comma only separates a function's arguments; write 1.5 and 1000");
    mupRelease(parser);
    return NULL;
}

static char *translate(const char *typed, char message[MESSAGE_SIZE])
{
    char *plain = respell(typed, message);
    char *text = plain != NULL ? regrammar(plain, message) : NULL;
    free(plain);
    return text;
}

static void destroy_evaluator(struct evaluator *evaluator)
{
    if (evaluator->parser != NULL)
        mupRelease(evaluator->parser);
    free(evaluator->values);
    free(evaluator->bounds);
    free(evaluator);
}

static struct evaluator *add_evaluator(struct formula *formula, char message[MESSAGE_SIZE])
{
    struct evaluator *evaluator = aligned_alloc(alignof(struct evaluator), sizeof *evaluator);
    if (evaluator == NULL)
        return NULL;
    *evaluator = (struct evaluator){
        .terms = &formula->terms,
        .values = calloc(formula->terms.count, sizeof *evaluator->values),
        .bounds = calloc(formula->terms.count, sizeof *evaluator->bounds),
    };
    pthread_mutex_lock(&parsing);
    if (evaluator->values != NULL && evaluator->bounds != NULL)
        evaluator->parser = compile(formula->parser_text, &evaluator->x, message);
    if (evaluator->parser != NULL) {
        evaluator->next = formula->evaluators;
        formula->evaluators = evaluator;
    } else {
        destroy_evaluator(evaluator);
        evaluator = NULL;
    }
    pthread_mutex_unlock(&parsing);
    return pthread_setspecific(formula->own_evaluator, evaluator) == 0 ? evaluator : NULL;
}

struct formula *formula_create(const char *text, char message[MESSAGE_SIZE])
{
    (void)snprintf(message, MESSAGE_SIZE, "out of memory");
    struct formula *formula = calloc(1, sizeof *formula);
    if (formula == NULL || pthread_key_create(&formula->own_evaluator, NULL) != 0) {
        free(formula);
        return NULL;
    }
    formula->text = translate(text, message);
    const char *fault = formula->text != NULL ? terms_parse(formula->text, &formula->terms) : NULL;
    formula->parser_text =
        formula->text != NULL && formula->terms.count > 0 ? strdup(formula->text) : NULL;
    if (formula->parser_text != NULL)
        mark_squares(formula->parser_text);
    /* muparser explains a wrong text better, so it speaks first. */
    if (formula->parser_text != NULL && add_evaluator(formula, message) != NULL) {
        if (fault == NULL)
            return formula;
        (void)snprintf(message, MESSAGE_SIZE, "%s", fault);
    }
    formula_destroy(formula);
    return NULL;
}

void formula_destroy(struct formula *formula)
{
    while (formula->evaluators != NULL) {
        struct evaluator *evaluator = formula->evaluators;
        formula->evaluators = evaluator->next;
        destroy_evaluator(evaluator);
    }
    free(formula->terms.list);
    pthread_key_delete(formula->own_evaluator);
    free(formula->text);
    free(formula->parser_text);
    free(formula);
}

const char *formula_text(const struct formula *formula)
{
    return formula->text;
}

static double evaluate(double x, void *context)
{
    struct evaluator *evaluator = context;
    evaluator->x = x;
    return mupEval(evaluator->parser);
}

static double evaluate_scaled(double x, void *context)
{
    struct evaluator *evaluator = context;
    return terms_at(evaluator->terms, x, evaluator->values);
}

static double hidden(double low, double high, double width, void *context)
{
    struct evaluator *evaluator = context;
    return bound_hidden(evaluator->terms, low, high, width, evaluator->bounds, evaluator->values);
}

static unsigned bits_needed(struct probe probe, void *context)
{
    struct evaluator *evaluator = context;
    return precise_bits_needed(evaluator->terms, probe, evaluator->values);
}

static void evaluate_precisely(unsigned bits, const double *x, double *y, size_t count,
                               void *context)
{
    const struct evaluator *evaluator = context;
    precise_values(evaluator->terms, bits, x, y, count);
}

static double limit_at(double x, double neighbour, void *context)
{
    const struct evaluator *evaluator = context;
    return precise_limit(evaluator->terms, x, neighbour);
}

struct integrand formula_here(struct formula *formula)
{
    char message[MESSAGE_SIZE];
    struct evaluator *evaluator = pthread_getspecific(formula->own_evaluator);
    return (struct integrand){
        .at = formula->terms.has_far_constant ? evaluate_scaled : evaluate,
        .scaled_at = evaluate_scaled,
        .hidden = hidden,
        .context = evaluator ? evaluator : add_evaluator(formula, message),
        .bits_needed = bits_needed,
        .precise_at = evaluate_precisely,
        .limit_at = limit_at,
    };
}

bool formula_constant(const char *text, double *value, char message[MESSAGE_SIZE])
{
    char *plain = translate(text, message);
    if (plain == NULL)
        return false;
    pthread_mutex_lock(&parsing);
    muParserHandle_t parser = compile(plain, NULL, message);
    pthread_mutex_unlock(&parsing);
    free(plain);
    if (parser == NULL)
        return false;
    *value = mupEval(parser);
    mupRelease(parser);
    if (isnan(*value))
        (void)snprintf(message, MESSAGE_SIZE, "it is not a number");
    return !isnan(*value);
}
