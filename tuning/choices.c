/* An entry is NAME[:KEY][@CORES/PLACES][~ALLOWED]=VARIANT, or `*` for every first variant. */
#include "tuning/choices.h"

#include "base/error.h"
#include "base/lock.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_SIZE = 64, MOST_ENTRIES = 4096 };

static const char NAME_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

/* The more of these an entry states, and the higher ones, the more it weighs. */
enum { HAS_NAME = 1, HAS_ALLOWED = 2, HAS_SHAPE = 4, HAS_KEY = 8 };

struct choice_entry {
    char selector[NAME_SIZE], variant[NAME_SIZE];
    struct situation situation;
    unsigned stated;
};

struct choice_entries {
    struct choice_entry *all;
    size_t count;
};

_Atomic unsigned choices_pin_version = 1;

PROCESS_LOCK_HELD_ACROSS_FORK(lock, NULL);
static struct choice_entries made, pins;
static bool has_pins; /* from the program or the environment */

bool choices_name_is_valid(const char *name)
{
    const size_t length = name != NULL ? strspn(name, NAME_LETTERS) : 0;
    return length > 0 && length < NAME_SIZE && name[length] == '\0';
}

static bool append(struct choice_entries *entries, const struct choice_entry *entry)
{
    if ((entries->count & (entries->count - 1)) == 0) {
        struct choice_entry *all = reallocarray(entries->all, 2 * entries->count + 1, sizeof *all);
        if (all == NULL)
            return false;
        entries->all = all;
    }
    entries->all[entries->count++] = *entry;
    return true;
}

static bool take_sign(const char **text, char sign)
{
    *text += strspn(*text, " \t");
    const bool found = **text == sign;
    *text += found;
    *text += strspn(*text, " \t");
    return found;
}

static bool take_name(const char **text, char name[NAME_SIZE])
{
    const size_t length = strspn(*text, NAME_LETTERS);
    if (length == 0 || length >= NAME_SIZE)
        return false;
    memcpy(name, *text, length);
    *text += length;
    return true;
}

static bool take_key(const char **text, uint64_t *key)
{
    if (**text < '0' || **text > '9')
        return false;
    char *end;
    errno = 0;
    *key = strtoull(*text, &end, 10);
    *text = end;
    return errno == 0;
}

static bool take_count(const char **text, unsigned *count)
{
    uint64_t number = 0;
    const bool taken = take_key(text, &number);
    *count = (unsigned)number;
    return taken && number == *count;
}

static bool take_part(const char **text, char sign, unsigned part, struct choice_entry *entry)
{
    const bool found = take_sign(text, sign);
    entry->stated |= found ? part : 0;
    return found;
}

static bool take_entry(const char **text, struct choice_entry *entry)
{
    struct situation *situation = &entry->situation;
    if (take_sign(text, '*'))
        return true;
    entry->stated = HAS_NAME;
    if (!take_name(text, entry->selector))
        return false;
    if (take_part(text, ':', HAS_KEY, entry) && !take_key(text, &situation->key))
        return false;
    if (take_part(text, '@', HAS_SHAPE, entry) &&
        !(take_count(text, &situation->cores) && take_sign(text, '/') &&
          take_count(text, &situation->places)))
        return false;
    if (take_part(text, '~', HAS_ALLOWED, entry) && !take_count(text, &situation->allowed))
        return false;
    return take_sign(text, '=') && take_name(text, entry->variant);
}

static claim_status parse(const char *source, const char *text, struct choice_entries *out)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    const size_t mark = sizeof BYTE_ORDER_MARK - 1;
    const char *rest = strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? text + mark : text;
    while (*(rest += strspn(rest, " \t\r\n,;")) != '\0') {
        struct choice_entry entry = {0};
        if (!take_entry(&rest, &entry))
            return FAIL(CLAIM_INVALID,
                        "%s has a mistake at byte %td: a pin is SELECTOR=VARIANT, or a line of "
                        "the list of choices",
                        source, rest - text + 1);
        if (out->count == MOST_ENTRIES)
            return FAIL(CLAIM_INVALID, "%s has more than the limit of %d pins", source,
                        MOST_ENTRIES);
        if (!append(out, &entry))
            return FAIL_NO_MEMORY("the pinned choices");
    }
    return CLAIM_OK;
}

/* Under the lock. */
static claim_status replace_pins(const char *source, const char *text)
{
    struct choice_entries parsed = {0};
    const claim_status status = parse(source, text, &parsed);
    free(status == CLAIM_OK ? pins.all : parsed.all);
    if (status == CLAIM_OK) {
        pins = parsed;
        has_pins = true;
    }
    return status;
}

