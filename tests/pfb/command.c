#include "fixture.h"

#include <math.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(command, .init = set_up, .fini = tear_down, .timeout = 120);

static char output[4096];

/* Runs a line in which `pfb` is the command. Standard output and error are left in `output`. */
__attribute__((format(printf, 2, 3))) static void shell(int expected, const char *format, ...)
{
    char line[4 * PATH_MAX];
    const int start = snprintf(line, sizeof line, "exec 2>&1; pfb() { '%s' \"$@\"; }; ", PROGRAM);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    FILE *pipe = popen(line, "r");
    cr_assert_not_null(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    const int status = pclose(pipe);
    cr_assert(WIFEXITED(status) && WEXITSTATUS(status) == expected, "%s: %s", line + start, output);
}

static void expect_output(const char *arguments, const char *expected)
{
    shell(0, "pfb %s", arguments);
    cr_expect_str_eq(output, expected, "%s gave %s", arguments, output);
}

/* In the nth line of JSON. */
static void expect_entry(size_t line, const char *name, double expected, double tolerance)
{
    char key[32];
    (void)snprintf(key, sizeof key, "\"%s\": ", name);
    const char *at = strstr(output, key);
    for (; at != NULL && line > 0; line--)
        at = strstr(at + 1, key);
    cr_expect(at != NULL &&
                  fabs(strtod(at + strlen(key), NULL) - expected) <= tolerance * fabs(expected),
              "%s is not %.17g in %s", name, expected, output);
}

/* Calls `check` with the fields of each line but the first. Returns how many there were. */
static size_t for_each_row(const char *table, void (*check)(const char *folder, char **fields))
{
    if (data_file(table) == NULL)
        cr_skip_test("%s is not in the outside data", table);
    const struct bytes text = load_bytes(data_file(table));
    char *rest = (char *)text.data;
    size_t rows = 0;
    for (strsep(&rest, "\n"); rest != NULL && *rest != '\0'; rows++) {
        char *line = strsep(&rest, "\n"), *fields[12];
        for (size_t i = 0; i < 12; i++)
            fields[i] = strsep(&line, "\t");
        check(data_file("pfb"), fields);
    }
    free(text.data);
    return rows;
}

static void check_file(const char *folder, char **fields)
{
    shell(0,
          "pfb stats '%s/%s' --raw --json --and mean --axis z '%s/%s' --raw -o m.pfb && pfb stats "
          "m.pfb --raw --json --box 0,0 --and stats m.pfb --raw --json --box -1,-1 --and stats "
          "m.pfb --raw --json",
          folder, fields[0], folder, fields[0]);
    const char *const exact[] = {"nx", "ny", "nz", NULL, "min", "max"};
    for (size_t i = 0; i < 6; i++)
        if (exact[i] != NULL)
            expect_entry(0, exact[i], strtod(fields[2 + i], NULL), 0);
    for (size_t line = 0; line < 4; line++)
        expect_entry(line, "sum", strtod(fields[8 + line], NULL), 1e-12);
}

Test(command, agrees_with_parflows_reader_on_real_files)
{
    cr_expect_geq(for_each_row("pfb/expected.tsv", check_file), 12);
}

static void check_quantity(const char *folder, char **fields)
{
    shell(0,
          "for box in : 0,0,0 -1,-1,-1; do pfb %s --run '%s/%s' --step %s --dz %s --json "
          "--box $box; done",
          fields[0], folder, fields[1], fields[2], fields[5]);
    expect_entry(0, "min", strtod(fields[6], NULL), 1e-15);
    expect_entry(0, "max", strtod(fields[7], NULL), 1e-15);
    for (size_t line = 0; line < 3; line++)
        expect_entry(line, "sum", strtod(fields[8 + line], NULL), 1e-12);
}

Test(command, agrees_with_parflows_hydrology_on_a_real_run)
{
    cr_expect_geq(for_each_row("pfb/expected-hydrology.tsv", check_quantity), 3);
}

#define X PFB_NO_DATA

/* 4 x 1 x 3 cells of 2 x 3 x 4. The columns: full, a step lower, perched, and inactive. */
static void save_hillside(void)
{
    const struct {
        const char *name;
        double values[12];
    } files[] = {
        {"h.out.mask.pfb", {1, 1, 99999, 0, 1, 1, 1, 0, 1, 0, 1, 0}},
        {"h.out.press.00001.pfb", {3, 7, -1, X, -1, 3, 1, X, -5, X, -2, X}},
        {"h.out.satur.00001.pfb", {1, 1, 0.5, X, 0.5, 1, 1, X, 0.25, X, 0.5, X}},
        {"h.out.evaptrans.00001.pfb", {0, 0, 0, 9, 0, -1, 0, 9, -2, 9, 0.5, 9}},
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        save_split(files[i].name, &(struct grid){{4, 1, 3, 1}, (double *)files[i].values}, 0,
                   (size_t[]){2, 1, 1});
}

static void expect_surface(const char *arguments, const double *values)
{
    shell(0, "pfb %s -o out.pfb", arguments);
    expect_file("out.pfb", &(struct grid){{4, 1, 1, 1}, (double *)values});
}

Test(command, follows_the_terrain_of_a_mask)
{
    save_hillside();
    expect_surface("storage --run h --porosity 0.5 --specific-storage 0.25 --then sum:z",
                   (double[]){39, 84, 30, 0});
    expect_surface("surface-storage --run h", (double[]){0, 18, 0, 0});
    expect_surface("surface-storage --pressure h.out.press.00001.pfb", (double[]){0, 18, 0, X});
    expect_surface("water-table-depth --run h", (double[]){7, 0, 11, X});
    expect_surface("water-table-depth --run h --from top --dz '[1, 2, 8]' --fill -9",
                   (double[]){10, 0, 8, -9});
    expect_surface("evapotranspiration --run h --dx 1 --dz 1,2,8 --then sum:z",
                   (double[]){-48, -6, 12, 0});
}

#define STORAGE "storage --run h --porosity 0.5 --specific-storage 0.25 --then sum:z"

static void save_multipliers(const char *name, double *values)
{
    save_split(name, &(struct grid){{4, 1, 3, 1}, values}, 0, (size_t[]){1, 1, 1});
}

static void expect_refusal(const char *arguments, const char *cause)
{
    shell(1, "pfb %s", arguments);
    cr_expect_not_null(strstr(output, cause), "%s: %s", arguments, output);
}

/* The header's cells are 2 x 3 x 4, and these layers 1, 2 and 8 thick. */
static void expect_thin_layers(void)
{
    expect_surface(STORAGE, (double[]){16.5, 28.5, 22.5, 0});
    expect_surface(STORAGE " --dz 1,2,8", (double[]){16.5, 28.5, 22.5, 0});
    expect_surface("evapotranspiration --run h --then sum:z", (double[]){-96, -12, 24, 0});
    expect_surface("water-table-depth --run h", (double[]){7.5, 0, 11, X});
    expect_surface("water-table-depth --saturation h.out.satur.00001.pfb --from top",
                   (double[]){10, 0, 8, X});
    expect_surface(STORAGE " --dz-mult 1", (double[]){39, 84, 30, 0});
}

Test(command, takes_the_layers_from_the_multipliers_of_a_run)
{
    save_hillside();
    save_multipliers("h.out.dz_mult.pfb", (double[]){.25, .25, .25, 1, .5, .5, .5, 1, 2, 1, 2, 1});
    expect_thin_layers();
    expect_refusal(STORAGE " --dz 1,2,4", "1 to 2 times as thick as --dz");
    /* Each column has layers of its own. */
    save_multipliers("h.out.dz_mult.pfb", (double[]){.25, 1, 1, 1, .5, 1, .5, 1, 2, 1, 3, 1});
    expect_surface(STORAGE, (double[]){16.5, 84, 33, 0});
    expect_surface("water-table-depth --run h", (double[]){7.5, 0, 17, X});
    expect_surface("water-table-depth --run h --from top", (double[]){10, 0, 12, X});
}

#define DEPTH_OF "water-table-depth --from top --saturation "

Test(command, finds_the_run_of_the_files_that_a_pattern_matches)
{
    save_hillside();
    shell(0, "mkdir a b; cp h.out.satur.00001.pfb a; cp a/* b/h.out.satur.00002.pfb");
    save_multipliers("a/h.out.dz_mult.pfb",
                     (double[]){.25, .25, .25, 1, .5, .5, .5, 1, 2, 1, 2, 1});
    const double depths[] = {10, 0, 8, X};
    expect_surface(DEPTH_OF "'a/*satur*'", depths);
    expect_surface(DEPTH_OF "'[a]/h.out.satur.*'", depths);
    expect_refusal(DEPTH_OF "'[ab]/*satur*'", "the steps are of two runs");
    expect_surface(DEPTH_OF "'[ab]/*satur*' --then max:t --run a/h", depths);
}

Test(command, finds_the_run_behind_a_link)
{
    save_hillside();
    shell(0, "mkdir a b c; cp h.out.satur.00001.pfb a; cp a/* a/h.out.satur.00002.pfb; "
             "ln -s ../a/h.out.satur.00001.pfb b; ln -s \"$PWD\"/a/h.out.satur.00002.pfb b; "
             "ln -s b/h.out.satur.00001.pfb wet.pfb; cp a/*2.pfb c; ln -s ../wet.pfb c/1.pfb");
    save_multipliers("a/h.out.dz_mult.pfb",
                     (double[]){.25, .25, .25, 1, .5, .5, .5, 1, 2, 1, 2, 1});
    const double depths[] = {10, 0, 8, X};
    expect_surface(DEPTH_OF "wet.pfb", depths);
    expect_surface(DEPTH_OF "'b/*satur*' --then min:t", depths);
    expect_surface("water-table-depth --from top --run b/h --then min:t", depths);
    expect_surface("water-table-depth --from top --run b/h --step 2", depths);
    expect_refusal(DEPTH_OF "'c/*.pfb'", "the steps are of two runs");
    /* The pressure's run has no such files, so the saturation's counts. */
    expect_surface("water-table-depth --pressure h.out.press.00001.pfb --saturation wet.pfb "
                   "--mask h.out.mask.pfb",
                   (double[]){7.5, 0, 11, X});
    /* The link's own run comes first. */
    save_multipliers("b/h.out.dz_mult.pfb", (double[]){.25, 1, 1, 1, .5, 1, .5, 1, 2, 1, 3, 1});
    expect_surface(DEPTH_OF "wet.pfb", (double[]){10, 0, 12, X});
}

Test(command, finds_a_run_with_out_in_its_name)
{
    save_hillside();
    shell(0, "cp h.out.satur.00001.pfb h.out.2.out.satur.00001.pfb");
    save_multipliers("h.out.2.out.dz_mult.pfb",
                     (double[]){.25, .25, .25, 1, .5, .5, .5, 1, 2, 1, 2, 1});
    expect_surface(DEPTH_OF "h.out.2.out.satur.00001.pfb", (double[]){10, 0, 8, X});
}

Test(command, refuses_a_broken_link_among_the_files_of_a_run)
{
    save_hillside();
    static const char *const names[] = {"h.pfidb", "h.out.pftcl", "h.out.dz_mult.pfb",
                                        "h.out.mask.pfb"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        shell(0, "ln -sf gone %s", names[i]);
        expect_refusal(STORAGE, names[i]);
        shell(0, "rm %s", names[i]);
    }
}

static void save_keys(const char *words)
{
    shell(0,
          "set -- %s; { echo $(($# / 2)); for word; do echo ${#word}; echo $word; done; } >h.pfidb",
          words);
}

#define VARIABLE_DZ "ComputationalGrid.DZ 4.0 Solver.Nonlinear.VariableDz True dzScale.Type "

Test(command, takes_the_layers_from_the_keys_of_a_run)
{
    save_hillside();
    save_keys(VARIABLE_DZ "nzList Cell.0.dzScale.Value .25 Cell.1.dzScale.Value 0.5 "
                          "Cell.2.dzScale.Value 2");
    expect_thin_layers();
    expect_refusal(STORAGE " --dz 1,2,4", "layer 2 is 8 thick in h.pfidb, but 4 in --dz");
    save_multipliers("h.out.dz_mult.pfb", (double[]){1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1});
    expect_refusal(STORAGE, "as thick as h.pfidb");
    shell(0, "rm h.out.dz_mult.pfb");

    save_keys(VARIABLE_DZ "PFBFile Geom.domain.dzScale.FileName m.pfb");
    expect_refusal(STORAGE, "has variable layers");
    save_multipliers("m.pfb", (double[]){.25, .25, .25, 1, .5, .5, .5, 1, 2, 1, 2, 1});
    expect_thin_layers();
    save_keys(VARIABLE_DZ "Constant dzScale.GeomNames d Domain.GeomName d Geom.d.dzScale.Value 2");
    expect_surface(STORAGE, (double[]){78, 168, 60, 0});
    save_keys("ComputationalGrid.DX 20");
    expect_refusal(STORAGE, "dx is 20 in h.pfidb, but 2 in the header");
    shell(0, "echo 5 >h.pfidb");
    expect_refusal(STORAGE, "cut short");
    shell(0, "rm h.pfidb; echo 'pfset ComputationalGrid.NZ \"5\"' >h.out.pftcl");
    expect_refusal(STORAGE, "has 5 layers");
}

/* `text` is a format for printf(1). */
static void save_text(const char *name, const char *text)
{
    shell(0, "printf '%s' >%s", text, name);
}

#define SCRIPT                                                                                     \
    "pfset Cycle.Names \"rain\\n dry\"\\r\\n# Not used\\rpfset dzScale.Type nzList\\n"             \
    "  pfset Cell.0.dzScale.Value \".25\"\\npfset\\tCell.1.dzScale.Value \".5\"\\n"                \
    "pfset  Cell.2.dzScale.Value  \"2\" \\n"

Test(command, passes_over_no_key_of_a_run)
{
    save_hillside();
    save_text("h.out.pftcl", "\\357\\273\\277pfset Solver.Nonlinear.VariableDz \"True\"\\n" SCRIPT);
    expect_surface(STORAGE, (double[]){16.5, 28.5, 22.5, 0});
    static const char *const faults[][3] = {
        {"h.out.pftcl", SCRIPT "pfset Solver.Nonlinear.VariableDz {True}", "True or False"},
        {"h.out.pftcl", SCRIPT "pfset Solver.Nonlinear.VariableDz \"Tr", "line 8: expected pfset"},
        {"h.out.pftcl", "pfset A \"1\"; pfset B \"2\"", "line 1: expected pfset"},
        {"h.out.pftcl", "\\377\\376p\\0f\\0", "no text in ASCII or UTF-8"},
        {"h.out.pftcl", "", "holds no ParFlow keys"},
        {"h.pfidb", "1\\n20\\nComputationalGrid.DZ\\n1\\n4.5\\n", "line 5: expected as many bytes"},
        {"h.pfidb", "1\\n1\\na\\n0\\n\\n1\\nb\\n0\\n\\n", "line 6: expected no more keys"},
    };
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        save_text(faults[i][0], faults[i][1]);
        expect_refusal(STORAGE, faults[i][2]);
    }
}

Test(command, refuses_headers_that_disagree)
{
    save_hillside();
    /* The first two bytes of a big-endian double: dx is at 36, and the origin at 0. */
    shell(0, "put() { cp h.out.press.00001.pfb $1; printf '\\100\\044' | "
             "dd of=$1 bs=1 seek=$2 conv=notrunc; }; put wide.pfb 36; put moved.pfb 0");
    expect_refusal("sum h.out.mask.pfb wide.pfb", "dx is 10 in wide.pfb, but 2 in h.out.mask.pfb");
    expect_refusal("sum h.out.mask.pfb moved.pfb", "x begins at 10 in moved.pfb");
    expect_refusal("storage --run h --porosity wide.pfb --specific-storage 0",
                   "dx is 2 for the pressure, but 10 for the porosity");
    shell(0, "pfb storage --run h --porosity wide.pfb --specific-storage 0 --dx 2");
}

Test(command, reads_what_an_earlier_command_writes)
{
    save_sparse("a.pfb", (int32_t[]){2, 2, 2});
    expect_output("multiply a.pfb 2 -o m.1.pfb --and max ./m.1.pfb", "4\n");
    expect_output("multiply a.pfb 3 -o m.1.pfb --and max m.1.pfb", "6\n");
    expect_output("multiply a.pfb 5 -o m.2.pfb --and sum 'm.*.pfb'", "16\n");
    shell(0, "ln -s n.pfb link.pfb");
    expect_output("add a.pfb 1 -o n.pfb --and max link.pfb", "3\n");
    expect_output("max a.pfb --and add a.pfb 1 -o a.pfb --and max a.pfb", "2\n3\n");
}

Test(command, counts_a_file_once_unless_its_names_are_different_steps)
{
    save_sparse("p.1.pfb", (int32_t[]){2, 2, 2});
    shell(0, "ln -s p.1.pfb latest.pfb; ln p.1.pfb p.2.pfb");
    expect_output("sum p.1.pfb ./p.1.pfb \"$PWD/p.1.pfb\" latest.pfb", "2\n");
    expect_output("sum p.1.pfb ./p.2.pfb latest.pfb --each | cut -d, -f1", "step\n1\n2\n");
}

Test(command, keeps_a_write_protected_output)
{
    save_sparse("a.pfb", (int32_t[]){2, 2, 2});
    shell(0, "cp a.pfb keep.pfb; touch o.pfb.dist; chmod 444 keep.pfb o.pfb.dist");
    expect_refusal("add a.pfb 1 -o new.npy -o keep.pfb", "keep.pfb: it is write-protected");
    expect_refusal("add a.pfb 1 -o o.pfb", "o.pfb.dist: it is write-protected");
    shell(0, "cmp a.pfb keep.pfb");
    cr_expect_eq(count_files(), 3);
}

Test(command, prints_numbers_summaries_and_what_was_missing)
{
    save_hillside();
    shell(0, "ln h.out.press.00001.pfb p.9.pfb && pfb multiply p.9.pfb -2 -o p.10.pfb");
    cr_expect_str_eq(output, "claims-pfb: missing cells in the result: 4\n");
    expect_output("stats p.9.pfb --json",
                  "{\"nx\": 4, \"ny\": 1, \"nz\": 3, \"min\": -5, \"max\": 7, \"sum\": 5, "
                  "\"mean\": 0.625, \"count\": 8, \"missing\": 4}\n");
    expect_output("stats p.9.pfb --box 3 --json",
                  "{\"nx\": 1, \"ny\": 1, \"nz\": 3, \"min\": null, \"max\": null, \"sum\": 0, "
                  "\"mean\": null, \"count\": 0, \"missing\": 3}\n");
    expect_output("min p.9.pfb --raw", "-3.4028234663852886e+38\n");
    expect_output("min p.9.pfb --missing -5,-2",
                  "claims-pfb: missing cells that were skipped: 6\n-1\n");
    expect_output("sum p.9.pfb --missing 1 --mask h.out.mask.pfb",
                  "claims-pfb: missing cells that were skipped: 5\n4\n");
    expect_output("stats 'p.*.pfb' --each",
                  "step,min,max,sum,mean,count,missing\n9,-5,7,5,0.625,8,4\n"
                  "10,-14,10,-10,-1.25,8,4\n");
    expect_output("max --axis z p.10.pfb p.9.pfb --box '2: , :' -o m.csv && cat m.csv",
                  "claims-pfb: missing cells that were skipped: 6\n"
                  "claims-pfb: missing cells in the result: 2\n"
                  "step,i,j,k,value\n9,0,0,0,1\n9,1,0,0,\n10,0,0,0,4\n10,1,0,0,\n");
    expect_output("divide 0 0 -o nan.csv && cat nan.csv", "i,j,k,value\n0,0,0,nan\n");
    expect_output(
        "convert p.9.pfb p.10.pfb --fill 0 -o p.npy && head -c 192 p.npy | grep -ao '{.*}'",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3, 1, 4), }\n");
}

