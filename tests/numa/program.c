#include "program.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ELEMENTS = 1 << 14 };

struct survey {
    cpu_bits cpus;
    char fault[256]; /* empty if there is none */
};

static struct member {
    cpu_bits mask, granted;
    unsigned cpu, node;
    claim_place_info place;
} members[CPUS];
static unsigned member_count;

claim_status invade(const char *want, claim_t *out)
{
    claim_constraint *constraint = claim_constraint_parse(want);
    const claim_status status = claim_invade(constraint, out);
    claim_constraint_free(constraint);
    return status;
}

static void ask_kernel(void *unused)
{
    (void)unused;
    struct member *self = &members[claim_team_rank()];
    *self = (struct member){.mask = mask_of(0)};
    getcpu(&self->cpu, &self->node);
    SUCCEEDS(claim_place_inspect(claim_here(), &self->place));
    unsigned cpus[CPUS];
    for (size_t i = claim_place_cpus(claim_here(), cpus, CPUS); i-- > 0;)
        self->granted |= CPU(cpus[i]);
    if (claim_team_rank() == 0)
        member_count = claim_team_size();
}

static void run_team(void *unused)
{
    SUCCEEDS(claim_team(ask_kernel, unused, 0));
}

static const char *fault_of(const struct member *member, cpu_bits taken)
{
    if (count_cores(member->mask) != 1)
        return "is not pinned to one core";
    if (!(member->mask & CPU(member->cpu)))
        return "runs outside its mask";
    if (member->place.cores == 0)
        return NULL;
    if (member->node != member->place.numa_node)
        return "runs outside the node of its place";
    if (member->mask != (member->granted & whole_cores(member->mask)))
        return "has other CPUs than its place lists";
    return whole_cores(member->mask) & taken ? "shares its core" : NULL;
}

static struct survey take_survey(claim_t claim)
{
    SUCCEEDS(claim_infect(claim, run_team, NULL, 0));
    struct survey survey = {0};
    cpu_bits taken = 0;
    for (const struct member *member = members; member < members + member_count; member++) {
        const char *fault = fault_of(member, taken);
        if (fault != NULL && survey.fault[0] == '\0')
            (void)snprintf(survey.fault, sizeof survey.fault,
                           "a worker with mask %04x, on CPU %u, at a place with %04x, %s",
                           member->mask, member->cpu, member->granted, fault);
        taken |= member->place.cores > 0 ? member->mask : 0;
        survey.cpus |= member->mask;
    }
    return survey;
}

static void count_up(const claim_part *part, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < part->size; i++)
        ((double *)part->data)[i] += (double)(part->first[0] + i);
}

static void take_step(claim_array array, unsigned step)
{
    static double values[ELEMENTS];
    SUCCEEDS(claim_array_for(1, &array, count_up, NULL, 0));
    SUCCEEDS(claim_array_get(array, 0, ELEMENTS, values));
    for (size_t i = 0; i < ELEMENTS; i++)
        REQUIRE(values[i] == (double)(i * step), "element %zu is %g in step %u", i, values[i],
                step);
}

static noreturn void serve(int line, const char *text)
{
    claim_constraint *want = claim_constraint_parse(text);
    claim_t claim;
    SUCCEEDS(claim_invade(want, &claim));
    const claim_array_spec spec = {
        .type = CLAIM_F64, .dims = 1, .shape = {ELEMENTS}, .follow = true};
    claim_array array;
    SUCCEEDS(claim_array_create(claim, &spec, &array));
    bool reinvades;
    for (unsigned step = 1; read(line, &reinvades, sizeof reinvades) > 0; step++) {
        if (reinvades)
            SUCCEEDS(claim_reinvade(claim, want));
        take_step(array, step);
        const struct survey survey = take_survey(claim);
        send(line, &survey, sizeof survey, 0);
    }
    _exit(0);
}

struct program program_start(const char *want)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0, "no socket");
    const struct program program = {fork(), ends[0], true};
    if (program.pid == 0)
        serve(ends[1], want);
    close(ends[1]);
    return program;
}

void program_end(struct program *program)
{
    kill(program->pid, SIGKILL);
    waitpid(program->pid, NULL, 0);
    close(program->line);
}

static struct survey ask(const struct program *program)
{
    struct survey survey;
    send(program->line, &program->reinvades, sizeof program->reinvades, MSG_NOSIGNAL);
    REQUIRE(read(program->line, &survey, sizeof survey) == sizeof survey, "a program has died");
    return survey;
}

cpu_bits program_cpus(const struct program *program)
{
    const struct survey survey = ask(program);
    REQUIRE(survey.fault[0] == '\0', "%s", survey.fault);
    return survey.cpus;
}

static cpu_bits survey_until(double end, const struct program *program, cpu_bits expected,
                             unsigned cores, const char *file, int line)
{
    struct survey survey;
    do {
        survey = ask(program);
        if (survey.fault[0] == '\0' &&
            (cores > 0 ? count_cores(survey.cpus) == cores : survey.cpus == expected))
            return survey.cpus;
    } while (lingers(end));
    if (cores > 0)
        check_fail(file, line, "it has %04x, not %u cores; %s", survey.cpus, cores, survey.fault);
    check_fail(file, line, "it has %04x, not %04x; %s", survey.cpus, expected, survey.fault);
}

cpu_bits program_await(const struct program *program, cpu_bits expected, unsigned cores,
                       const char *file, int line)
{
    return survey_until(deadline(), program, expected, cores, file, line);
}

void program_expect(const struct program *program, cpu_bits expected, const char *file, int line)
{
    usleep(100000);
    survey_until(0, program, expected, 0, file, line);
}