/* Under the lock. */
static void list(FILE *stream)
{
    for (const struct choice_entry *entry = made.all;
         entry != NULL && entry < made.all + made.count; entry++) {
        const struct situation *situation = &entry->situation;
        (void)fprintf(stream, "%s:%" PRIu64 "@%u/%u", entry->selector, situation->key,
                      situation->cores, situation->places);
        if (entry->stated & HAS_ALLOWED)
            (void)fprintf(stream, "~%u", situation->allowed);
        (void)fprintf(stream, "=%s\n", entry->variant);
    }
}

static void list_at_exit(void)
{
    process_lock(&lock);
    list(stderr);
    process_unlock(&lock);
}

static void start(void)
{

    const char *setting = getenv("CLAIMS_LIST_CHOICES");
    if (setting != NULL && *setting != '\0' && strcmp(setting, "0") != 0)
        (void)atexit(list_at_exit);
}

static void start_and_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    process_lock(&lock);
}

claim_status choices_set_pins(const char *text)
{
    start_and_lock();
    const claim_status status = replace_pins("the text", text);
    atomic_fetch_add(&choices_pin_version, 1);
    process_unlock(&lock);
    return status;
}

static bool matches(const struct choice_entry *pin, const char *name, const struct situation *now)
{
    const struct situation *then = &pin->situation;
    return (!(pin->stated & HAS_NAME) || strcmp(pin->selector, name) == 0) &&
           (!(pin->stated & HAS_KEY) || then->key == now->key) &&
           (!(pin->stated & HAS_ALLOWED) || then->allowed == now->allowed) &&
           (!(pin->stated & HAS_SHAPE) ||
            (then->cores == now->cores && then->places == now->places));
}

static claim_status resolve(const struct choice_entry *pin, const claim_selector *selector,
                            variant_set allowed, unsigned *variant)
{
    *variant = first_variant(allowed);
    if (pin->stated == 0)
        return CLAIM_OK;
    for (unsigned named = 0; named < selector->count; named++) {
        if (strcmp(selector->variants[named].name, pin->variant) != 0)
            continue;
        if (allowed >> named & 1)
            *variant = named;
        return CLAIM_OK;
    }
    return FAIL(CLAIM_INVALID, "%s is pinned to %s, but has no such variant; its first is %s",
                selector->name, pin->variant, selector->variants[0].name);
}

claim_status choices_find_pin(const claim_selector *selector, const struct situation *situation,
                              unsigned *variant)
{
    start_and_lock();
    const char *text = has_pins ? NULL : getenv("CLAIMS_CHOICES");
    claim_status status = text != NULL ? replace_pins("CLAIMS_CHOICES", text) : CLAIM_OK;
    const struct choice_entry *closest = NULL;
    for (size_t i = 0; i < pins.count; i++)
        if (matches(&pins.all[i], selector->name, situation) &&
            (closest == NULL || pins.all[i].stated >= closest->stated))
            closest = &pins.all[i];
    *variant = NOT_PINNED;
    if (closest != NULL)
        status = resolve(closest, selector, situation->allowed, variant);
    process_unlock(&lock);
    return status;
}

bool choices_pins_depend_on_claim(const claim_selector *selector)
{
    start_and_lock();
    bool depend = false;
    for (size_t i = 0; i < pins.count && !depend; i++)
        depend =
            (pins.all[i].stated & HAS_SHAPE) && strcmp(pins.all[i].selector, selector->name) == 0;
    process_unlock(&lock);
    return depend;
}

void choices_note(const claim_selector *selector, const struct situation *situation,
                  unsigned variant)
{
    struct choice_entry entry = {.situation = *situation};
    if (situation->allowed != (1U << selector->count) - 1)
        entry.stated = HAS_ALLOWED;
    (void)snprintf(entry.selector, NAME_SIZE, "%s", selector->name);
    (void)snprintf(entry.variant, NAME_SIZE, "%s", selector->variants[variant].name);

    start_and_lock();
    size_t i = 0;
    while (i < made.count && !(situation_equal(&made.all[i].situation, situation) &&
                               strcmp(made.all[i].selector, entry.selector) == 0))
        i++;
    if (i < made.count)
        made.all[i] = entry;
    else if (made.count < MOST_ENTRIES)
        (void)append(&made, &entry); /* The list is not worth failing a call for. */
    process_unlock(&lock);
}

size_t claim_choices_print(char *text, size_t size)
{
    char *whole = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&whole, &length);
    if (stream != NULL) {
        start_and_lock();
        list(stream);
        process_unlock(&lock);
        (void)fclose(stream);
    }
    if (text != NULL)
        (void)snprintf(text, size, "%s", whole != NULL ? whole : "");
    free(whole);
    return length;
}
