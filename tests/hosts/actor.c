/* A program that does as its standard input says, and answers each line with one of its own.
 *
 * A line is a verb and the rest, such as "reinvade cores(3)". The answer is "ok" or a failure with
 * its sentence. "at N LINE" does a line at the claim's place on rank N. The first argument is the
 * constraint for claim_main_with(), and the others are printed. */
#include "actor.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 1024 };

struct line {
    char words[LINE];
    char answer[LINE];
};

static claim_status perform(struct line *line);

static void report(claim_status status)
{
    if (status != CLAIM_OK)
        claim_fail(status, claim_error());
}

static claim_place place_on(unsigned host)
{
    claim_place_info info;
    for (unsigned i = 0; i < claim_places(claim_current()); i++) {
        const claim_place place = claim_nth_place(claim_current(), i);
        if (claim_place_inspect(place, &info) == CLAIM_OK && info.host == host)
            return place;
    }
    return (claim_place){0};
}

static void perform_here(void *line)
{
    report(perform(line));
}

static claim_status at(const char *rest, char *answer)
{
    char *words = NULL;
    const claim_place place = place_on((unsigned)strtoul(rest, &words, 10));
    struct line line = {0};
    (void)snprintf(line.words, LINE, "%s", words + 1);
    const claim_status status = claim_at(place, perform_here, &line, sizeof line);
    memcpy(answer, line.answer, LINE);
    return status;
}

static claim_status change(const char *text, bool sticky)
{
    claim_constraint *want = claim_constraint_parse(text);
    const claim_status status = sticky ? claim_reinvade(claim_current(), want)
                                       : claim_reinvade_with(claim_current(), want, NULL, NULL);
    claim_constraint_free(want);
    return status;
}

static claim_status reinvade(const char *rest, __attribute__((unused)) char *answer)
{
    return change(rest, true);
}

static claim_status two_phase(const char *rest, __attribute__((unused)) char *answer)
{
    return change(rest, false);
}

static void count_members(void *arg)
{
    (void)arg;
    uint32_t members = 1;
    report(claim_all_reduce(&members, 1, CLAIM_U32, CLAIM_SUM));
    if (members != claim_team_size())
        claim_fail(CLAIM_FAILED, "the members of a team do not add up");
}

/* A time-step loop, until the next line comes. */
static claim_status follow(const char *rest, __attribute__((unused)) char *answer)
{
    claim_status status = CLAIM_OK;
    for (struct pollfd input = {.events = POLLIN}; status == CLAIM_OK && poll(&input, 1, 5) == 0;)
        if ((status = change(rest, false)) == CLAIM_OK)
            status = claim_team(count_members, NULL, 0);
    return status;
}

/* Invade, run a team there, and retreat. Answers with the cores that it had. */
static void run_team(void *arg)
{
    report(claim_team(count_members, arg, 0));
}

static claim_status visit(const char *rest, char *answer)
{
    claim_constraint *want = claim_constraint_parse(rest);
    claim_t claim;
    claim_status status = claim_invade(want, &claim);
    claim_constraint_free(want);
    if (status != CLAIM_OK)
        return status;
    (void)snprintf(answer, LINE, "%u", claim_cores(claim));
    status = claim_infect(claim, run_team, NULL, 0);
    return status == CLAIM_OK ? claim_retreat(claim) : status;
}

static claim_status note_host(void *value, void *arg)
{
    (void)arg;
    return gethostname(value, LINE - 1) == 0 ? CLAIM_OK : CLAIM_SYSTEM;
}

struct look_up {
    claim_local local;
    char value[LINE];
};

static void look_up(void *arg)
{
    struct look_up *look = arg;
    const char *value = claim_local_get(look->local);
    (void)snprintf(look->value, LINE, "%s", value != NULL ? value : claim_error());
}

/* Answers with each place's host name, as place-local storage holds it there, and its cores. */
static claim_status places(__attribute__((unused)) const char *rest, char *answer)
{
    const claim_t claim = claim_current();
    struct look_up look = {0};
    claim_status status = claim_local_create(
        claim, &(claim_local_spec){.size = LINE, .init = note_host}, &look.local);
    for (unsigned i = 0; status == CLAIM_OK && i < claim_places(claim); i++) {
        claim_place_info info = {0};
        status = claim_at(claim_nth_place(claim, i), look_up, &look, sizeof look);
        if (status == CLAIM_OK)
            status = claim_place_inspect(claim_nth_place(claim, i), &info);
        (void)snprintf(answer + strlen(answer), LINE - strlen(answer), "%.64s:%u ", look.value,
                       info.cores);
    }
    return status == CLAIM_OK ? claim_local_destroy(look.local) : status;
}

