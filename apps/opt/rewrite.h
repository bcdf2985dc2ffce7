/* The changes to the main file's text that its sites' rules ask for. */
#pragma once

#include "program.h"

struct text_edit {
    size_t begin, end;
    const char *text, *rule;
    struct position at;
    bool is_main; /* the call that the rule is about, and not what goes with it */
};

/* In the order of the text, and none overlaps another. */
typedef LIST(struct text_edit) edit_list;

edit_list plan_edits(struct c_program *program);
