/* The words of an annotation file. A mistake jumps to `failed`, with `error` set. */
#pragma once

#include "arena.h"

#include <setjmp.h>
#include <stdbool.h>

enum note_token { TOKEN_END, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SIGN };

struct note_scanner {
    struct arena *arena;
    const char *path, *text, *end;
    const char *start, *next; /* of the current token, and just after it */
    const char *previous;     /* the start of the token before */
    enum note_token token;
    const char *error;
    jmp_buf failed;
};

/* Read the first token. The text ends in a NUL, at `end`. */
void input_begin(struct note_scanner *scanner);

__attribute__((format(printf, 3, 4))) _Noreturn void
input_fail(struct note_scanner *scanner, const char *where, const char *format, ...);
_Noreturn void input_expected(struct note_scanner *scanner, const char *what);

bool input_sees(const struct note_scanner *scanner, const char *word);
bool input_accept(struct note_scanner *scanner, const char *word);
void input_require(struct note_scanner *scanner, const char *word);

/* `what` says what the token is for, if it is missing. */
const char *input_name(struct note_scanner *scanner, const char *what);
const char *input_string(struct note_scanner *scanner, const char *what);
double input_number(struct note_scanner *scanner);

/* C between braces, without them and without the space at its ends. */
const char *input_code(struct note_scanner *scanner);
