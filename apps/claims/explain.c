/* claims explain */
#include "apps/claims/command.h"
#include "apps/claims/text.h"
#include "manager/client/observer.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINE_SIZE = 1024 };

static void print_grant(const struct explanation *explanation, const claim_constraint *want)
{
    char cores[LINE_SIZE];
    unsigned count = explanation->core_count, alternatives = constraint_alternatives(want);
    if (count)
        printf("It would get %u core%s on %u place%s now: %s.\n", count, plural(count),
               explanation->place_count, plural(explanation->place_count),
               text_ranges(explanation->cores, count, cores, sizeof cores));
    else
        puts("It would be granted now, but paused, with no core.");
    if (alternatives > 1)
        printf("That is alternative %u of %u, the first that can be met.\n",
               explanation->alternative + 1, alternatives);
    if (explanation->recalled_count)
        printf("%u of them would be recalled from other claims.\n", explanation->recalled_count);
}

static void print_explanation(const struct explanation *explanation, const claim_constraint *want)
{
    char reason[LINE_SIZE];
    if (explanation->prospect == PROSPECT_GRANTED)
        print_grant(explanation, want);
    else
        puts(explanation->prospect == PROSPECT_WAITS ? "It would wait in line."
                                                     : "It would be refused.");
    if (explanation->reason[0])
        printf("%s: %s.\n", explanation->prospect == PROSPECT_GRANTED ? "Why no more" : "Why",
               text_escape(explanation->reason, reason, sizeof reason));
    if (explanation->prospect != PROSPECT_REFUSED && explanation->share > explanation->core_count)
        printf("Its share is %u core%s, once the other claims have reinvaded.\n",
               explanation->share, plural(explanation->share));
}

static int explain(const claim_constraint *want)
{
    struct observer *observer;
    if (observer_open(true, &observer) != CLAIM_OK || !observer)
        return command_failure("%s", claim_error());
    struct explanation explanation;
    int result = EXIT_FAILURE;
    if (observer_explain(observer, want, &explanation) != CLAIM_OK) {
        command_failure("%s", claim_error());
    } else {
        print_explanation(&explanation, want);
        result = explanation.prospect == PROSPECT_GRANTED ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    observer_close(observer);
    return result;
}

static int run_explain(int argc, char **argv)
{
    static const struct option options[] = {HELP_OPTION, {0}};
    command_option(&explain_command, argc, argv, "", options);
    if (argc - optind != 1)
        return command_misuse(&explain_command, "explain takes one constraint, in quotes");
    claim_constraint *want = claim_constraint_parse(argv[optind]);
    if (!want)
        return command_misuse(&explain_command, "%s", claim_error());
    int result = explain(want);
    claim_constraint_free(want);
    return result;
}

const struct command explain_command = {
    .name = "explain",
    .arguments = "'CONSTRAINT'",
    .summary = "Tell what a constraint would get now, and why",
    .details = "It answers for a new program with this one's mask and quota, and reserves\n"
               "nothing. The exit status is 0 if the constraint would be granted now.\n\n"
               "  claims explain 'cores(2,8) && places(1) || cores(1)'\n",
    .run = run_explain,
};