static claim_status pid(__attribute__((unused)) const char *rest, char *answer)
{
    (void)snprintf(answer, LINE, "%d", getpid());
    return CLAIM_OK;
}

static claim_status pointer(const char *rest, char *answer)
{
    return claim_at(place_on((unsigned)strtoul(rest, NULL, 10)), count_members, answer, 0);
}

/* Answers with the last line that a shell command prints, and its status. */
static claim_status shell(const char *rest, char *answer)
{
    FILE *output = popen(rest, "r"); // NOLINT(cert-env33-c)
    char last[LINE / 2] = "";
    while (output != NULL && fgets(last, sizeof last, output) != NULL)
        last[strcspn(last, "\n")] = '\0';
    (void)snprintf(answer, LINE, "%s %d", last, output != NULL ? pclose(output) : -1);
    return CLAIM_OK;
}

static bool is_child;

/* For LeakSanitizer: in the child of a fork, what only the other threads knew of is lost. */
int leaks_are_expected(void) __asm__("__lsan_is_turned_off");
int leaks_are_expected(void)
{
    return is_child;
}

/* The child of a fork ends through exit(), which must leave the job alone. */
static claim_status fork_and_exit(__attribute__((unused)) const char *rest, char *answer)
{
    int status = -1;
    const pid_t child = fork();
    is_child = child == 0;
    if (is_child)
        exit(EXIT_SUCCESS);
    waitpid(child, &status, 0);
    (void)snprintf(answer, LINE, "%d", status);
    return CLAIM_OK;
}

static void say_caught(int number)
{
    char text[] = "caught 00\n";
    text[7] = (char)('0' + number / 10);
    text[8] = (char)('0' + number % 10);
    (void)!write(STDOUT_FILENO, text, sizeof text - 1);
}

/* From now on, that signal only prints a line. */
static claim_status catch_signal(const char *rest, __attribute__((unused)) char *answer)
{
    const struct sigaction action = {.sa_handler = say_caught, .sa_flags = SA_RESTART};
    return sigaction((int)strtol(rest, NULL, 10), &action, NULL) == 0 ? CLAIM_OK : CLAIM_SYSTEM;
}

static claim_status quit(const char *rest, __attribute__((unused)) char *answer)
{
    exit((int)strtol(rest, NULL, 10));
}

static claim_status perform(struct line *line)
{
    static const struct {
        const char *name;
        claim_status (*run)(const char *rest, char *answer);
    } verbs[] = {
        {"at", at},
        {"reinvade", reinvade},
        {"two-phase", two_phase},
        {"follow", follow},
        {"visit", visit},
        {"places", places},
        {"pid", pid},
        {"pointer", pointer},
        {"shell", shell},
        {"fork", fork_and_exit},
        {"catch", catch_signal},
        {"exit", quit},
    };
    const size_t length = strcspn(line->words, " ");
    const char *rest = line->words + length + (line->words[length] == ' ');
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strlen(verbs[i].name) == length && strncmp(verbs[i].name, line->words, length) == 0)
            return verbs[i].run(rest, line->answer);
    return actor_perform_other(line->words, line->answer, LINE);
}

/* Until the input ends, or says "return N". */
static int obey(int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        printf("[%s]", argv[i]);
    puts("ready");
    for (struct line line; fflush(stdout) == 0 && fgets(line.words, LINE, stdin) != NULL;) {
        line.words[strcspn(line.words, "\n")] = line.answer[0] = '\0';
        if (strncmp(line.words, "return ", strlen("return ")) == 0)
            return (int)strtol(strchr(line.words, ' '), NULL, 10);
        const claim_status status = perform(&line);
        if (status == CLAIM_OK)
            printf("ok %s\n", line.answer);
        else
            printf("%s: %s\n", claim_status_name(status), claim_error());
    }
    return EXIT_SUCCESS;
}

int actor_main(int argc, char **argv)
{
    (void)setvbuf(stdin, NULL, _IONBF, 0); /* so that poll() sees every line that is unread */
    claim_constraint *want = claim_constraint_parse(argc > 1 ? argv[1] : "cores(1)");
    const int result = claim_main_with(want, argc, argv, obey);
    claim_constraint_free(want);
    return result;
}
