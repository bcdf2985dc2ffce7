#include "output.h"

#include "cursor.h"

#include <claims/file.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { CONTEXT_LINES = 3 };

const char *shown_path(struct arena *arena, const char *folder, CXFile file)
{
    const char *name = string_of(arena, clang_getFileName(file));
    char *path = arena_take(arena, PATH_MAX + strlen(name));
    if (realpath(name, path) == NULL)
        memcpy(path, name, strlen(name) + 1);
    const size_t length = strlen(folder);
    if (strncmp(path, folder, length) == 0 && path[length] == '/')
        path += length + 1;
    for (char *at = path; *at != '\0'; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    return path;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->at.offset != b->at.offset)
        return a->at.offset < b->at.offset ? -1 : 1;
    const int order = strcmp(a->message, b->message);
    return order != 0 ? order
                      : (a->cause_at.offset > b->cause_at.offset) -
                            (a->cause_at.offset < b->cause_at.offset);
}

static void print_position(struct c_program *program, const char *folder, struct position at)
{
    printf("%s:%u:%u: ", shown_path(&program->arena, folder, at.file), at.line, at.column);
}

bool print_findings(struct c_program *program, const char *folder)
{
    if (program->findings.count > 0)
        qsort(program->findings.at, program->findings.count, sizeof *program->findings.at,
              compare_findings);
    bool is_faulty = false;
    LIST_FOREACH (finding, program->findings) {
        if (finding > program->findings.at && finding[-1].at.offset == finding->at.offset &&
            clang_File_isEqual(finding[-1].at.file, finding->at.file) &&
            strcmp(finding[-1].message, finding->message) == 0)
            continue;
        const bool is_advice = strcmp(finding->severity, "advice") == 0;
        is_faulty |= !is_advice;
        print_position(program, folder, finding->at);
        printf("%s: %s [%s]\n", is_advice ? "note" : finding->severity, finding->message,
               finding->name);
        if (finding->cause != NULL) {
            print_position(program, folder, finding->cause_at);
            printf("note: %s\n", finding->cause);
        }
    }
    return is_faulty;
}

/* The text from `begin` to `end` with these edits, in the file's own line endings. */
static char *edited(const struct c_program *program, const struct text_edit *edits, size_t count,
                    size_t begin, size_t end, size_t *length)
{
    const char *first_break = strchr(program->text, '\n');
    const bool has_returns = first_break > program->text && first_break[-1] == '\r';
    size_t room = end - begin;
    for (size_t i = 0; i < count; i++)
        room += 2 * strlen(edits[i].text);
    char *text = reallocate(NULL, room), *to = text;
    for (size_t i = 0; i < count; begin = edits[i++].end) {
        to = mempcpy(to, program->text + begin, edits[i].begin - begin);
        for (const char *from = edits[i].text; *from != '\0'; *to++ = *from++)
            if (*from == '\n' && has_returns)
                *to++ = '\r';
    }
    *length = (size_t)((char *)mempcpy(to, program->text + begin, end - begin) - text);
    return text;
}

static size_t line_start(const struct c_program *program, size_t at, unsigned lines_before)
{
    while (at > 0 && (program->text[at - 1] != '\n' || lines_before-- > 0))
        at--;
    return at;
}

static size_t line_end(const struct c_program *program, size_t at, unsigned lines)
{
    while (at < program->length && lines > 0)
        lines -= program->text[at++] == '\n';
    return at;
}

/* Returns how many lines there are. With no file they are only counted. */
static size_t print_lines(FILE *out, char mark, const char *text, size_t length)
{
    size_t lines = 0;
    for (const char *end = text + length; text < end; lines++) {
        const char *stop = memchr(text, '\n', (size_t)(end - text));
        if (out != NULL)
            (void)fprintf(out, "%c%.*s\n%s", mark, (int)((stop != NULL ? stop : end) - text), text,
                          stop != NULL ? "" : "\\ No newline at end of file\n");
        text = stop != NULL ? stop + 1 : end;
    }
    return lines;
}

/* Print the lines of a hunk, or only count how many it adds. */
static long print_hunk(FILE *out, const struct c_program *program, const struct text_edit *edits,
                       size_t count, size_t begin, size_t end)
{
    long added = 0;
    for (size_t i = 0, next; i < count; i = next) {
        const size_t from = line_start(program, edits[i].begin, 0);
        size_t to = line_end(program, edits[i].end, 1), length;
        for (next = i + 1; next < count && edits[next].begin < to; next++)
            to = line_end(program, edits[next].end, 1);
        char *text = edited(program, edits + i, next - i, from, to, &length);
        (void)print_lines(out, ' ', program->text + begin, from - begin);
        added -= (long)print_lines(out, '-', program->text + from, to - from);
        added += (long)print_lines(out, '+', text, length);
        free(text);
        begin = to;
    }
    (void)print_lines(out, ' ', program->text + begin, end - begin);
    return added;
}

void print_diff(struct c_program *program, const edit_list *edits, const char *path)
{
    const char *tab = strchr(path, ' ') != NULL ? "\t" : ""; /* tells patch where the name ends */
    printf("--- %s%s\n+++ %s%s\n", path, tab, path, tab);
    long shift = 0;
    for (size_t i = 0, next; i < edits->count; i = next) {
        const size_t begin = line_start(program, edits->at[i].begin, CONTEXT_LINES);
        size_t end = begin;
        const char *rules = "";
        for (next = i; next < edits->count &&
                       line_start(program, edits->at[next].begin, CONTEXT_LINES) <= end;
             next++) {
            end = line_end(program, edits->at[next].end, CONTEXT_LINES + 1);
            if (strstr(rules, edits->at[next].rule) == NULL)
                rules = arena_print(&program->arena, "%s %s", rules, edits->at[next].rule);
        }
        const long first = (long)print_lines(NULL, 0, program->text, begin) + 1;
        const long lines = (long)print_lines(NULL, 0, program->text + begin, end - begin);
        const long added = print_hunk(NULL, program, edits->at + i, next - i, begin, end);
        printf("@@ -%ld,%ld +%ld,%ld @@%s\n", first, lines, first + shift, lines + added, rules);
        shift += print_hunk(stdout, program, edits->at + i, next - i, begin, end);
    }
}

char *edited_text(const struct c_program *program, const edit_list *edits, size_t *length)
{
    return edited(program, edits->at, edits->count, 0, program->length, length);
}

bool apply_edits(struct c_program *program, const edit_list *edits, const char *path)
{
    size_t length;
    char *text = edited_text(program, edits, &length);
    const char *name = string_of(&program->arena, clang_getFileName(program->file)), *why = NULL;
    claim_file *file;
    if (claim_file_create(name, CLAIM_FILE_LOCAL, &file) != CLAIM_OK)
        why = claim_error();
    for (size_t done = 0; why == NULL && done < length;) {
        const ssize_t written = write(claim_file_descriptor(file), text + done, length - done);
        if (written < 0)
            why = strerror(errno);
        else
            done += (size_t)written;
    }
    if (why == NULL && claim_file_commit(file) != CLAIM_OK)
        why = claim_error();
    if (why != NULL)
        (void)fprintf(stderr, "claims-opt: cannot change %s: %s\n", path, why);
    LIST_FOREACH (edit, *edits)
        if (why == NULL && edit->is_main)
            printf("%s:%u:%u: note: rewritten [%s]\n", path, edit->at.line, edit->at.column,
                   edit->rule);
    claim_file_close(file);
    free(text);
    return why == NULL;
}