Test(command, fails_with_a_status_and_a_cause_and_leaves_no_file)
{
    const struct {
        const char *arguments;
        int status;
        const char *cause;
    } cases[] = {
        {"", 2, "a command is needed"},
        {"median a.pfb", 2, "\"median\" is not a command"},
        {"stats a.pfb --and", 2, "is not a command"},
        {"stats a.pfb --axis z", 2, "stats does not take --axis"},
        {"mean a.pfb --axis w", 2, "--axis takes x, y, z or t"},
        {"mean a.pfb --axis x --axis y", 2, "given twice"},
        {"mean a.pfb -o o.pfb", 2, "one number"},
        {"stats a.pfb --box 1.5:2", 2, "--box takes"},
        {"storage --run h --dx 1,5", 2, "--dx takes"},
        {"storage --pressure a.pfb a.pfb", 2, "pattern in quotes"},
        {"stats \"$(printf 'no\\033[2J')\"", 1, "cannot open no?[2J: No such file"},
        {"stats a.pfb --box 0:5", 1, "0:5 along x"},
        {"stats a.pfb --box -5:", 1, "counts back"},
        {"stats a.pfb >/dev/full", 1, "cannot be written"},
        {"--help >/dev/full", 1, "cannot be written"},
        {"convert a.pfb -o o.txt", 1, "must end in"},
        {"convert a.pfb -o absent/o.pfb", 1, "cannot write absent/o.pfb"},
        {"convert a.pfb -o o.pfb --split 2x2", 1, "1 cells along y cannot be split 2 ways"},
        {"convert a.pfb -o o.pfb -o ./o.pfb", 1, "two outputs"},
        {"convert 'h.out.*.pfb' -o o.pfb", 1, "holds one step"},
        {"storage --run h --porosity 1", 1, "h.out.specific_storage.pfb"},
        {"storage --pressure a.pfb", 1, "the saturation is needed"},
        {"evapotranspiration --run h --dz 1,2", 1, "dz has 2 values, but the grid has 3 layers"},
        {"evapotranspiration --run h --dz 1,0,1", 1, "dz is 0"},
        {"water-table-depth --pressure 'p.[12].pfb' --saturation 'p.[13].pfb'", 1,
         "the saturation has step 3 where the pressure has step 2"},
    };
    save_hillside();
    shell(0, "for name in a p.1 p.2 p.3; do ln h.out.mask.pfb $name.pfb; done");
    const size_t files = count_files();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        shell(cases[i].status, "pfb %s", cases[i].arguments);
        cr_expect_not_null(strstr(output, cases[i].cause), "%s: %s", cases[i].arguments, output);
    }
    shell(1, "ulimit -f 0; pfb convert a.pfb -o o.pfb");
    cr_expect_eq(count_files(), files);
}

