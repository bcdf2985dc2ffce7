#include "interop/elastic/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool elastic_settings_export(const struct elastic_settings *settings)
{
    char *text;
    if (asprintf(&text, "%u;%d;%s;%s;%s", settings->threads, settings->job, settings->cpus,
                 settings->fence, settings->constraint) < 0)
        return false;
    const bool set = setenv(ELASTIC_VARIABLE, text, true) == 0;
    free(text);
    return set;
}

void elastic_settings_import(struct elastic_settings *out)
{
    static char *copy;
    const char *value = getenv(ELASTIC_VARIABLE);
    char *rest = copy = value != NULL ? strdup(value) : NULL;
    (void)strsep(&rest, ";");
    const char *job = strsep(&rest, ";");
    const char *cpus = strsep(&rest, ";");
    const char *fence = strsep(&rest, ";");
    if (copy != NULL && rest != NULL)
        *out = (struct elastic_settings){(unsigned)strtoul(copy, NULL, 10),
                                         (pid_t)strtol(job, NULL, 10), cpus, fence, rest};
}
