#include "formula.h"

#include "grammar.h"

#include <math.h>
#include <muParserDLL.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

/* A muparser handle serves one thread at a time. `x` is written for every evaluation, so it must
 * not share a cache line with another thread's. */
struct evaluator {
    alignas(128) double x;
    muParserHandle_t parser;
    struct evaluator *next;
};

struct formula {
    char *text;
    pthread_key_t own_evaluator;
    struct evaluator *evaluators;
};

/* muparser's handles share a buffer for messages. Also guards the lists of evaluators. */
static pthread_mutex_t parsing = PTHREAD_MUTEX_INITIALIZER;

static double secant(double x)
{
    return 1 / cos(x);
}

static double cosecant(double x)
{
    return 1 / sin(x);
}

static double cotangent(double x)
{
    return 1 / tan(x);
}

static double hyperbolic_secant(double x)
{
    return 1 / cosh(x);
}

/* lgamma() writes a global. */
static double log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

static void define_names(muParserHandle_t parser)
{
    /* muparser lacks these, or computes them with formulas that cancel. */
    static const struct {
        const char *name;
        double (*function)(double);
    } functions[] = {
        {"asinh", asinh},
        {"acosh", acosh},
        {"atanh", atanh},
        {"arcsin", asin},
        {"arccos", acos},
        {"arctan", atan},
        {"sec", secant},
        {"csc", cosecant},
        {"cot", cotangent},
        {"sech", hyperbolic_secant},
        {"fabs", fabs},
        {"cbrt", cbrt},
        {"expm1", expm1},
        {"log1p", log1p},
        {"log2", log2},
        {"erf", erf},
        {"erfc", erfc},
        {"gamma", tgamma},
        {"lgamma", log_gamma},
        {"floor", floor},
        {"ceil", ceil},
        {"j0", j0},
        {"j1", j1},
    };
    static const struct {
        const char *name;
        double value;
    } constants[] = {
        {"pi", M_PI},      {"_pi", M_PI},          {"e", M_E},
        {"inf", INFINITY}, {"infinity", INFINITY}, {"oo", INFINITY},
    };
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        mupDefineFun1(parser, functions[i].name, functions[i].function, true);
    mupDefineFun2(parser, "pow", pow, true);
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        mupDefineConst(parser, constants[i].name, constants[i].value);
}

static void explain(muParserHandle_t parser, char message[MESSAGE_SIZE])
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
    (void)snprintf(message, MESSAGE_SIZE, "%.160s%s", mupGetErrorMsg(parser), hint);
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
        explain(parser, message);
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

static struct evaluator *add_evaluator(struct formula *formula, char message[MESSAGE_SIZE])
{
    struct evaluator *evaluator = aligned_alloc(alignof(struct evaluator), sizeof *evaluator);
    if (evaluator == NULL)
        return NULL;
    evaluator->x = 0;
    pthread_mutex_lock(&parsing);
    evaluator->parser = compile(formula->text, &evaluator->x, message);
    if (evaluator->parser != NULL) {
        evaluator->next = formula->evaluators;
        formula->evaluators = evaluator;
    } else {
        free(evaluator);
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
    if (formula->text != NULL && add_evaluator(formula, message) != NULL)
        return formula;
    formula_destroy(formula);
    return NULL;
}

void formula_destroy(struct formula *formula)
{
    while (formula->evaluators != NULL) {
        struct evaluator *evaluator = formula->evaluators;
        formula->evaluators = evaluator->next;
        mupRelease(evaluator->parser);
        free(evaluator);
    }
    pthread_key_delete(formula->own_evaluator);
    free(formula->text);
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

struct integrand formula_here(struct formula *formula)
{
    char message[MESSAGE_SIZE];
    struct evaluator *evaluator = pthread_getspecific(formula->own_evaluator);
    return (struct integrand){evaluate, evaluator ? evaluator : add_evaluator(formula, message)};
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
