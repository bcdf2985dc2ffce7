#include "request.h"

#include "values.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char usage[] =
    "usage: claims-pfb COMMAND [OPTION...] [--and COMMAND [OPTION...]]...\n"
    "Reduce and convert ParFlow's binary grids, without loading them. Several files, or a quoted\n"
    "pattern, are the steps of a series. Commands joined by --and share their reading.\n"
    "\n"
    "  stats FILE...                 shape, min, max, sum, mean and missing cells\n"
    "  sum|mean|min|max FILE...      over everything, or along --axis x|y|z|t, or such as zt\n"
    "  convert FILE... -o OUT        the same values, or a part of them\n"
    "  add|subtract|multiply|divide A B    cell by cell; either may be a number\n"
    "  storage                       needs --pressure --saturation --porosity --specific-storage\n"
    "  surface-storage               needs --pressure\n"
    "  water-table-depth             needs --pressure --saturation; --from bottom|top\n"
    "  evapotranspiration            needs --evaptrans\n"
    "\n"
    "The last four also take:\n"
    "  --run NAME [--step N]         find those files, and the mask, as NAME.out.*.pfb\n"
    "  --dx X --dy Y --dz Z0,Z1,...  cell sizes, layers from the bottom up (the run's own)\n"
    "  --dz-mult FILE                multiply dz cell by cell, in place of the run's multipliers\n"
    "\n"
    "  --box X0:X1,Y0:Y1,Z0:Z1       keep these half-open ranges; a fourth picks steps\n"
    "  --mask FILE                   keep the cells where it is above 0\n"
    "  --missing V,...               values that are missing, beside -FLT_MAX\n"
    "  --raw                         take -FLT_MAX as it is\n"
    "  --then OP:AXES                reduce the result further, such as mean:t\n"
    "  --fill V                      put V where the result is missing\n"
    "  -o, --output OUT              write a .pfb with its .dist, a .npy or a .csv\n"
    "  --split P,Q,R                 the subgrids of that .pfb (1,1,1)\n"
    "  --json                        print the result's summary as JSON\n"
    "  --each                        print a summary for each step\n"
    "  --cores MAX                   use at most so many cores\n"
    "  --background                  use only cores that no other program wants\n"
    "  --verbose                     tell of the work done, on standard error\n"
    "\n"
    "example: claims-pfb mean --axis z run.out.press.00010.pfb -o mean.pfb\n";

static const char common_options[] = "bmMrtfoSjecBvh";

static const struct verb verbs[] = {
    {"sum", REDUCE, PFB_SUM, "a"},
    {"mean", REDUCE, PFB_MEAN, "a"},
    {"min", REDUCE, PFB_MIN, "a"},
    {"max", REDUCE, PFB_MAX, "a"},
    {"stats", STATS, 0, ""},
    {"convert", CONVERT, 0, ""},
    {"add", ARITHMETIC, PFB_ADD, ""},
    {"subtract", ARITHMETIC, PFB_SUBTRACT, ""},
    {"multiply", ARITHMETIC, PFB_MULTIPLY, ""},
    {"divide", ARITHMETIC, PFB_DIVIDE, ""},
    {"storage", SUBSURFACE_STORAGE, 0, "RNxyz60123"},
    {"subsurface-storage", SUBSURFACE_STORAGE, 0, "RNxyz60123"},
    {"surface-storage", SURFACE_STORAGE, 0, "RNxyz60"},
    {"water-table-depth", WATER_TABLE, 0, "RNxyz601F"},
    {"evapotranspiration", EVAPOTRANSPIRATION, 0, "RNxyz64"},
};

