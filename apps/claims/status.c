/* claims status */
#include "apps/claims/command.h"
#include "apps/claims/report.h"
#include "apps/claims/text.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A command with many threads is sampled slowly, and one that is stopped never answers. */
enum { PAGE_WIDTH = 80, SAMPLE_MICROSECONDS = 100000, MOST_SAMPLES = 5 };

/* JSON carries any UTF-8 as it is. Only what is not UTF-8 is escaped. */
static json_t *json_text(const char *raw)
{
    json_t *text = json_string(raw);
    size_t size = ESCAPE_GROWTH * strlen(raw) + 1;
    char *escaped = text ? NULL : malloc(size);
    if (escaped)
        text = json_string(text_escape(raw, escaped, size));
    free(escaped);
    return text;
}

/* Takes both, and passes a failure of either on as NULL. */
static json_t *appended(json_t *array, json_t *element)
{
    if (json_array_append_new(array, element) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *json_process(const struct seen_process *process)
{
    return json_pack("{s:i, s:I, s:o, s:o, s:b, s:b}", "pid", process->pid, "uid",
                     (json_int_t)process->user, "user", json_text(text_user(process->user)),
                     "program", json_text(process->name), "stopped", process->stopped, "absent",
                     process->absent);
}

static json_t *merged(json_t *object, json_t *more)
{
    if (json_object_update_new(object, more) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *json_cores(const struct snapshot *snapshot)
{
    static const char *const kinds[] = {
        [CLAIM_PERFORMANCE] = "performance", [CLAIM_EFFICIENCY] = "efficiency"};
    json_t *cores = json_array();
    for (unsigned core = 0; core < snapshot->core_count; core++) {
        const struct seen_core *seen = &snapshot->cores[core];
        json_t *holder = json_null(), *borrowers = json_array();
        for (unsigned i = 0; seen->claim != SEEN_FREE && i <= seen->lender_count; i++) {
            const unsigned claim =
                i < seen->lender_count ? seen->lenders[i] : (unsigned)seen->claim;
            json_t *pid = json_integer(snapshot->claims[claim].process.pid);
            if (i == 0)
                holder = pid;
            else
                borrowers = appended(borrowers, pid);
        }
        cores =
            appended(cores, json_pack("{s:i, s:o, s:i, s:s?, s:b, s:b, s:o, s:o}", "core", core,
                                      "cpus", json_text(seen->cpus), "tile", seen->tile, "kind",
                                      kinds[seen->kind], "reserved", seen->reserved, "recalled",
                                      seen->recalled, "holder", holder, "borrowers", borrowers));
    }
    return cores;
}

static json_t *json_job(const struct job_part *part)
{
    if (part->ranks == 0)
        return json_null();
    return json_pack("{s:o, s:i, s:i, s:o}", "name", json_text(part->job), "rank", part->rank,
                     "ranks", part->ranks, "constraint", json_text(part->constraint));
}

static json_t *json_claim(const struct seen_claim *seen, const struct surveyed_claim *claim)
{
    static const char *const modes[] = {
        [PLAIN] = "plain", [ELASTIC] = "elastic", [BACKGROUND] = "background"};
    json_t *cores = json_array();
    for (unsigned i = 0; i < claim->core_count; i++)
        cores = appended(cores, json_integer(claim->cores[i]));
    return json_pack("{s:I, s:o, s:i, s:s, s:o, s:i, s:f, s:i, s:i, s:b, s:o}", "id",
                     (json_int_t)seen->id, "constraint", json_text(seen->constraint), "alternative",
                     seen->alternative, "mode", modes[seen->elasticity], "cores", cores, "places",
                     seen->place_count, "age_seconds", (double)seen->age_ns / 1e9, "lent",
                     seen->lent_count, "borrowed", seen->borrowed_count, "revoked", seen->revoked,
                     "job", json_job(&seen->part));
}

static json_t *json_holder(const struct survey *survey, unsigned first)
{
    const struct surveyed_claim *leader = &survey->claims[first];
    json_t *claims = json_array();
    unsigned held = 0;
    for (unsigned i = first;
         i < survey->claim_count && survey->claims[i].process == leader->process; i++) {
        held += survey->claims[i].core_count;
        claims = appended(claims, json_claim(&survey->snapshot.claims[i], &survey->claims[i]));
    }
    json_t *used = leader->cores_used < 0 ? json_null() : json_real(leader->cores_used);
    return merged(json_process(&survey->snapshot.claims[first].process),
                  json_pack("{s:i, s:o, s:o}", "held", held, "used", used, "claims", claims));
}

static json_t *json_waiter(const struct seen_waiter *waiter)
{
    return merged(json_process(&waiter->process),
                  json_pack("{s:o, s:f}", "constraint", json_text(waiter->constraint),
                            "waited_seconds", (double)waiter->waited_ns / 1e9));
}

static json_t *json_command(const struct seen_command *seen)
{
    json_t *used = seen->cpus_used < 0 ? json_null() : json_real(seen->cpus_used);
    json_t *bound = seen->bound[0] == '\0' ? json_null() : json_text(seen->bound);
    return merged(json_process(&seen->process),
                  json_pack("{s:i, s:i, s:b, s:o, s:o, s:o, s:f}", "threads",
                            seen->team_threads + seen->other_threads, "team", seen->team_threads,
                            "paused", seen->paused, "used", used, "cpus", json_text(seen->cpus),
                            "bound", bound, "age_seconds", (double)seen->age_ns / 1e9));
}

static json_t *json_survey(const struct survey *survey)
{
    const struct snapshot *snapshot = &survey->snapshot;
    json_t *holders = json_array(), *waiters = json_array();
    if (!survey->has_manager)
        return json_pack("{s:n, s:o, s:[], s:o, s:o, s:[]}", "manager", "reason",
                         json_text(claim_error()), "cores", "holders", holders, "waiters", waiters,
                         "shared");
    json_t *shared = json_array();
    for (unsigned i = 0; i < snapshot->command_count; i++)
        shared = appended(shared, json_command(&snapshot->commands[i]));
    for (unsigned i = 0; i < survey->claim_count; i++)
        if (survey->claims[i].leads_process)
            holders = appended(holders, json_holder(survey, i));
    for (unsigned i = 0; i < snapshot->waiter_count; i++)
        waiters = appended(waiters, json_waiter(&snapshot->waiters[i]));
    return json_pack("{s:{s:i, s:o, s:b}, s:i, s:i, s:f, s:i, s:i, s:o, s:o, s:o, s:o}", "manager",
                     "pid", snapshot->manager, "address", json_text(snapshot->address), "simulated",
                     snapshot->simulated, "tiles", snapshot->tile_count, "held", survey->held,
                     "used", survey->used, "free", survey->free, "reserved", survey->reserved,
                     "cores", json_cores(snapshot), "holders", holders, "waiters", waiters,
                     "shared", shared);
}

static int print_json(const struct survey *survey)
{
    json_t *json = json_survey(survey);
    if (!json)
        return command_failure("there is no memory for the JSON text");
    /* In ASCII, so that no control character reaches a terminal. main() notices write errors. */
    (void)json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    json_decref(json);
    putchar('\n');
    return EXIT_SUCCESS;
}

static void put_plainly(struct page *page, unsigned ink, const char *text)
{
    (void)page;
    (void)ink;
    (void)fputs(text, stdout);
}

static bool awaits_commands(const struct survey *survey)
{
    for (unsigned i = 0; survey->has_manager && i < survey->snapshot.command_count; i++)
        if (survey->snapshot.commands[i].cpus_used < 0)
            return true;
    return false;
}

static int run_status(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, HELP_OPTION, {0}};
    bool as_json = false;
    while (command_option(&status_command, argc, argv, "", options) == 'j')
        as_json = true;
    if (optind < argc)
        return command_misuse(&status_command, "'%s' was not expected", argv[optind]);

    struct survey survey = {0};
    claim_status status = survey_take(&survey);
    for (int samples = 0; status == CLAIM_OK && samples < MOST_SAMPLES &&
                          ((samples == 0 && survey.claim_count) || awaits_commands(&survey));
         samples++) {
        usleep(SAMPLE_MICROSECONDS);
        status = survey_take(&survey);
    }
    int result = EXIT_SUCCESS;
    if (status != CLAIM_OK)
        result = command_failure("%s", claim_error());
    else if (as_json)
        result = print_json(&survey);
    else
        report_survey(&(struct page){.width = PAGE_WIDTH, .put = put_plainly}, &survey);
    survey_finish(&survey);
    return result;
}

const struct command status_command = {
    .name = "status",
    .arguments = "[--json]",
    .summary = "Show who holds which core, and who waits",
    .details = "USED is a process's CPU time over a tenth of a second, in cores; under\n"
               "'claims run', that of the whole process tree. It starts no manager.\n\n"
               "  --json   print one JSON object\n",
    .run = run_status,
};
