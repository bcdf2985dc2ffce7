/* claims: run programs in claims, and see who holds which core. */
#include "apps/claims/command.h"
#include "apps/claims/text.h"
#include "constraints/scanner.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct command *const COMMANDS[] = {
    &run_command,    &status_command,  &top_command,    &explain_command,
    &record_command, &profile_command, &revoke_command, &dump_command,
};

enum { COMMAND_COUNT = sizeof COMMANDS / sizeof *COMMANDS };

__attribute__((format(printf, 1, 0))) static void complain(const char *format, va_list arguments)
{
    char message[1024], shown[ESCAPE_GROWTH * sizeof message];
    (void)vsnprintf(message, sizeof message, format, arguments);
    (void)fprintf(stderr, "claims: %s\n", text_escape(message, shown, sizeof shown));
}

int command_failure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int command_misuse(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    if (command)
        (void)fprintf(stderr, "usage: claims %s %s\n", command->name, command->arguments);
    else
        (void)fputs("Try 'claims --help'.\n", stderr);
    return EXIT_USAGE;
}

int command_cannot_run(const char *name, int error)
{
    enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as in a shell */
    command_failure("cannot run '%s': %s", name, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Output that was lost must not look like success. */
static int flushed(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return command_failure("cannot write the output: %s", strerror(errno));
}

int command_option(const struct command *command, int argc, char **argv, const char *letters,
                   const struct option *options)
{
    char all_letters[64];
    (void)snprintf(all_letters, sizeof all_letters, "+:h%s", letters);
    const char *word = argv[optind];
    int option = getopt_long(argc, argv, all_letters, options, NULL);
    if (option == '?')
        exit(command_misuse(command, "'%s' is not an option of %s", word, command->name));
    if (option == ':')
        exit(command_misuse(command, "%s needs a value", word));
    if (option == 'h') {
        printf("usage: claims %s %s\n\n%s.\n\n%s", command->name, command->arguments,
               command->summary, command->details);
        exit(flushed(EXIT_SUCCESS));
    }
    return option;
}

pid_t command_only_pid(const struct command *command, int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};
    command_option(command, argc, argv, "", options);
    if (argc - optind != 1)
        exit(command_misuse(command, "%s takes one pid", command->name));
    struct scanner text = scanner_start(argv[optind]);
    unsigned pid;
    if (scan_count(&text, "a pid", &pid) != CLAIM_OK || *text.at != '\0' || pid == 0 ||
        pid > INT_MAX)
        exit(command_misuse(command, "'%s' is not a pid", argv[optind]));
    return (pid_t)pid;
}

static void print_help(FILE *out)
{
    (void)fputs("usage: claims COMMAND [ARGUMENTS]\n\n", out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        (void)fprintf(out, "  %-9s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    (void)fputs("\n'claims COMMAND --help' tells more, and 'claims --version' the version.\n"
                "CLAIMS_MANAGER and CLAIMS_TOPOLOGY choose the manager, as for any program.\n",
                out);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        puts("claims " CLAIMS_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (strcmp(name, COMMANDS[i]->name) == 0)
            return COMMANDS[i]->run(argc - 1, argv + 1);
    return command_misuse(NULL, "'%s' is not a command", name);
}

int main(int argc, char **argv)
{
    return flushed(run(argc, argv));
}
