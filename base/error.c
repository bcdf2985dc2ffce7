#include "base/error.h"

#include <claims/spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

/* The library's thread-local data must fit the loader's spare static space when it is dlopen()ed,
 * so this is its only large item. */
static thread_local char last_error[ERROR_CAPACITY] __attribute__((tls_model("initial-exec")));

thread_local void *claim_private_exceptions;

void error_record(const char *format, ...)
{
    char sentence[ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    error_restore(sentence);
}

/* Mostly there is none, and then this calls nothing. */
static void copy_message(char *to, const char *from)
{
    if (from[0] == '\0')
        to[0] = '\0';
    else
        memcpy(to, from, strlen(from) + 1);
}

void error_save(char saved[static ERROR_CAPACITY])
{
    copy_message(saved, last_error);
}

void error_restore(const char *saved)
{
    copy_message(last_error, saved);
}

const char *claim_error(void)
{
    return last_error[0] != '\0' ? last_error : "no call has failed on this thread";
}

claim_status claim_set_error(claim_status status, const char *why)
{
    return FAIL(status, "%s", why != NULL ? why : "a call failed");
}

const char *claim_status_name(claim_status status)
{
    static const char *const names[] = {
        [CLAIM_OK] = "CLAIM_OK",
        [CLAIM_NOT_ENOUGH_RESOURCES] = "CLAIM_NOT_ENOUGH_RESOURCES",
        [CLAIM_INVALID] = "CLAIM_INVALID",
        [CLAIM_BUSY] = "CLAIM_BUSY",
        [CLAIM_NO_SUCH_PLACE] = "CLAIM_NO_SUCH_PLACE",
        [CLAIM_NO_MEMORY] = "CLAIM_NO_MEMORY",
        [CLAIM_SYSTEM] = "CLAIM_SYSTEM",
        [CLAIM_FAILED] = "CLAIM_FAILED",
        [CLAIM_INTERRUPTED] = "CLAIM_INTERRUPTED",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "an unknown status";
}
