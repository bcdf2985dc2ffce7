/* .npy files: round trips, atomic saves and refusals. against_numpy.py has NumPy's own files. */
#include "tests/dist/model.h"
#include "tests/dist/specs.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/claims-npy-XXXXXX";
static claim_t claim;

/* Returns how many there were. */
static unsigned remove_files(void)
{
    unsigned count = 0;
    DIR *listing = opendir(".");
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;)
        count += unlink(entry->d_name) == 0;
    if (listing != NULL)
        closedir(listing);
    return count;
}

static void set_up(void)
{
    eight_tiles();
    claim = claim_of(3, 3);
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
}

static void tear_down(void)
{
    claim_retreat(claim);
    remove_files();
    rmdir(folder);
}

TestSuite(npy, .init = set_up, .fini = tear_down, .timeout = 60);

static claim_array numbered(size_t length)
{
    return make_numbered(claim, (claim_array_spec){.dims = 1, .shape = {length}});
}

Test(npy, any_array_comes_back_on_other_places_and_splits)
{
    uint64_t seed = 1;
    for (int round = 0; round < affordable(25); round++) {
        struct model model = model_create(claim, random_spec(&seed, 2000), &seed);
        OK(claim_array_save(model.array, "a.npy"));
        OK(claim_array_destroy(model.array));
        resize(claim, 1 + round % 5, 1 + round % 5);
        memset(model.spec.halo, 0, sizeof model.spec.halo);
        const claim_array_spec spec = {.split = {round % 4}};
        OK(claim_array_load(claim, "a.npy", round % 4 ? &spec : NULL, &model.array));
        cr_assert_eq(info_of(model.array).spec.type, model.spec.type);
        model_check(&model, &seed, false);
        model_write(&model, &seed);
        OK(claim_array_save(model.array, "a.npy"));
        OK(claim_array_restore(model.array, "a.npy"));
        model_check(&model, &seed, false);
        model_destroy(&model);
    }
}

Test(npy, a_failed_save_leaves_the_old_file_and_nothing_else)
{
    OK(claim_array_save(numbered(10), "a.npy"));
    struct rlimit limit;
    cr_assert(getrlimit(RLIMIT_FSIZE, &limit) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    const claim_array large = numbered(1000);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4000, limit.rlim_max});
    const claim_status status = claim_array_save(large, "a.npy");
    setrlimit(RLIMIT_FSIZE, &limit);
    REFUSED(status, CLAIM_SYSTEM, "cannot save a.npy: File too large");
    REFUSED(claim_array_save(large, "nowhere/a.npy"), CLAIM_SYSTEM, "No such file");
    REFUSED(claim_array_save(large, folder), CLAIM_INVALID, "not a regular file");
    claim_array old;
    OK(claim_array_load(claim, "a.npy", NULL, &old));
    cr_expect(info_of(old).size == 10 && is_numbered(old));
    cr_expect_eq(remove_files(), 1);
}

/* SIGXFSZ ends the process in the middle of its write. */
Test(npy, a_save_that_is_killed_leaves_no_draft, ONE_PROCESS("it forks"))
{
    OK(claim_array_save(numbered(10), "a.npy"));
    const pid_t child = fork();
    if (child == 0) {
        claim = claim_of(1, 1);
        const claim_array large = numbered(1000);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4000, 4000});
        (void)signal(SIGXFSZ, SIG_DFL);
        _exit(claim_array_save(large, "a.npy"));
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
    cr_expect_eq(remove_files(), 1);
}

Test(npy, a_save_keeps_links_and_permissions)
{
    cr_assert_eq(symlink("real.npy", "link.npy"), 0);
    OK(claim_array_save(numbered(1), "link.npy"));
    cr_assert_eq(chmod("real.npy", 0660), 0);
    OK(claim_array_save(numbered(2), "./link.npy"));
    struct stat facts;
    cr_expect(lstat("link.npy", &facts) == 0 && S_ISLNK(facts.st_mode));
    cr_expect(stat("real.npy", &facts) == 0 && (facts.st_mode & 0777) == 0660);
    cr_expect_eq(facts.st_size, 128 + 16);
}

