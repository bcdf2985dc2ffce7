#include "options.h"

#include "failure.h"

#include <errno.h>
#include <getopt.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SIZE = 100000, MAX_STEPS = 100000000, MAX_SECONDS = 1000000 };

static const char help[] =
    "Usage: claims-heat [OPTION]...\n"
    "Simulate a laser that engraves text on a steel plate, on a claim that grows and shrinks.\n"
    "\n"
    "  --text TEXT        what to engrave, in UTF-8 (default: Claims)\n"
    "  --size N           grid points along each side (default: 1023)\n"
    "  --steps N          time steps for the whole text (default: 300)\n"
    "  --cores MAX        use at most so many cores (default: all)\n"
    "  --removal HOW      sticky keeps every place (default); two-phase lets places leave\n"
    "  --png FILE         write a picture of the plate\n"
    "  --npy FILE         write its temperature in kelvin, as an N x N NumPy array\n"
    "  --checkpoint DIR   save the state each minute, on SIGINT or SIGTERM, and at the end\n"
    "  --every SECONDS    save it so often instead\n"
    "  --resume DIR       go on from a checkpoint, with the same text, size and steps\n"
    "  --stop-after N     stop once step N is done\n"
    "  --help             print this\n";

/* The outputs come first, in the order of enum heat_output. */
enum { TEXT = OUTPUTS, SIZE, STEPS, CORES, REMOVAL, RESUME, STOP_AFTER, EVERY, HELP = 'h' };

static const struct option known[] = {
    {"png", required_argument, NULL, OUTPUT_PNG},
    {"npy", required_argument, NULL, OUTPUT_NPY},
    {"checkpoint", required_argument, NULL, OUTPUT_CHECKPOINT},
    {"text", required_argument, NULL, TEXT},
    {"size", required_argument, NULL, SIZE},
    {"steps", required_argument, NULL, STEPS},
    {"cores", required_argument, NULL, CORES},
    {"removal", required_argument, NULL, REMOVAL},
    {"resume", required_argument, NULL, RESUME},
    {"stop-after", required_argument, NULL, STOP_AFTER},
    {"every", required_argument, NULL, EVERY},
    {"help", no_argument, NULL, HELP},
    {0},
};

static bool read_count(int option, const char *value, unsigned long max, unsigned long *out)
{
    g_autofree char *digits = g_strstrip(g_strdup(value));
    guint64 count;
    if (!g_ascii_string_to_unsigned(digits, 10, 1, max, &count, NULL)) {
        complain("--%s needs a whole number from 1 to %lu, not '%s'", known[option].name, max,
                 value);
        return false;
    }
    *out = count;
    return true;
}

static bool read_cores(const char *value, unsigned *out)
{
    unsigned long cores = CLAIM_ALL;
    bool valid = g_ascii_strcasecmp(value, "all") == 0 || read_count(CORES, value, cores, &cores);
    *out = (unsigned)cores;
    return valid;
}

static bool read_removal(const char *value, enum removal *out)
{
    bool sticky = g_ascii_strcasecmp(value, "sticky") == 0;
    *out = sticky ? REMOVAL_STICKY : REMOVAL_TWO_PHASE;
    if (sticky || g_ascii_strcasecmp(value, "two-phase") == 0)
        return true;
    complain("--removal is sticky or two-phase, not '%s'", value);
    return false;
}

/* Links are followed, so that the file is replaced and not the link. NULL sets errno. */
static char *resolve(const char *file)
{
    char *path = realpath(file, NULL);
    if (path || errno != ENOENT || !*file || g_str_has_suffix(file, "/"))
        return path;
    g_autofree char *folder = g_path_get_dirname(file);
    g_autofree char *name = g_path_get_basename(file);
    g_autofree char *real_folder = realpath(folder, NULL);
    return real_folder ? g_build_filename(real_folder, name, NULL) : NULL;
}

