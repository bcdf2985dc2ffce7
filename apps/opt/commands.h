/* How each source is compiled: from compile_commands.json, or from the command line. */
#pragma once

#include "notes.h"

struct compilation {
    const char *folder, *file; /* both from the root */
    name_list flags;
};

typedef LIST(struct compilation) compilation_list;

/* `database` is the file or its folder, or NULL. With no `files`, all of its C files are taken.
 * `flags` go after its own. Says why if it fails. */
bool list_compilations(struct arena *arena, const char *database, const name_list *files,
                       const name_list *flags, compilation_list *out);
