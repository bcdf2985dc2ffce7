#include "grammar.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A NAME is x or a constant. */
enum token_kind { OPERATOR, COMPARISON, NUMBER, NAME, FUNCTION, OPENING, CLOSING };

struct formula_token {
    enum token_kind kind;
    const char *text;
    size_t length;
};

/* What has been read inside a pair of brackets. */
struct bracket_level {
    bool has_comparison; /* in this operand of && || ? : or a comma */
    bool is_logical;     /* this operand follows && or || */
    bool is_ambiguous;   /* the last operator was / or ^, as in 1/2x and e^2x */
};

static const char digits[] = "0123456789";

static size_t number_length(const char *text)
{
    const size_t mantissa = strspn(text, ".0123456789");
    if (text[mantissa] != 'e')
        return mantissa;
    const size_t sign = text[mantissa + 1] == '+' || text[mantissa + 1] == '-';
    const size_t exponent = strspn(text + mantissa + 1 + sign, digits);
    return exponent > 0 ? mantissa + 1 + sign + exponent : mantissa;
}

static bool spells(struct formula_token token, const char *word)
{
    return token.length == strlen(word) && strncmp(token.text, word, token.length) == 0;
}

static struct formula_token read_token(const char *text)
{
    if (isdigit((unsigned char)*text) || *text == '.')
        return (struct formula_token){NUMBER, text, number_length(text)};
    if (strchr("<>=!", *text) != NULL)
        return (struct formula_token){COMPARISON, text, text[1] == '=' ? 2 : 1};
    if (*text == '(' || *text == ')')
        return (struct formula_token){*text == '(' ? OPENING : CLOSING, text, 1};
    struct formula_token word = {FUNCTION, text,
                                 strspn(text, "abcdefghijklmnopqrstuvwxyz_0123456789")};
    if (word.length == 0)
        return (struct formula_token){OPERATOR, text, 1};
    if (spells(word, "x") || spells(word, "pi") || spells(word, "e") || spells(word, "inf") ||
        spells(word, "infinity") || spells(word, "oo") || *text == '_')
        word.kind = NAME;
    return word;
}

static bool ends_value(struct formula_token token)
{
    return token.kind == NUMBER || token.kind == NAME || token.kind == CLOSING;
}

static bool is_product(struct formula_token left, struct formula_token right)
{
    /* 2e-x and 1e -3 may be numbers with a slip in them. */
    if (left.kind == NUMBER && spells(right, "e") && right.text[1] != '^')
        return false;
    return ends_value(left) &&
           (right.kind == NAME || right.kind == FUNCTION || right.kind == OPENING);
}

/* False for a second comparison: muparser would take 0<x<1 for (0<x)<1. */
static bool note_operator(struct bracket_level *level, struct formula_token before,
                          struct formula_token token)
{
    const bool is_sign = strchr("+-", *token.text) != NULL && !ends_value(before);
    /* The fault in sin^2(x) is another, which muparser names. */
    if (!is_sign && before.kind != FUNCTION)
        level->is_ambiguous = strchr("/^", *token.text) != NULL;
    if (strchr("&|?:,", *token.text) != NULL)
        level->has_comparison = false;
    if (token.kind != COMPARISON)
        return true;
    const bool is_first = !level->has_comparison;
    level->has_comparison = true;
    return is_first;
}

/* muparser cuts constant operands of && and || to whole numbers, so that 0.5 would be false. If
 * `token` ends such an operand, this turns that into a comparison. */
static char *end_operand(struct bracket_level *level, struct formula_token before,
                         struct formula_token token, char *out)
{
    if (strchr("&|?:,)", *token.text) == NULL)
        return out;
    const bool is_logical = *token.text == '&' || *token.text == '|';
    if ((is_logical || level->is_logical) && !level->has_comparison && ends_value(before))
        out = stpcpy(out, "!=0");
    level->is_logical = is_logical;
    return out;
}

/* Returns why the formula is refused, or NULL. Other faults are left for muparser to find. */
static const char *rewrite(const char *next, struct bracket_level *levels, char *out)
{
    size_t depth = 0;
    struct formula_token before = {OPERATOR, "", 0};
    while (*next != '\0') {
        if (*next == ' ') {
            *out++ = *next++;
            continue;
        }
        const struct formula_token token = read_token(next);
        if (is_product(before, token)) {
            if (levels[depth].is_ambiguous)
                return "a product after / or ^ has two readings; write 1/2*x or 1/(2*x) for 1/2x";
            *out++ = '*';
        }
        out = end_operand(&levels[depth], before, token, out);
        if (token.kind == OPENING)
            levels[++depth] = (struct bracket_level){0};
        else if (token.kind == CLOSING)
            depth -= depth > 0;
        else if (token.kind <= COMPARISON && !note_operator(&levels[depth], before, token))
            return "comparisons do not chain; write 0<x && x<1 for 0<x<1";
        out = mempcpy(out, next, token.length);
        next += token.length;
        before = token;
    }
    end_operand(&levels[depth], before, (struct formula_token){OPERATOR, "", 0}, out);
    return NULL;
}

char *regrammar(const char *plain, char message[MESSAGE_SIZE])
{
    const size_t length = strlen(plain);
    struct bracket_level *levels = calloc(length + 1, sizeof *levels);
    char *out = calloc(4 * length + 1, 1);
    const char *fault = levels && out ? rewrite(plain, levels, out) : "out of memory";
    free(levels);
    if (fault == NULL)
        return out;
    (void)snprintf(message, MESSAGE_SIZE, "%s", fault);
    free(out);
    return NULL;
}
