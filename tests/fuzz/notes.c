/* Annotations are refused with a line and a cause, or name only what they have declared. */
#include "fuzz.h"

#include "apps/opt/notes.h"

#include <string.h>

static void check_setting(const struct notes *notes, struct setting setting, int parameters)
{
    REQUIRE(setting.parameter == HERE ||
            (setting.parameter >= 0 && setting.parameter < parameters));
    REQUIRE(setting.property < notes->properties.count);
    REQUIRE(setting.value < notes->properties.at[setting.property].values.count);
}

static void check_condition(const struct notes *notes, const struct condition *when, int parameters)
{
    if (when == NULL)
        return;
    if (when->kind == IF_IS || when->kind == IF_MAY_BE)
        check_setting(notes, when->setting, parameters);
    else if (when->kind > IF_MAY_BE)
        REQUIRE(when->a.parameter < parameters && when->b.parameter < parameters);
    check_condition(notes, when->left, parameters);
    check_condition(notes, when->right, parameters);
}

static void check_clause(const struct notes *notes, const struct clause *clause)
{
    const int parameters = (int)clause->parameters.count;
    REQUIRE(parameters <= MOST_PARAMETERS && clause->parameter < parameters);
    check_condition(notes, clause->when, parameters);
    if (clause->kind == SETS)
        check_setting(notes, clause->setting, parameters);
    if (clause->kind == REPORT)
        REQUIRE(clause->message != NULL && strpbrk(clause->message, "\n\r\033") == NULL);
    if (clause->kind > REPORT)
        REQUIRE(clause->kind == SELECT ? clause->variants.count >= 2
                                       : clause->variants.count == (clause->kind == REPLACE));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct notes notes = {0};
    const char *error = notes_parse(&notes, "file", (const char *)data, size);
    if (error != NULL) {
        REQUIRE(is_sentence(error) && strncmp(error, "file:", 5) == 0);
        const size_t line = strtoul(error + 5, NULL, 10);
        REQUIRE(line >= 1 && line <= size + 1 && strstr(error, ": error: ") != NULL);
    }
    LIST_FOREACH (procedure, notes.procedures)
        LIST_FOREACH (clause, procedure->clauses)
            check_clause(&notes, *clause);
    arena_free(&notes.arena);
    return 0;
}
