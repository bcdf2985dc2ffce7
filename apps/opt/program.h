/* One translation unit, lowered to small trees in which loads, stores and jumps are explicit. */
#pragma once

#include "notes.h"

#include <clang-c/Index.h>
#include <limits.h>
#include <stdint.h>

#define ANY_OFFSET LONG_MIN

enum shape_class { NOTHING, INTEGER, REAL, POINTER, HANDLE, RECORD };

/* What the analysis needs of a type. */
struct c_shape {
    enum shape_class class;
    bool is_signed, is_bool;
    bool points_to_const, points_to_function, points_to_record;
    long size; /* negative if it is not known */
    long pointee_size;
};

enum tree_kind {
    /* Expressions. */
    N_CONSTANT,
    N_OPAQUE,   /* some value computed from the children, each of which may be evaluated */
    N_ANYTHING, /* the same, and it acts as an unknown call does */
    N_VARIABLE, /* its address */
    N_FUNCTION,
    N_LOAD,   /* address */
    N_OFFSET, /* pointer, index: the pointer plus `number` bytes times the index */
    N_STORE,  /* address, value */
    N_UPDATE, /* address, operand: as += and ++ do */
    N_CAST,
    N_BINARY,
    N_NOT,
    N_AND,
    N_OR,
    N_CHOICE,   /* condition, then, else; also the if statement */
    N_SEQUENCE, /* the value is the last child's */
    N_CALL,     /* callee, arguments */
    /* Statements. */
    N_BLOCK,
    N_LOOP,   /* condition, body, step, condition after the body */
    N_SWITCH, /* value, body */
    N_CASE,   /* its value, if that is one known constant */
    N_DEFAULT,
    N_BREAK,
    N_CONTINUE,
    N_RETURN,
    N_GOTO,
    N_LABEL,
};

struct c_variable {
    CXCursor cursor;
    bool is_static;
    unsigned id; /* of its memory in the block that is being analysed */
};

struct position {
    CXFile file;
    unsigned line, column, offset;
};

/* A call as it is written. A macro may expand it more than once. */
struct site {
    struct position at;
    CXCursor cursor;
    const struct function *caller;
    const char *name;
    unsigned end;
    bool is_editable; /* its name and parentheses stand in the main file, in no macro's body */
    bool is_pure;     /* its arguments have no effects */

    /* A rule applies if it was the first to hold at every visit. */
    const struct clause *rule;
    bool is_visited, is_refuted;
    /* For a destroying call: where its objects were made, if that was always one site. */
    struct site *creator;
    bool has_other_creator;
};

struct node {
    enum tree_kind kind;
    struct c_shape shape;
    LIST(struct node *) kids;
    double number;
    char sign[3];                /* N_BINARY */
    struct c_variable *variable; /* N_VARIABLE; for N_LOOP, what its step counts up */
    struct function *function;
    struct site *site;
    LIST(struct c_variable *) locals; /* N_BLOCK */
    const char *label;
    struct position at; /* N_RETURN, and the end of N_BLOCK */
};

struct function {
    CXCursor cursor;
    const char *name;
    const struct procedure *procedure;
    bool is_defined, never_returns, returns_status;
    struct node *body; /* NULL if it uses something that the analysis cannot follow */
    LIST(struct node *) parameters;

    bool has_unknown_callers, is_analysed, is_running;
    LIST(const struct clause *) starters;
    size_t starters_analysed;
};

struct finding {
    struct position at, cause_at;
    const char *severity, *name, *message, *cause;
};

struct c_program {
    struct arena arena;
    const struct notes *notes;
    CXIndex index;
    name_list flags;
    CXTranslationUnit unit;
    CXFile file;
    const char *text; /* of the main file */
    size_t length;
    bool allows_inexact;
    CXSourceRangeList *skipped; /* by #if. They are only recorded for a rewrite */
    bool has_hidden_calls;      /* some function could not be lowered */
    LIST(struct function *) functions;
    LIST(struct c_variable *) statics;
    LIST(struct site *) sites;
    LIST(struct finding) findings;
};
