/* What libclang's C interface leaves to its user: children, types and operators. */
#pragma once

#include "program.h"

typedef LIST(CXCursor) cursor_list;

cursor_list cursor_children(struct arena *arena, CXCursor cursor);
cursor_list type_fields(struct arena *arena, CXType type);

/* Disposes of the string. */
const char *string_of(struct arena *arena, CXString string);

/* In a macro's argument, where that is written; in its body, where the macro is used. */
struct position position_of(CXSourceLocation location);
struct position cursor_begin(CXCursor cursor);
struct position cursor_end(CXCursor cursor);

/* Whether the type, or a typedef on the way to it, has one of these names. */
bool type_is_named(struct c_program *program, CXType type, const name_list *names);
bool type_is_array(CXType type);

/* Arrays and functions count as the pointers that they decay to. */
struct c_shape shape_of(struct c_program *program, CXType written);

/* The first token as it is spelt, which may be in a macro. */
const char *cursor_first_token(struct c_program *program, CXCursor cursor);

/* The text between two positions, without space and comments; "" if it is long or a macro hides it.
 */
const char *text_between(struct c_program *program, struct position from, struct position to);

CXCursor cursor_without_parentheses(struct arena *arena, CXCursor cursor);
bool cursor_is_lvalue(struct c_program *program, CXCursor cursor);

/* The value of a constant expression, if a double holds it exactly. */
bool cursor_constant(CXCursor cursor, double *out);
