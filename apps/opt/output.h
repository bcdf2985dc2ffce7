/* Reports in a compiler's format, and edits as a diff or in the file itself. */
#pragma once

#include "rewrite.h"

/* The file's path from `folder` if it lies there, and otherwise from the root. */
const char *shown_path(struct arena *arena, const char *folder, CXFile file);

/* Returns whether there was an error or a warning. */
bool print_findings(struct c_program *program, const char *folder);

void print_diff(struct c_program *program, const edit_list *edits, const char *path);

/* Replaces the file atomically. Says why if it cannot. */
bool apply_edits(struct c_program *program, const edit_list *edits, const char *path);

/* The whole file after the edits. The caller frees it. */
char *edited_text(const struct c_program *program, const edit_list *edits, size_t *length);
