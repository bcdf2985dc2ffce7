#include "commands.h"

#include "cursor.h"

#include <clang-c/CXCompilationDatabase.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *resolve(struct arena *arena, const char *folder, const char *path)
{
    return realpath(*path == '/' ? path : arena_print(arena, "%s/%s", folder, path),
                    arena_take(arena, PATH_MAX));
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && strcmp(strchr(text, '\0') - strlen(end), end) == 0;
}

/* All but the compiler, the source, and what would write files or load code. */
static name_list flags_of(struct arena *arena, CXCompileCommand command, const char *folder,
                          const char *file)
{
    name_list flags = {0};
    bool has_begun = false;
    for (unsigned i = 0; i < clang_CompileCommand_getNumArgs(command); i++) {
        const char *flag = string_of(arena, clang_CompileCommand_getArg(command, i));
        const char *path = *flag == '-' ? NULL : resolve(arena, folder, flag);
        has_begun |= *flag == '-';
        if (strcmp(flag, "-o") == 0 || strcmp(flag, "-Xclang") == 0 ||
            (strncmp(flag, "-M", 2) == 0 && strlen(flag) == 3 && strchr("FTQJ", flag[2]) != NULL))
            i++;
        else if (has_begun && strncmp(flag, "-M", 2) != 0 && strncmp(flag, "-Wp,-M", 6) != 0 &&
                 strncmp(flag, "-fplugin", 8) != 0 && strncmp(flag, "-save-temps", 11) != 0 &&
                 strcmp(flag, "--") != 0 && (path == NULL || strcmp(path, file) != 0))
            APPEND(arena, flags, flag);
    }
    return flags;
}

static const struct compilation *find(const compilation_list *list, const char *file)
{
    LIST_FOREACH (compilation, *list)
        if (strcmp(compilation->file, file) == 0)
            return compilation;
    return NULL;
}

static bool read_database(struct arena *arena, const char *path, compilation_list *out)
{
    static const char NAME[] = "compile_commands.json";
    const char *folder = ends_with(path, NAME)
                             ? arena_print(arena, "%.*s.", (int)(strlen(path) - strlen(NAME)), path)
                             : path;
    const char *json = arena_print(arena, "%s/%s", folder, NAME);
    if (access(json, R_OK) != 0) {
        (void)fprintf(stderr, "claims-opt: cannot read %s: %s\n", json, strerror(errno));
        return false;
    }
    CXCompilationDatabase_Error error;
    CXCompilationDatabase database = clang_CompilationDatabase_fromDirectory(folder, &error);
    CXCompileCommands all = clang_CompilationDatabase_getAllCompileCommands(database);
    for (unsigned i = 0; i < clang_CompileCommands_getSize(all); i++) {
        CXCompileCommand command = clang_CompileCommands_getCommand(all, i);
        const char *in =
            resolve(arena, folder, string_of(arena, clang_CompileCommand_getDirectory(command)));
        const char *name = string_of(arena, clang_CompileCommand_getFilename(command));
        const char *file = in == NULL ? NULL : resolve(arena, in, name);
        if (file != NULL && ends_with(file, ".c") && find(out, file) == NULL)
            APPEND(arena, *out, (struct compilation){in, file, flags_of(arena, command, in, file)});
    }
    clang_CompileCommands_dispose(all);
    clang_CompilationDatabase_dispose(database);
    if (out->count == 0)
        (void)fprintf(stderr, "claims-opt: %s is malformed, or lists no C file that exists\n",
                      json);
    return out->count > 0;
}

bool list_compilations(struct arena *arena, const char *database, const name_list *files,
                       const name_list *flags, compilation_list *out)
{
    compilation_list known = {0};
    if (database != NULL && !read_database(arena, database, &known))
        return false;
    if (files->count == 0)
        *out = known;
    LIST_FOREACH (name, *files) {
        const char *file = resolve(arena, ".", *name), *why = NULL;
        const struct compilation *listed = file == NULL ? NULL : find(&known, file);
        if (file == NULL || access(file, R_OK) != 0)
            why = strerror(errno);
        else if (!ends_with(file, ".c") && !ends_with(file, ".h"))
            why = "only C is read, from files that end in .c or .h";
        else if (database != NULL && listed == NULL)
            why = "compile_commands.json does not list it; give its flags after --";
        if (why != NULL) {
            (void)fprintf(stderr, "claims-opt: %s: %s\n", *name, why);
            return false;
        }
        APPEND(arena, *out,
               listed != NULL ? *listed
                              : (struct compilation){resolve(arena, ".", "."), .file = file});
    }
    LIST_FOREACH (compilation, *out)
        LIST_FOREACH (flag, *flags)
            APPEND(arena, compilation->flags, *flag);
    return true;
}
