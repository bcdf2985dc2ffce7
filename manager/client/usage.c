#include "manager/client/usage.h"

#include "manager/protocol/shared_page.h"
#include "os-shim/process.h"
#include "os-shim/sleep.h"

#include <unistd.h>

static struct usage_reporter own;

void usage_set_reporter(struct usage_reporter reporter)
{
    own = reporter;
}

bool usage_needs_reports(const struct shared_page_usage *usage)
{
    return own.cpu_ns != NULL || atomic_load(&usage->is_unseen);
}

int64_t usage_await_request(struct shared_page_usage *usage, uint32_t *answered)
{
    while (atomic_load(&usage->futex_word) == *answered)
        sleep_on(&usage->futex_word, *answered, SLEEP_FOREVER, WORD_SHARED);
    *answered = atomic_load(&usage->futex_word);
    if (atomic_load(&usage->revoked) && own.on_revoked != NULL) {
        own.on_revoked(own.context);
        own.on_revoked = NULL;
    }
    return own.cpu_ns != NULL ? own.cpu_ns(own.context) : process_cpu_ns(getpid());
}

void usage_forget(void)
{
    own = (struct usage_reporter){0};
}
