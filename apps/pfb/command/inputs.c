#include "inputs.h"

#include "values.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Appends `text` to a pattern in which it stands for itself. False if it does not fit. */
static bool append_literal(char *pattern, size_t size, const char *text)
{
    size_t length = strlen(pattern);
    for (; *text != '\0' && length + 2 < size; text++) {
        if (strchr("\\*?[", *text) != NULL)
            pattern[length++] = '\\';
        pattern[length++] = *text;
    }
    pattern[length] = '\0';
    return *text == '\0';
}

bool input_expand(const char *name, glob_t *found)
{
    char literal[2 * PATH_MAX] = "";
    const bool exists = access(name, F_OK) == 0 && append_literal(literal, sizeof literal, name);
    const int flags = GLOB_NOCHECK | GLOB_NOSORT | (found->gl_pathc > 0 ? GLOB_APPEND : 0);
    return glob(exists ? literal : name, flags, NULL, found) == 0;
}

/* Whether writing `output` may change what `name` reads. A wrong yes only costs another pass. */
static bool may_reach(const char *output, const char *name)
{
    struct stat written, read;
    const bool is_new = stat(output, &written) != 0;
    if (is_new && (strcmp(basename(name), basename(output)) == 0 ||
                   fnmatch(basename(name), basename(output), 0) == 0))
        return true;
    glob_t found = {0};
    bool reaches = !input_expand(name, &found);
    for (size_t i = 0; i < found.gl_pathc && !reaches; i++) {
        if (stat(found.gl_pathv[i], &read) == 0)
            reaches = !is_new && read.st_dev == written.st_dev && read.st_ino == written.st_ino;
        else /* either may be a link to the other */
            reaches = is_new && (lstat(found.gl_pathv[i], &read) == 0 || lstat(output, &read) == 0);
    }
    globfree(&found);
    return reaches;
}

/* Runs the earlier commands now, if one of them writes what `name` reads. */
static bool await_writers(struct job_list *list, const char *name)
{
    for (size_t i = list->finished; i < list->recorded; i++) {
        const struct pfb_command *command = list->jobs[i].command;
        for (size_t output = 0; output < command->output_count; output++)
            if (may_reach(command->outputs[output], name))
                return job_list_run(list);
    }
    return true;
}

bool input_exists(struct job_list *list, const char *name)
{
    /* After a failure, reading the file is what stops the command. */
    struct stat status;
    return !await_writers(list, name) || lstat(name, &status) == 0;
}

bool read_files(struct job_list *list, const char *const *names, size_t count, pfb_field *field)
{
    for (size_t i = 0; i < count; i++)
        if (!await_writers(list, names[i]))
            return false;
    glob_t found = {0};
    bool listed = true;
    for (size_t i = 0; i < count && listed; i++)
        listed = input_expand(names[i], &found);
    if (listed)
        *field =
            pfb_read_series(list->pipeline, (const char *const *)found.gl_pathv, found.gl_pathc);
    globfree(&found);
    return listed || complain("the files cannot be listed");
}

bool read_operand(struct job_list *list, const char *text, pfb_field *field)
{
    double number;
    if (!read_number(text, &number))
        return read_files(list, &text, 1, field);
    *field = pfb_constant(list->pipeline, number);
    return true;
}

static const char *const variable_names[VARIABLES] = {
    "press", "satur", "porosity", "specific_storage", "evaptrans", "mask"};

static bool has_steps(enum run_variable variable)
{
    return variable == PRESSURE || variable == SATURATION || variable == EVAPTRANS;
}

/* What follows the run's name in that of a variable's file, or in the pattern of all its steps. */
static void ending_of(const struct pfb_command *command, enum run_variable variable,
                      char ending[ENDING_SIZE])
{
    char step[32] = ".[0-9]*[0-9]";
    if (command->step >= 0)
        (void)snprintf(step, sizeof step, ".%05lld", command->step);
    (void)snprintf(ending, ENDING_SIZE, ".out.%s%s.pfb", variable_names[variable],
                   has_steps(variable) ? step : "");
}

void pattern_in_run(const struct pfb_command *command, enum run_variable variable,
                    char pattern[RUN_PATTERN_SIZE])
{
    pattern[0] = '\0';
    append_literal(pattern, RUN_PATTERN_SIZE - ENDING_SIZE, command->run);
    ending_of(command, variable, pattern + strlen(pattern));
}

bool read_from_run(struct job_list *list, const struct pfb_command *command,
                   enum run_variable variable, pfb_field *field)
{
    char name[RUN_PATTERN_SIZE], ending[ENDING_SIZE];
    if (has_steps(variable) && command->step < 0) {
        pattern_in_run(command, variable, name);
        return read_files(list, (const char *[]){name}, 1, field);
    }
    ending_of(command, variable, ending);
    (void)snprintf(name, sizeof name, "%s%s", command->run, ending);
    if (input_exists(list, name) || variable != MASK)
        *field = pfb_read(list->pipeline, name);
    return true;
}