/* An unnamed file shows among the descriptors as #INODE. */
static bool has_draft_open(pid_t process)
{
    shell(0, "ls -l /proc/%d/fd | grep -c \"$(pwd -P)/#\"; true", (int)process);
    return count_files() > 1 || strtol(output, NULL, 10) > 0;
}

Test(command, leaves_no_file_when_a_signal_ends_it)
{
    save_sparse("a.pfb", (int32_t[]){256, 256, 1 << 20});
    cr_assert_eq(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}), 0);
    const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGXCPU};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const pid_t child = fork();
        if (child == 0) {
            (void)signal(numbers[i], SIG_DFL); /* a job in the background inherits some ignored */
            execl(PROGRAM, PROGRAM, "max", "--axis=z", "a.pfb", "--cores=2", "-o", "o.pfb", NULL);
            _exit(EXIT_FAILURE);
        }
        int status;
        while (!has_draft_open(child) && waitpid(child, &status, WNOHANG) == 0)
            usleep(1000);
        cr_assert(child > 0 && kill(child, numbers[i]) == 0 && waitpid(child, &status, 0) == child);
        cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == numbers[i]);
        cr_assert_eq(count_files(), 1, "after signal %d", numbers[i]);
    }
}

Test(command, needs_at_most_32_mib_on_a_large_machine)
{
    if (SANITIZED)
        cr_skip_test("a sanitizer takes memory of its own");
    save_sparse("a.pfb", (int32_t[]){2048, 8, 256});
    save_sparse("wide.pfb", (int32_t[]){3000, 3000, 2});
    shell(0,
          "export CLAIMS_TOPOLOGY='numa:8 core:64 pu:1'; ln a.pfb b.1.pfb && ln a.pfb b.2.pfb && "
          "pfb mean --axis z wide.pfb --then max:xy && "
          "pfb max --axis x b.?.pfb --then max:zt --cores 512 && "
          "pfb max --axis t b.?.pfb --then max:xzt --cores 512 --verbose");
    cr_expect_not_null(strstr(output, "512 cores"), "%s", output);
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    cr_expect_leq(usage.ru_maxrss, 32 << 10, "it took %ld KiB", usage.ru_maxrss);
}