/* Why a file cannot be written; NULL if it can. */
static const char *why_unwritable(const char *path)
{
    claim_file *trial;
    const claim_status status = claim_file_create(path, CLAIM_FILE_LOCAL, &trial);
    claim_file_close(trial);
    if (status == CLAIM_OK)
        return NULL;
    const char *cause = strrchr(claim_error(), ':'); /* the caller names the file */
    return cause != NULL ? cause + 2 : claim_error();
}

static bool read_output(struct heat_options *options, int option, const char *file)
{
    g_free(options->output[option]);
    g_autofree char *name = g_strdup(file);
    for (size_t end = strlen(name); option == OUTPUT_CHECKPOINT && end > 1 && name[end - 1] == '/';)
        name[--end] = '\0';
    char *path = options->output[option] = resolve(name);
    const char *why = path ? NULL : strerror(errno);
    if (path) {
        bool is_folder = option == OUTPUT_CHECKPOINT && g_file_test(path, G_FILE_TEST_IS_DIR);
        g_autofree char *trial = g_strconcat(path, is_folder ? "/trial" : "", NULL);
        why = why_unwritable(trial);
    }
    for (int other = 0; other < OUTPUTS && !why; other++)
        if (other != option && g_strcmp0(path, options->output[other]) == 0)
            why = "another output goes there";
    if (why)
        complain("--%s cannot write '%s': %s", known[option].name, file, why);
    return !why;
}

static bool read_option(struct heat_options *options, int option, const char *value)
{
    switch (option) {
    case TEXT:
        options->text = value;
        return true;
    case SIZE:
        return read_count(option, value, MAX_SIZE, &options->size);
    case STEPS:
        return read_count(option, value, MAX_STEPS, &options->steps);
    case STOP_AFTER:
        return read_count(option, value, MAX_STEPS, &options->stop_after);
    case EVERY:
        return read_count(option, value, MAX_SECONDS, &options->checkpoint_seconds);
    case CORES:
        return read_cores(value, &options->solver.max_cores);
    case REMOVAL:
        return read_removal(value, &options->solver.removal);
    case RESUME:
        options->resume = value;
        return true;
    default:
        return read_output(options, option, value);
    }
}

static bool keeps_checkpoint(const struct heat_options *options)
{
    g_autofree char *resumed = options->resume ? resolve(options->resume) : NULL;
    for (int output = 0; resumed && output < OUTPUTS; output++) {
        if (output != OUTPUT_CHECKPOINT && g_strcmp0(resumed, options->output[output]) == 0) {
            complain("--%s would overwrite the checkpoint '%s'", known[output].name, resumed);
            return false;
        }
    }
    return true;
}

enum options_result options_parse(struct heat_options *options, int argc, char **argv)
{
    *options = (struct heat_options){
        .size = 1023,
        .steps = 300,
        .stop_after = MAX_STEPS,
        .checkpoint_seconds = 60,
        .text = "Claims",
        .solver = {.max_cores = CLAIM_ALL},
    };
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (option == HELP) {
            fputs(help, stdout);
            return OPTIONS_HELPED;
        }
        if (option == ':' || option == '?') {
            char letter[] = {'-', (char)optopt, '\0'};
            complain(option == ':' ? "%s needs a value" : "%s is not an option; try --help",
                     g_ascii_isgraph(optopt) && optopt != HELP ? letter : argv[optind - 1]);
            return OPTIONS_WRONG;
        }
        if (!read_option(options, option, optarg))
            return OPTIONS_WRONG;
    }
    if (optind < argc) {
        complain("'%s' belongs to no option; text goes after --text, in quotes", argv[optind]);
        return OPTIONS_WRONG;
    }
    return keeps_checkpoint(options) ? OPTIONS_RUN : OPTIONS_WRONG;
}

void options_free(struct heat_options *options)
{
    for (int output = 0; output < OUTPUTS; output++)
        g_free(options->output[output]);
}
