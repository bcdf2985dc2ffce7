/* A host file or list is refused with a cause, or gives whole words of it, once each, which no
 * shell or ssh would act on. */
#include "fuzz.h"

#include "apps/claims/command.h"
#include "apps/claims/run/host_list.h"

#include <netdb.h>
#include <string.h>

#define IN_A_NAME LETTERS_AND_DIGITS ".-@"

/* No name is looked up. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                       struct addrinfo **out)
{
    (void)name, (void)service, (void)hints, (void)out;
    return EAI_NONAME;
}

int command_failure(const char *format, ...)
{
    fuzz_fail(__FILE__, __LINE__, format);
}

static bool has_word(const char *text, const char *word)
{
    for (const char *at = text; *at != '\0';) {
        const size_t length = strspn(at, IN_A_NAME);
        if (length == strlen(word) && strncasecmp(at, word, length) == 0)
            return true;
        at += length > 0 ? length : 1;
    }
    return false;
}

/* Without comments and counts, nothing may be passed over. */
static void check_all_are_listed(const char *text, const char *listed)
{
    char *copy = strdup(text), *rest = copy;
    for (const char *word; strpbrk(text, "#=:") == NULL && (word = strsep(&rest, ", \t\r\n"));)
        REQUIRE(*word == '\0' || word[strspn(word, IN_A_NAME)] != '\0' || has_word(listed, word));
    free(copy);
}

static void require_same(const struct words *a, const struct words *b)
{
    REQUIRE(a->count == b->count);
    for (size_t i = 0; i < a->count; i++)
        REQUIRE(strcmp(a->words[i], b->words[i]) == 0);
}

/* `text` is NULL for UTF-16. */
static void check_names(const struct words *names, const char *text)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->words[i];
        REQUIRE(name[strspn(name, IN_A_NAME)] == '\0' && strspn(name, LETTERS_AND_DIGITS) > 0);
        REQUIRE(text == NULL || has_word(text, name));
        for (size_t earlier = 0; earlier < i; earlier++)
            REQUIRE(strcasecmp(name, names->words[earlier]) != 0);
    }
    struct words joined = {0}, again;
    words_add_joined(&joined, names);
    REQUIRE(host_list_parse(joined.words[0], &again));
    require_same(names, &again);
    if (text != NULL)
        check_all_are_listed(text, joined.words[0]);
    words_free(&again);
    words_free(&joined);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    const bool is_wide = size > 0 && data[0] >= 0xfe;
    struct words in_file = {0}, in_list = {0};
    if (host_list_read(fuzz_file(data, size), &in_file))
        check_names(&in_file, is_wide ? NULL : text);
    else
        REQUIRE(*claim_error() != '\0'); /* the command escapes it */
    if (host_list_parse(text, &in_list) && strlen(text) == size)
        require_same(&in_list, &in_file);
    words_free(&in_file);
    words_free(&in_list);
    free(text);
    return 0;
}