static void run_on_three_hosts(const char *program, const char *arguments)
{
    if (MPIRUN[0] == '\0')
        cr_skip_test("there is no MPI");
    shell(0, "CLAIMS_TOPOLOGY='numa:3 core:1 pu:1' ASAN_OPTIONS=detect_leaks=0 '%s' -np 3 '%s' %s",
          MPIRUN, program, arguments);
}

Test(command, gives_the_same_bytes_across_hosts)
{
    uint64_t seed = 1;
    const struct grid grid = grid_random((size_t[]){130, 90, 5, 3}, 5, &seed);
    save_series("a", &grid, NULL, &seed);
    free(grid.values);
#define WORK "stats 'a.*.pfb' --each --and mean --axis zt 'a.*.pfb' --split 3,2"
    run_on_three_hosts(PROGRAM, WORK " -o three.pfb --cores 3 --verbose >three.txt");
    cr_expect_not_null(strstr(output, "3 cores in 3 places"), "%s", output);
    shell(0, "pfb " WORK " -o one.pfb --cores 1 >one.txt");
    shell(0, "cmp one.pfb three.pfb && cmp one.txt three.txt");
}

Test(command, fills_and_writes_arrays_across_hosts)
{
    const struct grid grid = grid_random((size_t[]){70, 50, 7, 1}, 3, &(uint64_t){2});
    save_split("a.pfb", &grid, 0, (size_t[]){3, 2, 2});
    run_on_three_hosts(THROUGH_ARRAY, "a.pfb array.npy b.pfb");
    cr_expect_not_null(strstr(output, "the last place is on host 2"), "%s", output);
    expect_file("array.npy", &grid);
    expect_file("b.pfb", &grid);
    free(grid.values);
}
