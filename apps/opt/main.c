/* claims-opt: finds misuse of annotated libraries in C programs, and rewrites calls to them. */
#include "commands.h"
#include "cursor.h"
#include "flow.h"
#include "lower.h"
#include "output.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum exit_code { CLEAN, REPORTED, TROUBLE };

enum { LARGEST_NOTES = 16 << 20 };

static const char HELP[] =
    "usage: claims-opt check|rewrite [OPTION]... [FILE]... [-- COMPILER-FLAG...]\n"
    "Finds misuse of Claims, CBLAS and other annotated libraries in C programs, and\n"
    "rewrites calls to them. What it cannot prove, it leaves alone.\n"
    "\n"
    "  check               print errors, warnings and advice, as a compiler does\n"
    "  rewrite             show each change, with its rule, as a diff\n"
    "\n"
    "  -p, --commands DIR  take flags from DIR/compile_commands.json, and all its C\n"
    "                      files if none is named; without --, the default is . or\n"
    "                      build, if it has one\n"
    "  --notes FILE        read more annotations; may be repeated\n"
    "  --apply             rewrite: change the files\n"
    "  --diff              rewrite: only show the changes, which is the default\n"
    "  --inexact           rewrite: also use rules that change rounding\n"
    "  --help              print this text\n"
    "  --version           print the version\n";

struct opt_request {
    bool rewrites, applies, inexact;
    const char *database, *folder;
    name_list files, flags;
    struct notes notes;
};

static _Noreturn void stop(const char *subject, const char *why)
{
    (void)fprintf(stderr, "claims-opt: %s: %s\n", subject, why);
    exit(TROUBLE);
}

static void add_notes(struct notes *notes, const char *path, const char *text, size_t length)
{
    const char *error = notes_parse(notes, path, text, length);
    if (error != NULL) {
        (void)fprintf(stderr, "%s\n", error);
        exit(TROUBLE);
    }
}

static void read_notes(struct notes *notes, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (file == NULL)
        stop(path, strerror(errno));
    char *text = reallocate(NULL, LARGEST_NOTES);
    const size_t length = fread(text, 1, LARGEST_NOTES, file);
    if (ferror(file) || length == LARGEST_NOTES)
        stop(path, ferror(file) ? strerror(errno) : "annotations must be shorter than 16 MiB");
    (void)fclose(file);
    add_notes(notes, path, text, length);
    free(text);
}

/* Returns whether the compiler's flags were given. */
static bool read_options(int argc, char **argv, struct opt_request *request)
{
    static const struct option OPTIONS[] = {
        {"commands", required_argument, NULL, 'p'}, {"notes", required_argument, NULL, 'n'},
        {"apply", no_argument, NULL, 'a'},          {"diff", no_argument, NULL, 'd'},
        {"inexact", no_argument, NULL, 'i'},        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},        {0}};
    struct arena *arena = &request->notes.arena;
    const char *command = NULL;
    for (int option; (option = getopt_long(argc, argv, "-p:h", OPTIONS, NULL)) != -1;) {
        if (option == 'h' || option == 'v') {
            (void)fputs(option == 'h' ? HELP : "claims-opt " VERSION "\n", stdout);
            exit(CLEAN);
        }
        if (option == '?')
            stop("see --help", "the compiler's flags go after --");
        if (option == 1 && command == NULL)
            command = optarg;
        else if (option == 1)
            APPEND(arena, request->files, optarg);
        else if (option == 'p')
            request->database = optarg;
        else if (option == 'n')
            read_notes(&request->notes, optarg);
        else if (option == 'i')
            request->inexact = true;
        else
            request->applies = option == 'a';
    }
    request->rewrites = command != NULL && strcmp(command, "rewrite") == 0;
    if (command == NULL || (!request->rewrites && strcmp(command, "check") != 0))
        stop("see --help", "the command must be check or rewrite");
    if (request->applies && !request->rewrites)
        stop("--apply", "only rewrite changes files");
    for (int i = optind; i < argc; i++)
        APPEND(arena, request->flags, argv[i]);
    return strcmp(argv[optind - 1], "--") == 0;
}

/* Errors without a position are about flags that only another compiler knows. */
static bool compiles(struct c_program *program, CXTranslationUnit unit)
{
    bool is_sound = true;
    for (unsigned i = 0; i < clang_getNumDiagnostics(unit); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
        const enum CXDiagnosticSeverity severity = clang_getDiagnosticSeverity(diagnostic);
        if (severity == CXDiagnostic_Fatal ||
            (severity == CXDiagnostic_Error &&
             position_of(clang_getDiagnosticLocation(diagnostic)).file != NULL)) {
            const CXString text =
                clang_formatDiagnostic(diagnostic, clang_defaultDiagnosticDisplayOptions());
            (void)fprintf(stderr, "%s\n", string_of(&program->arena, text));
            is_sound = false;
        }
        clang_disposeDiagnostic(diagnostic);
    }
    return is_sound;
}

