/* A subcommand of `claims`. Each lives in a file of its own, and has a line in main.c. */
#pragma once

#include <getopt.h>
#include <sys/types.h>

enum { EXIT_USAGE = 2 };

struct command {
    const char *name;
    const char *arguments;
    const char *summary;
    const char *details;               /* the rest of its --help */
    int (*run)(int argc, char **argv); /* argv[0] is its name. Returns the exit status. */
};

extern const struct command status_command, top_command, explain_command, record_command,
    run_command, profile_command, revoke_command, dump_command;

/* getopt_long(), which here stops at the first operand, and ends the program on --help or on a
 * mistake. `options` must list HELP_OPTION. */
int command_option(const struct command *command, int argc, char **argv, const char *letters,
                   const struct option *options);

/* For a command that takes one pid and no option. It too ends the program on a mistake. */
pid_t command_only_pid(const struct command *command, int argc, char **argv);

#define HELP_OPTION                                                                                \
    {                                                                                              \
        "help", no_argument, NULL, 'h'                                                             \
    }

/* Each prints a line on standard error, and returns the exit status for it. */
int command_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
int command_misuse(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int command_cannot_run(const char *name, int error);
