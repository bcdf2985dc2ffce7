/* Text is refused with its position, or means what the printer and the constructors say it does. */
#include "fuzz.h"

#include "constraints/normal_form.h"

#include <ctype.h>
#include <string.h>

static void require_parses_to(const char *text, const claim_constraint *expected)
{
    claim_constraint *parsed = claim_constraint_parse(text);
    REQUIRE(parsed != NULL && constraint_equal(parsed, expected));
    claim_constraint_free(parsed);
}

static void check_printing(const claim_constraint *constraint)
{
    const size_t length = claim_constraint_print(constraint, NULL, 0), room = length / 2 + 1;
    char *whole = malloc(length + 1), *cut = malloc(room);
    REQUIRE(whole != NULL && cut != NULL);
    REQUIRE(claim_constraint_print(constraint, whole, length + 1) == length);
    REQUIRE(claim_constraint_print(constraint, cut, room) == length);
    REQUIRE(strlen(whole) == length && strlen(cut) == room - 1 &&
            memcmp(cut, whole, room - 1) == 0);
    require_parses_to(whole, constraint);
    free(whole);
    free(cut);
}

static void check_normal_form(const claim_constraint *constraint)
{
    const unsigned count = constraint_alternatives(constraint);
    REQUIRE(count >= 1 && count <= CONSTRAINT_MAX_ALTERNATIVES);
    for (unsigned i = 0; i < count; i++) {
        const struct demand demand = constraint_demand(constraint, i);
        REQUIRE(1 <= demand.min_cores && demand.min_cores <= demand.max_cores);
        REQUIRE(1 <= demand.min_places && demand.min_places <= demand.max_places);
        REQUIRE(demand.min_places <= demand.max_cores);
        REQUIRE(demand.wait_ns >= WAIT_UNSTATED && demand.wait_ns <= WAIT_FOREVER);
        for (size_t point = 0; point < demand.curve_count; point++)
            REQUIRE(demand.curve[point] <= CONSTRAINT_MAX_SPEEDUP);
    }
}

/* Text and constructors agree on `text SIGN text`, in its result or in refusing it. */
static void check_operator(const char *text, const claim_constraint *constraint, const char *sign,
                           claim_constraint *combine(claim_constraint *, claim_constraint *))
{
    char *twice;
    REQUIRE(asprintf(&twice, "(%s) %s (%s)", text, sign, text) > 0);
    claim_constraint *parsed = claim_constraint_parse(twice);
    if (parsed != NULL || strstr(claim_error(), "nest deeper") == NULL) {
        claim_constraint *built =
            combine(claim_constraint_copy(constraint), claim_constraint_copy(constraint));
        REQUIRE(parsed != NULL ? built != NULL && constraint_equal(parsed, built) : built == NULL);
        claim_constraint_free(built);
    }
    claim_constraint_free(parsed);
    free(twice);
}

static void check_refusal(const char *text)
{
    static const char start[] = "at position ";
    REQUIRE(is_sentence(claim_error()) && strncmp(claim_error(), start, strlen(start)) == 0);
    const size_t position = strtoul(claim_error() + strlen(start), NULL, 10);
    REQUIRE(position >= 1 && position <= strlen(text) + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    claim_constraint *constraint = claim_constraint_parse(text);
    if (constraint == NULL) {
        check_refusal(text);
    } else {
        check_normal_form(constraint);
        check_printing(constraint);
        check_operator(text, constraint, "&&", claim_and);
        check_operator(text, constraint, "||", claim_or);
        for (char *at = text; *at != '\0'; at++)
            *at = (char)toupper((unsigned char)*at);
        require_parses_to(text, constraint);
    }
    claim_constraint_free(constraint);
    free(text);
    return 0;
}
