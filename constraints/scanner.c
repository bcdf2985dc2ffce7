#include "constraints/scanner.h"

#include "base/error.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_in_word(char c)
{
    return (lower(c) >= 'a' && lower(c) <= 'z') || is_digit(c) || c == '_';
}

/* Also the blanks that come with text from editors and web pages, in UTF-8. */
static size_t blank_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] < 0x80)
        return at[0] == ' ' || (at[0] >= '\t' && at[0] <= '\r');
    if (at[0] == 0xc2 && at[1] == 0xa0) /* no-break space */
        return 2;
    if (at[0] == 0xe2 && at[1] == 0x80 && ((at[2] >= 0x80 && at[2] <= 0x8b) || at[2] == 0xaf))
        return 3; /* typographic spaces, from en quad to zero-width, and narrow no-break */
    return strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
}

static void move_to(struct scanner *scanner, const char *at)
{
    for (size_t length; (length = blank_length(at)) > 0;)
        at += length;
    scanner->at = at;
}

struct scanner scanner_start(const char *text)
{
    struct scanner scanner = {.text = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? text + 3 : text};
    move_to(&scanner, text);
    return scanner;
}

/* The end of `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    for (; *prefix != '\0'; text++, prefix++)
        if (lower(*text) != lower(*prefix))
            return NULL;
    return text;
}

bool scan_sign(struct scanner *scanner, const char *sign)
{
    const char *end = after(scanner->at, sign);
    if (end != NULL)
        move_to(scanner, end);
    return end != NULL;
}

bool scan_word(struct scanner *scanner, const char *word)
{
    const char *end = after(scanner->at, word);
    if (end == NULL || is_in_word(*end))
        return false;
    move_to(scanner, end);
    return true;
}

bool scan_name(struct scanner *scanner, const struct named *names, uint64_t *value)
{
    for (; names->name != NULL; names++) {
        if (scan_word(scanner, names->name)) {
            *value = names->value;
            return true;
        }
    }
    return false;
}

/* False if they overflow. */
static bool read_digits(const char **at, uint64_t *number)
{
    for (*number = 0; is_digit(**at); ++*at)
        if (__builtin_mul_overflow(*number, 10U, number) ||
            __builtin_add_overflow(*number, (unsigned)(**at - '0'), number))
            return false;
    return true;
}

claim_status scan_count(struct scanner *scanner, const char *what, unsigned *out)
{
    const char *end = scanner->at;
    uint64_t number;
    if (!read_digits(&end, &number) || number >= UINT_MAX)
        return FAIL(CLAIM_INVALID, "the number is too large");
    if (end == scanner->at || *end == '.')
        return scanner_expected(scanner, what);
    *out = (unsigned)number;
    move_to(scanner, end);
    return CLAIM_OK;
}

static double read_fraction(const char **at)
{
    double digits = 0, scale = 1;
    for (; is_digit(**at); ++*at) {
        if (scale < 1e18) {
            digits = digits * 10 + (**at - '0');
            scale *= 10;
        }
    }
    return digits / scale;
}

claim_status scan_quantity(struct scanner *scanner, const struct named *units, const char *what,
                           uint64_t *out)
{
    const char *start = scanner->at, *end = start;
    if (!is_digit(start[start[0] == '.']))
        return scanner_expected(scanner, what);
    uint64_t whole, unit = units->value;
    if (!read_digits(&end, &whole))
        return FAIL(CLAIM_INVALID, "the number is too large");
    end += *end == '.';
    double fraction = read_fraction(&end);
    move_to(scanner, end);
    if (end[0] == ',' && is_digit(end[1]))
        return FAIL(CLAIM_INVALID, "a number has no comma; write decimals with a point, as in 1.5");
    if (!scan_name(scanner, units, &unit) && is_in_word(*scanner->at))
        return scanner_expected(scanner, what);
    if (__builtin_mul_overflow(whole, unit, out) ||
        __builtin_add_overflow(*out, (uint64_t)llround(fraction * (double)unit), out)) {
        scanner->at = start;
        return FAIL(CLAIM_INVALID, "the number is too large");
    }
    return CLAIM_OK;
}

/* It quotes only printable ASCII, which is safe on any terminal. */
claim_status scanner_expected(const struct scanner *scanner, const char *what)
{
    enum { LONGEST_QUOTE = 40 };
    const char *at = scanner->at;
    if (*at == '\0')
        return FAIL(CLAIM_INVALID, "expected %s but the text ends", what);
    if (*at < ' ' || *at > '~')
        return FAIL(CLAIM_INVALID, "expected %s but found a character that starts with byte 0x%02x",
                    what, (unsigned char)*at);
    int length = 1;
    if (is_in_word(*at) || *at == '-')
        while (length < LONGEST_QUOTE && (is_in_word(at[length]) || at[length] == '.'))
            length++;
    return FAIL(CLAIM_INVALID, "expected %s but found \"%.*s\"", what, length, at);
}

void scanner_locate_error(const struct scanner *scanner)
{
    unsigned position = 1, line = 1, column = 1;
    for (const char *at = scanner->text; at < scanner->at; at++) {
        bool starts_character = ((unsigned char)*at & 0xc0) != 0x80;
        position += starts_character;
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + starts_character;
    }
    if (line == 1)
        error_record("at position %u of the constraint: %s", position, claim_error());
    else
        error_record("at position %u (line %u, column %u) of the constraint: %s", position, line,
                     column, claim_error());
}