Test(npy, every_truncation_is_refused_and_changes_nothing)
{
    const claim_array array = numbered(4);
    OK(claim_array_save(make_array(claim, info_of(array).spec), "a.npy"));
    for (off_t size = 128 + 31; size >= 0; size--) {
        cr_assert_eq(truncate("a.npy", size), 0);
        REFUSED(claim_array_restore(array, "a.npy"), CLAIM_INVALID, size ? "cut short" : "empty");
    }
    cr_expect(is_numbered(array));
}

static void write_file(const char *preamble, const char *text)
{
    FILE *file = fopen("a.npy", "wb");
    (void)fprintf(file, "%s%c%c%c%s%64s", preamble, 0, (int)strlen(text), 0, text, "");
    cr_assert_eq(fclose(file), 0);
}

Test(npy, headers_may_vary_as_python_allows)
{
    const char *const texts[] = {
        "{\"shape\":(2,3),\"fortran_order\":False,\"descr\":\"<f8\"}",
        " { 'descr' : '=f8' ,\n'fortran_order' : True , 'shape' : ( 2L , 3L , ) , } \r\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        claim_array array;
        write_file("\x93NUMPY\1", texts[i]);
        OK(claim_array_load(claim, "a.npy", NULL, &array));
        cr_expect(info_of(array).spec.type == CLAIM_F64 && info_of(array).spec.shape[1] == 3);
    }
}

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"

Test(npy, foreign_files_are_refused_with_the_cause)
{
    const struct {
        const char *preamble, *text, *words;
    } cases[] = {
        {"1,2,3\n4", "", "not a .npy file"},
        {"PK\3\4...", "", ".npz"},
        {"\x93NUMPY\4", HEADER("'<f8'", "(1,)"), "format 4"},
        {"\x93NUMPY\2", HEADER("'<f8'", "(1,)"), "longer than"},
        {"\x93NUMPY\1", HEADER("'<f2'", "(1,)"), "'<f2'"},
        {"\x93NUMPY\1", HEADER("'|O'", "(1,)"), "'|O'"},
        {"\x93NUMPY\1", HEADER("'|V0'", "(1,)"), "'|V0'"},
        {"\x93NUMPY\1", HEADER("''", "(1,)"), "''"},
        {"\x93NUMPY\1", HEADER("'\033[2J'", "(1,)"), "dictionary"},
        {"\x93NUMPY\1", HEADER("[('x', '<f8')]", "(1,)"), "named fields"},
        {"\x93NUMPY\1", HEADER("'<f8'", "(1, 1, 1, 1, 1)"), "more than 4 dimensions"},
        {"\x93NUMPY\1", HEADER("'<f8'", "(-1,)"), "dictionary"},
        {"\x93NUMPY\1", HEADER("'<f8'", "(1 1)"), "dictionary"},
        {"\x93NUMPY\1", HEADER("'<f8'", "(99999999999999999999999,)"), "too large"},
        {"\x93NUMPY\1", HEADER("'<f8'", "(1000000000000,)"), "cut short"},
        {"\x93NUMPY\1", "{'descr': '<f8', 'shape': (1,)}", "dictionary"},
        {"\x93NUMPY\1", "{'descr': '<f8", "dictionary"},
    };
    claim_array array;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        write_file(cases[i].preamble, cases[i].text);
        REFUSED(claim_array_load(claim, "a.npy", NULL, &array), CLAIM_INVALID, cases[i].words);
    }
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    REFUSED(claim_array_load(claim, "pipe", NULL, &array), CLAIM_INVALID, "not a regular file");
    REFUSED(claim_array_load(claim, "b.npy", NULL, &array), CLAIM_SYSTEM, "b.npy: No such file");

    OK(claim_array_save(numbered(5), "a.npy"));
    REFUSED(claim_array_restore(numbered(6), "a.npy"), CLAIM_INVALID, "extent 5");
    REFUSED(claim_array_load(claim, "a.npy", &(claim_array_spec){.type = CLAIM_F64}, &array),
            CLAIM_INVALID, "type");
}
