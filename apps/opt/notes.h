/* Annotations: what the calls of a library mean. docs/annotations.md has the language. */
#pragma once

#include "arena.h"

#include <stdbool.h>

enum { MOST_PROPERTIES = 16, MOST_VALUES = 15, MOST_PARAMETERS = 64, MOST_VARIANTS = 16 };

/* Parameters are named by their index, or by one of these. */
enum { NO_PARAMETER = -1, RESULT = -2, HERE = -3 };

typedef LIST(const char *) name_list;

struct property {
    const char *name;
    name_list values;
    const char *at_end[MOST_VALUES]; /* the error if an activity ends with that value */
    bool until_written;
};

/* That a property of a parameter's object has a value. */
struct setting {
    int parameter;
    size_t property, value;
};

struct operand {
    int parameter; /* NO_PARAMETER for the number */
    double number;
};

enum condition_kind {
    IF_BOTH,
    IF_EITHER,
    IF_IS,
    IF_MAY_BE,
    IF_EQUAL,
    IF_UNEQUAL,
    IF_LESS,
    IF_AT_MOST,
    IF_PRIVATE,
    IF_COUNTER,
    IF_HOLDS_POINTER,
};

struct condition {
    enum condition_kind kind;
    const struct condition *left, *right;
    struct operand a, b;
    struct setting setting;
};

enum clause_kind {
    READS,
    WRITES,
    KEEPS,
    IGNORES,
    DESTROYS,
    CREATES,
    RETURNS_PART,
    SETS,
    SYNCHRONISES,
    UNKNOWN,
    CALLS,
    STARTS,
    REPORT,
    REMOVE,
    REPLACE,
    SELECT,
};

struct passed {
    int parameter;
    int count; /* for `parts of parameter[count]`; otherwise NO_PARAMETER */
};

struct helper_code {
    const char *name, *text;
};

struct clause {
    enum clause_kind kind;
    int parameter;
    int owner;              /* CREATES */
    struct setting setting; /* SETS, and STARTS if its parameter is HERE */
    LIST(struct passed) passed;
    const char *message; /* REPORT; for CREATES, that of a leak */

    /* Reports and rules. */
    const char *name, *severity;
    const struct condition *when; /* NULL means always */
    name_list parameters;
    bool inexact;
    int only_written, until_destroyed;
    const char *finally;
    name_list variants; /* C; a replacement has one */
    const char *key;
    unsigned every;
    struct helper_code code;
};

struct procedure {
    const char *name;
    int arity; /* -1 if any number of arguments will do */
    LIST(const struct clause *) clauses;
};

struct named_constant {
    const char *name;
    double number;
};

struct notes {
    struct arena arena;
    name_list handles, statuses;
    LIST(struct named_constant) constants;
    LIST(struct property) properties;
    LIST(struct helper_code) codes;
    LIST(struct procedure) procedures;
};

/* Add a file's annotations. Returns NULL, or "PATH:LINE:COLUMN: error: CAUSE". */
const char *notes_parse(struct notes *notes, const char *path, const char *text, size_t length);

struct procedure *notes_procedure(const struct notes *notes, const char *name);

/* Its index, or -1. */
int name_index(const name_list *names, const char *name);

/* The files that are built into the program. The last has no path. */
extern const struct shipped_notes {
    const char *path;
    const unsigned char *text;
    size_t length;
} SHIPPED_NOTES[];
