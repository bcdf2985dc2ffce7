#include "apps/claims/run/host_list.h"

#include "base/error.h"
#include "constraints/scanner.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#define DIGITS "0123456789"

enum { MOST_FILE_BYTES = 1 << 20 };

/* Only this machine's own addresses can be bound. */
bool host_is_this_machine(const char *name)
{
    const char *host = strchr(name, '@') != NULL ? strrchr(name, '@') + 1 : name;
    char own[HOST_NAME_MAX + 1] = "";
    if (gethostname(own, HOST_NAME_MAX) == 0 && strcasecmp(host, own) == 0)
        return true;
    struct addrinfo *addresses = NULL;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &addresses) != 0)
        return false;
    bool is_own = false;
    for (const struct addrinfo *each = addresses; each != NULL && !is_own; each = each->ai_next) {
        const int trial = socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        is_own = trial >= 0 && bind(trial, each->ai_addr, each->ai_addrlen) == 0;
        if (trial >= 0)
            close(trial);
    }
    freeaddrinfo(addresses);
    return is_own;
}

static const char *skip_separators(const char *text)
{
    struct scanner scanner = scanner_start(text);
    for (;;) {
        if (*scanner.at == '#')
            scanner = scanner_start(scanner.at + strcspn(scanner.at, "\r\n"));
        else if (!scan_sign(&scanner, ","))
            return scanner.at;
    }
}

/* What Open MPI's host files may say after a name. */
static size_t slots_length(const char *word)
{
    struct scanner scanner = scanner_start(word);
    unsigned count = 0;
    const bool is_slots = (scan_word(&scanner, "slots") || scan_word(&scanner, "max_slots") ||
                           scan_word(&scanner, "max-slots") || scan_word(&scanner, "cpu")) &&
                          scan_sign(&scanner, "=") &&
                          scan_count(&scanner, "a number", &count) == CLAIM_OK;
    /* The count must end its word, or the rest would pass for a name. */
    const bool ends =
        is_slots && (strchr(DIGITS, scanner.at[-1]) == NULL || strchr(",#", *scanner.at) != NULL);
    return ends ? (size_t)(scanner.at - word) : 0;
}

/* And what MPICH's may. */
static size_t count_length(const char *after_name)
{
    const size_t digits = after_name[0] == ':' ? strspn(after_name + 1, DIGITS) : 0;
    return digits > 0 ? 1 + digits : 0;
}

/* 0 if it is no name: anything else would mean something to mpirun, to ssh or to a shell. They
 * would take a plain number for an address. */
static size_t name_length(const char *name, bool in_file)
{
    const size_t length = strspn(name, LETTERS_AND_DIGITS ".-@");
    const char *end = name + length + (in_file ? count_length(name + length) : 0);
    const bool ends = *end == '\0' || skip_separators(end) != end;
    return strspn(name, LETTERS_AND_DIGITS) > 0 && strspn(name, DIGITS) < length && ends ? length
                                                                                         : 0;
}

static bool is_listed(const struct words *list, const char *name, size_t length)
{
    for (size_t i = 0; i < list->count; i++)
        if (strncasecmp(list->words[i], name, length) == 0 && list->words[i][length] == '\0')
            return true;
    return false;
}

static void put_this_machine_first(struct words *list)
{
    for (size_t i = 0; i < list->count; i++) {
        char *name = list->words[i];
        if (host_is_this_machine(name)) {
            memmove((void *)(list->words + 1), (void *)list->words, i * sizeof name);
            list->words[0] = name;
            return;
        }
    }
}

static bool parse(const char *text, bool in_file, struct words *out)
{
    *out = (struct words){0};
    for (const char *name = skip_separators(text); *name != '\0'; name = skip_separators(name)) {
        if (slots_length(name) > 0) {
            name += slots_length(name);
            continue;
        }
        const size_t length = name_length(name, in_file);
        if (length == 0) {
            error_record("'%.*s' is not a host name", (int)strcspn(name, ", \r\n"), name);
            words_free(out);
            return false;
        }
        if (!is_listed(out, name, length))
            words_add(out, "", name, length);
        name += length + count_length(name + length);
    }
    put_this_machine_first(out);
    if (out->count == 0)
        error_record("it names no host");
    return out->count > 0;
}

bool host_list_parse(const char *text, struct words *out)
{
    return parse(text, false, out);
}

/* Some editors save UTF-16, in which a host name has a zero beside each byte. */
static size_t narrow(char *text, size_t size)
{
    if (size < 2 || (memcmp(text, "\xff\xfe", 2) != 0 && memcmp(text, "\xfe\xff", 2) != 0))
        return size;
    const size_t low = text[0] == '\xfe';
    size_t length = 0;
    for (size_t at = 2; at + 1 < size; at += 2)
        text[length++] = (char)(text[at + !low] == 0 && text[at + low] > 0 ? text[at + low] : '?');
    return length;
}

bool host_list_read(const char *path, struct words *out)
{
    static char text[MOST_FILE_BYTES + 1];
    FILE *file = fopen(path, "re");
    size_t size = file != NULL ? fread(text, 1, sizeof text, file) : 0;
    const int error = file == NULL || ferror(file) ? errno : 0;
    if (file != NULL)
        (void)fclose(file);
    if (error != 0 || size > MOST_FILE_BYTES) {
        error_record("%s", error != 0 ? strerror(error) : "it is longer than 1 MiB");
        return false;
    }
    size = narrow(text, size);
    text[size] = '\0';
    if (strlen(text) == size)
        return parse(text, true, out);
    error_record("it is not text");
    return false;
}
