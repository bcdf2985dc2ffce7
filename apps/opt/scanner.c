#include "scanner.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_QUOTE = 40 };

void input_fail(struct note_scanner *scanner, const char *where, const char *format, ...)
{
    size_t line = 1, column = 1;
    for (const char *at = scanner->text; at < where; at++) {
        const bool ends_line = *at == '\n' || (*at == '\r' && at[1] != '\n');
        line += ends_line;
        column = ends_line ? 1 : column + 1;
    }
    va_list values;
    va_start(values, format);
    const char *cause = arena_vprint(scanner->arena, format, values);
    va_end(values);
    scanner->error =
        arena_print(scanner->arena, "%s:%zu:%zu: error: %s", scanner->path, line, column, cause);
    longjmp(scanner->failed, 1);
}

void input_expected(struct note_scanner *scanner, const char *what)
{
    const int length = (int)(scanner->next - scanner->start);
    if (scanner->token == TOKEN_END)
        input_fail(scanner, scanner->previous, "expected %s, but the file ends", what);
    if (scanner->token == TOKEN_STRING)
        input_fail(scanner, scanner->start, "expected %s, but found a message", what);
    input_fail(scanner, scanner->start, "expected %s, but found '%.*s'", what,
               length < LONGEST_QUOTE ? length : LONGEST_QUOTE, scanner->start);
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *after_comment(struct note_scanner *scanner, const char *at)
{
    if (begins(at, "//"))
        return at + strcspn(at, "\r\n");
    if (!begins(at, "/*"))
        return at;
    const char *end = strstr(at + 2, "*/");
    if (end == NULL)
        input_fail(scanner, at, "this comment is never closed");
    return end + 2;
}

static const char *after_space(struct note_scanner *scanner, const char *at)
{
    for (const char *before = NULL; at != before;) {
        before = at;
        at = after_comment(scanner, at + strspn(at, " \t\r\n\f"));
        if (*at == '#')
            at += strcspn(at, "\r\n");
        else if (begins(at, "\xEF\xBB\xBF")) /* a byte order mark */
            at += 3;
        else if (begins(at, "\xC2\xA0")) /* a no-break space */
            at += 2;
    }
    return at;
}

static bool is_letter(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

static const char *after_string(struct note_scanner *scanner, const char *start)
{
    const char *at = start + 1;
    for (; *at != '"'; at++)
        if (iscntrl((unsigned char)*at))
            input_fail(scanner, start, "a message must end with \" on its line, and have no tabs");
    return at + 1;
}

static void advance(struct note_scanner *scanner)
{
    const char *at = after_space(scanner, scanner->next);
    scanner->previous = scanner->start;
    scanner->start = at;
    scanner->token = TOKEN_SIGN;
    if (at == scanner->end) {
        scanner->token = TOKEN_END;
    } else if (isdigit((unsigned char)at[*at == '-'])) {
        char *end;
        (void)strtod(at, &end);
        at = end;
        scanner->token = TOKEN_NUMBER;
    } else if (is_letter(*at)) {
        while (is_letter(*at) || (*at == '-' && is_letter(at[1])))
            at++;
        scanner->token = TOKEN_NAME;
    } else if (*at == '"') {
        at = after_string(scanner, at);
        scanner->token = TOKEN_STRING;
    } else if (begins(at, "...")) {
        at += 3;
    } else if (begins(at, "&&") || begins(at, "||") || (strchr("=!<>", *at) && at[1] == '=')) {
        at += 2;
    } else if (ispunct((unsigned char)*at)) {
        at++;
    } else {
        input_fail(scanner, at, "the byte 0x%02X belongs in a message or a comment; quotes are \"",
                   (unsigned char)*at);
    }
    scanner->next = at;
}

void input_begin(struct note_scanner *scanner)
{
    scanner->start = scanner->next = scanner->text;
    const char *nul = scanner->text + strlen(scanner->text);
    if (nul != scanner->end)
        input_fail(scanner, nul, "the file has a zero byte; save it as UTF-8, not UTF-16");
    advance(scanner);
}

bool input_sees(const struct note_scanner *scanner, const char *word)
{
    return (size_t)(scanner->next - scanner->start) == strlen(word) && begins(scanner->start, word);
}

bool input_accept(struct note_scanner *scanner, const char *word)
{
    if (!input_sees(scanner, word))
        return false;
    advance(scanner);
    return true;
}

void input_require(struct note_scanner *scanner, const char *word)
{
    if (!input_accept(scanner, word))
        input_expected(scanner, arena_print(scanner->arena, "'%s'", word));
}

static const char *take(struct note_scanner *scanner, enum note_token token, const char *what)
{
    if (scanner->token != token)
        input_expected(scanner, what);
    const size_t quote = token == TOKEN_STRING;
    const char *text = arena_text(scanner->arena, scanner->start + quote,
                                  (size_t)(scanner->next - scanner->start) - 2 * quote);
    advance(scanner);
    return text;
}

const char *input_name(struct note_scanner *scanner, const char *what)
{
    return take(scanner, TOKEN_NAME, what);
}

const char *input_string(struct note_scanner *scanner, const char *what)
{
    return take(scanner, TOKEN_STRING, what);
}

double input_number(struct note_scanner *scanner)
{
    return strtod(take(scanner, TOKEN_NUMBER, "a number"), NULL);
}

static const char *after_literal(const char *at)
{
    const char quote = *at++;
    while (*at != '\0' && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
    return at + (*at == quote);
}

const char *input_code(struct note_scanner *scanner)
{
    if (!input_sees(scanner, "{"))
        input_expected(scanner, "C between { and }");
    const char *begin = scanner->next, *at = begin;
    for (size_t depth = 1; depth > 0;) {
        const char *after =
            *at == '"' || *at == '\'' ? after_literal(at) : after_comment(scanner, at);
        if (*after == '\0')
            input_fail(scanner, scanner->start, "this { is never closed");
        if (after == at)
            depth = depth + (*at == '{') - (*at == '}');
        at = after == at ? at + 1 : after;
    }
    scanner->next = at--;
    while (begin < at && isspace((unsigned char)*begin))
        begin++;
    while (begin < at && isspace((unsigned char)at[-1]))
        at--;
    char *code = arena_take(scanner->arena, (size_t)(at - begin) + 1);
    for (char *to = code; begin < at; begin++)
        if (!begins(begin, "\r\n"))
            *to++ = (char)(*begin == '\r' ? '\n' : *begin);
    advance(scanner);
    return code;
}
