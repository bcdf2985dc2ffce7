#include <claims.h>
#include <criterion/criterion.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/claims-output-XXXXXX";

static void enter_folder(void)
{
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
}

static void leave_folder(void)
{
    (void)unlink("out");
    (void)unlink("link");
    (void)rmdir(folder);
}

TestSuite(output_file, .init = enter_folder, .fini = leave_folder, .timeout = 30);

static claim_file *draft(const char *path, claim_file_access access, const char *text)
{
    claim_file *file;
    cr_assert_eq(claim_file_create(path, access, &file), CLAIM_OK, "%s", claim_error());
    cr_assert_eq(write(claim_file_descriptor(file), text, strlen(text)), (ssize_t)strlen(text));
    return file;
}

static void save(const char *path, claim_file_access access, const char *text)
{
    claim_file *file = draft(path, access, text);
    cr_assert_eq(claim_file_commit(file), CLAIM_OK, "%s", claim_error());
    claim_file_close(file);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    cr_assert_eq(lstat(path, &status), 0);
    return status;
}

static bool has_drafts(void)
{
    glob_t found;
    const bool any = glob(".claims*", 0, NULL, &found) == 0;
    globfree(&found);
    return any;
}

Test(output_file, replaces_only_on_commit_and_keeps_links_and_modes)
{
    cr_assert_eq(symlink("out", "link"), 0);
    for (claim_file_access access = CLAIM_FILE_LOCAL; access <= CLAIM_FILE_SHARED; access++) {
        save("link", access, "one");
        cr_assert_eq(chmod("out", 0662), 0);
        claim_file_close(draft("link", access, "dropped"));
        cr_expect_eq(status_of("out").st_size, 3);
        save("link", access, "three");
        cr_expect_eq(status_of("out").st_size, 5);
        cr_expect_eq(status_of("out").st_mode & ACCESSPERMS, 0662);
        cr_expect(S_ISLNK(status_of("link").st_mode) && !has_drafts());
    }
}

Test(output_file, refuses_what_is_write_protected_or_no_file)
{
    claim_file *file;
    save("out", CLAIM_FILE_LOCAL, "one");
    cr_assert_eq(chmod("out", 0444), 0);
    cr_expect_eq(claim_file_create("out", CLAIM_FILE_LOCAL, &file), CLAIM_SYSTEM);
    cr_expect_str_eq(claim_error(), "cannot write out: it is write-protected");
    cr_expect_eq(claim_file_create(".", CLAIM_FILE_LOCAL, &file), CLAIM_INVALID);
    cr_expect_eq(claim_file_create("absent/out", CLAIM_FILE_LOCAL, &file), CLAIM_SYSTEM);
}

Test(output_file, sigterm_leaves_no_draft)
{
    for (claim_file_access access = CLAIM_FILE_LOCAL; access <= CLAIM_FILE_SHARED; access++) {
        const pid_t child = fork();
        if (child == 0) {
            claim_file *file;
            (void)signal(SIGTERM, SIG_DFL);
            if (claim_file_create("out", access, &file) == CLAIM_OK)
                (void)raise(SIGTERM);
            _exit(0);
        }
        int status;
        cr_assert_eq(waitpid(child, &status, 0), child);
        cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
        cr_expect_not(has_drafts());
    }
}