static bool parse(struct c_program *program, const char *path, struct CXUnsavedFile *instead,
                  unsigned options, CXTranslationUnit *unit)
{
    return clang_parseTranslationUnit2(program->index, path, program->flags.at,
                                       (int)program->flags.count, instead, instead != NULL, options,
                                       unit) == CXError_Success &&
           compiles(program, *unit);
}

/* A replacement may meet a name of the program's, or need a header that it does not include. */
static bool compiles_after(struct c_program *program, const edit_list *edits)
{
    size_t length;
    char *text = edited_text(program, edits, &length);
    struct CXUnsavedFile file = {string_of(&program->arena, clang_getFileName(program->file)), text,
                                 length};
    CXTranslationUnit unit = NULL;
    const bool is_sound = parse(program, file.Filename, &file, 0, &unit);
    clang_disposeTranslationUnit(unit);
    free(text);
    return is_sound;
}

static enum exit_code examine(const struct opt_request *request, struct c_program *program)
{
    lower_program(program);
    analyse_program(program);
    if (!request->rewrites)
        return print_findings(program, request->folder) ? REPORTED : CLEAN;
    const edit_list edits = plan_edits(program);
    const char *path = shown_path(&program->arena, request->folder, program->file);
    if (edits.count > 0 && !compiles_after(program, &edits)) {
        (void)fprintf(stderr,
                      "claims-opt: %s would not compile after its changes, and was left alone\n",
                      path);
        return TROUBLE;
    }
    if (edits.count > 0 && request->applies)
        return apply_edits(program, &edits, path) ? CLEAN : TROUBLE;
    if (edits.count > 0)
        print_diff(program, &edits, path);
    return CLEAN;
}

static enum exit_code process(const struct opt_request *request, CXIndex index,
                              const struct compilation *compilation)
{
    if (chdir(compilation->folder) != 0)
        stop(compilation->folder, strerror(errno));
    struct c_program program = {
        .notes = &request->notes, .index = index, .allows_inexact = request->inexact};
    LIST_FOREACH (flag, compilation->flags)
        APPEND(&program.arena, program.flags, *flag);
    APPEND(&program.arena, program.flags, "-w");
    APPEND(&program.arena, program.flags, "-fparse-all-comments");
    enum exit_code outcome = TROUBLE;
    const unsigned options = request->rewrites ? CXTranslationUnit_DetailedPreprocessingRecord : 0;
    if (parse(&program, compilation->file, NULL, options, &program.unit)) {
        program.file = clang_getFile(program.unit, compilation->file);
        program.text = clang_getFileContents(program.unit, program.file, &program.length);
        program.skipped = clang_getAllSkippedRanges(program.unit);
        outcome = examine(request, &program);
        clang_disposeSourceRangeList(program.skipped);
    } else {
        (void)fprintf(stderr, "claims-opt: %s does not compile with these flags, and was skipped\n",
                      compilation->file);
    }
    clang_disposeTranslationUnit(program.unit);
    arena_free(&program.arena);
    return outcome;
}

int main(int argc, char **argv)
{
    static struct opt_request request;
    struct arena *arena = &request.notes.arena;
    for (const struct shipped_notes *file = SHIPPED_NOTES; file->path != NULL; file++)
        add_notes(&request.notes, file->path, (const char *)file->text, file->length);
    if (!read_options(argc, argv, &request) && request.database == NULL)
        request.database = access("compile_commands.json", F_OK) == 0         ? "."
                           : access("build/compile_commands.json", F_OK) == 0 ? "build"
                                                                              : NULL;
    if (request.database == NULL && request.files.count == 0)
        stop("see --help", "name a file, or with -p the folder of a compile_commands.json");
    request.folder = getcwd(arena_take(arena, PATH_MAX), PATH_MAX);
    if (request.folder == NULL)
        stop("the current folder", strerror(errno));
    compilation_list compilations = {0};
    if (!list_compilations(arena, request.database, &request.files, &request.flags, &compilations))
        return TROUBLE;

    CXIndex index = clang_createIndex(0, 0);
    enum exit_code worst = CLEAN;
    LIST_FOREACH (compilation, compilations) {
        const enum exit_code outcome = process(&request, index, compilation);
        worst = outcome > worst ? outcome : worst;
    }
    clang_disposeIndex(index);
    if (fflush(stdout) != 0 || ferror(stdout))
        stop("standard output", strerror(errno));
    return (int)worst;
}