static const struct option options[] = {
    {"axis", required_argument, NULL, 'a'},
    {"box", required_argument, NULL, 'b'},
    {"mask", required_argument, NULL, 'm'},
    {"missing", required_argument, NULL, 'M'},
    {"raw", no_argument, NULL, 'r'},
    {"then", required_argument, NULL, 't'},
    {"fill", required_argument, NULL, 'f'},
    {"output", required_argument, NULL, 'o'},
    {"split", required_argument, NULL, 'S'},
    {"json", no_argument, NULL, 'j'},
    {"each", no_argument, NULL, 'e'},
    {"pressure", required_argument, NULL, '0' + PRESSURE},
    {"saturation", required_argument, NULL, '0' + SATURATION},
    {"porosity", required_argument, NULL, '0' + POROSITY},
    {"specific-storage", required_argument, NULL, '0' + SPECIFIC_STORAGE},
    {"evaptrans", required_argument, NULL, '0' + EVAPTRANS},
    {"run", required_argument, NULL, 'R'},
    {"step", required_argument, NULL, 'N'},
    {"dx", required_argument, NULL, 'x'},
    {"dy", required_argument, NULL, 'y'},
    {"dz", required_argument, NULL, 'z'},
    {"dz-mult", required_argument, NULL, '0' + DZ_MULT},
    {"from", required_argument, NULL, 'F'},
    {"cores", required_argument, NULL, 'c'},
    {"background", no_argument, NULL, 'B'},
    {"verbose", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

bool complain(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* A file's name must not drive the terminal. */
    for (char *c = line; *c != '\0'; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    (void)fprintf(stderr, "claims-pfb: %s\n", line);
    return false;
}

/* A name may be in capitals, and have _ for -. */
static const struct verb *find_verb(const char *text, size_t length)
{
    for (const struct verb *verb = verbs; verb < verbs + sizeof verbs / sizeof *verbs; verb++) {
        size_t i = 0;
        while (i < length &&
               verb->name[i] == (text[i] == '_' ? '-' : tolower((unsigned char)text[i])))
            i++;
        if (i == length && verb->name[i] == '\0')
            return verb;
    }
    return NULL;
}

static bool read_then(struct pfb_command *command, const char *text)
{
    const size_t length = strcspn(text, ":");
    const struct verb *verb = find_verb(text, length);
    if (verb == NULL || verb->action != REDUCE || text[length] != ':' ||
        command->then_count == MAX_REPEATS)
        return false;
    struct then_reduction *then = &command->then[command->then_count++];
    then->op = verb->op;
    return read_axes(text + length + 1, &then->axes);
}

static bool read_dz(struct pfb_command *command, const char *text)
{
    free(command->dz);
    command->dz = calloc(strlen(text) + 1, sizeof *command->dz);
    command->dz_count = 0;
    return command->dz != NULL && read_numbers(text, command->dz, strlen(text), &command->dz_count);
}

static bool read_cores(struct pfb_request *request, const char *text)
{
    long long cores = UINT_MAX;
    if (strcasecmp(text, "all") != 0 && !read_whole(text, 1, &cores))
        return false;
    request->cores = cores < UINT_MAX ? (unsigned)cores : UINT_MAX;
    return true;
}

static const char *unless(bool understood, const char *expected)
{
    return understood ? NULL : expected;
}

/* Returns what was expected instead of `text`, or NULL if it will do. */
static const char *read_value(struct pfb_request *request, struct pfb_command *command, int option,
                              const char *text)
{
    switch (option) {
    case 'a':
        return unless(read_axes(text, &command->axes), "x, y, z or t, or several such as zt");
    case 'b':
        return unless(read_box(text, command->box), "ranges such as 0:100,20:,:");
    case 'M':
        return unless(
            read_numbers(text, command->missing, PFB_MAX_MISSING - 1, &command->missing_count),
            "at most 7 numbers, such as -9999,nan");
    case 't':
        return unless(read_then(command, text), "sum, mean, min or max with axes, such as mean:t");
    case 'f':
        command->has_fill = true;
        return unless(read_number(text, &command->fill), "a number");
    case 'o':
        if (command->output_count == MAX_REPEATS)
            return "at most 8 files";
        command->outputs[command->output_count++] = text;
        return NULL;
    case 'S':
        return unless(read_split(text, command->split), "counts along x, y and z, such as 4,3,1");
    case 'R':
        command->run = text;
        return NULL;
    case 'N':
        return unless(read_whole(text, 0, &command->step), "a whole number");
    case 'x':
        return unless(read_number(text, &command->dx) && command->dx > 0, "a number above 0");
    case 'y':
        return unless(read_number(text, &command->dy) && command->dy > 0, "a number above 0");
    case 'z':
        return unless(read_dz(command, text), "a thickness for each layer, such as 2,2,0.1");
    case 'F':
        command->water_table = strcasecmp(text, "top") == 0 ? PFB_FROM_TOP : PFB_FROM_BOTTOM;
        return unless(strcasecmp(text, "top") == 0 || strcasecmp(text, "bottom") == 0,
                      "bottom or top");
    case 'c':
        return unless(read_cores(request, text), "a whole number, 1 or more");
    default:
        command->variables[option == 'm' ? MASK : option - '0'] = text;
        return NULL;
    }
}

static bool read_option(struct pfb_request *request, struct pfb_command *command, int letter,
                        bool *given)
{
    const struct option *option = options;
    while (option->name != NULL && option->val != letter)
        option++;
    if (strchr(common_options, letter) == NULL && strchr(command->verb->options, letter) == NULL)
        return complain("%s does not take --%s", command->verb->name, option->name);
    if (option->has_arg == no_argument) {
        command->raw |= letter == 'r';
        command->json |= letter == 'j';
        command->each |= letter == 'e';
        request->background |= letter == 'B';
        request->verbose |= letter == 'v';
        request->help |= letter == 'h';
        return true;
    }
    if (given[letter] && strchr("Mto", letter) == NULL)
        return complain("--%s is given twice", option->name);
    given[letter] = true;
    const char *expected = read_value(request, command, letter, optarg);
    return expected == NULL ||
           complain("--%s takes %s, not \"%s\"", option->name, expected, optarg);
}

static bool check_command(const struct pfb_command *command)
{
    const char *name = command->verb->name;
    const enum action action = command->verb->action;
    if (action >= SUBSURFACE_STORAGE && command->operand_count > 0)
        return complain("%s takes its files from options, not \"%s\"; put a pattern in quotes",
                        name, command->operands[0]);
    if (action == ARITHMETIC && command->operand_count != 2)
        return complain("%s takes two operands; put a pattern in quotes", name);
    if (action < ARITHMETIC && command->operand_count == 0)
        return complain("%s needs a file", name);
    if (command->step >= 0 && command->run == NULL)
        return complain("--step goes with --run");
    if (command->output_count == 0 && (action == CONVERT || command->split[0] > 0))
        return complain("-o must name the file to write");
    if (is_total(command) && (command->output_count > 0 || command->then_count > 0))
        return complain("%s over a whole grid is one number; --axis makes a grid to go on with",
                        name);
    return true;
}

/* `argv[0]` is the verb. The operands are gathered just after it. */
static bool read_command(struct pfb_request *request, struct pfb_command *command, int argc,
                         char **argv)
{
    *command = (struct pfb_command){.verb = argc == 0 ? NULL : find_verb(argv[0], strlen(argv[0])),
                                    .operands = argv + 1,
                                    .step = -1};
    if (command->verb == NULL)
        return complain("\"%s\" is not a command; --help lists them", argc == 0 ? "" : argv[0]);
    bool given[UCHAR_MAX] = {0};
    bool only_operands = false;
    for (optind = 1, opterr = 0; optind < argc;) {
        char *word = argv[optind];
        double number;
        if (only_operands || word[0] != '-' || word[1] == '\0' || read_number(word, &number)) {
            command->operands[command->operand_count++] = argv[optind++];
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
            optind++;
        } else {
            const int letter = getopt_long(argc, argv, "+:o:h", options, NULL);
            if (letter == '?' || letter == ':')
                return complain(letter == ':' ? "%s needs a value"
                                              : "%s is not an option; --help lists them",
                                word);
            if (!read_option(request, command, letter, given))
                return false;
        }
    }
    return request->help || check_command(command);
}

bool request_read(struct pfb_request *request, int argc, char **argv)
{
    if (argc < 2)
        return complain("a command is needed; --help lists them");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return request->help = true;
    for (int first = 1, end = 0; end < argc; first = end + 1) {
        for (end = first; end < argc && strcmp(argv[end], "--and") != 0;)
            end++;
        if (request->count == MAX_COMMANDS)
            return complain("at most %d commands can be joined", MAX_COMMANDS);
        if (!read_command(request, &request->commands[request->count++], end - first, argv + first))
            return false;
    }
    return true;
}

void request_free(struct pfb_request *request)
{
    for (size_t i = 0; i < request->count; i++)
        free(request->commands[i].dz);
}
