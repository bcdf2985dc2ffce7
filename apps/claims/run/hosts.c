#include "apps/claims/run/hosts.h"

#include "apps/claims/command.h"
#include "constraints/scanner.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* mpirun acts on words such as ":" and "--mca" even among the program's own. So each word travels
 * behind a "+", which this script takes off. */
static const char UNWRAP[] = "for word do shift; set -- \"$@\" \"${word#+}\"; done; exec \"$@\"";

static void add(struct words *list, const char *prefix, const char *word, size_t length)
{
    char **grown = reallocarray(list->words, list->count + 2, sizeof *grown);
    if (grown == NULL || asprintf(&grown[list->count], "%s%.*s", prefix, (int)length, word) < 0)
        exit(command_failure("there is no memory for mpirun's arguments"));
    list->words = grown;
    list->words[++list->count] = NULL;
}

static void add_all(struct words *list, const char *prefix, const char *const *words)
{
    for (; *words != NULL; words++)
        add(list, prefix, *words, strlen(*words));
}

static const char *skip_separators(const char *text)
{
    struct scanner scanner = scanner_start(text);
    while (scan_sign(&scanner, ","))
        continue;
    return scanner.at;
}

/* Anything else would mean something to mpirun, to ssh or to a shell. */
static size_t name_length(const char *name)
{
    const size_t length = strspn(name, LETTERS_AND_DIGITS ".-@");
    const char *end = name + length;
    if (strspn(name, LETTERS_AND_DIGITS) == 0 || (*end != '\0' && skip_separators(end) == end))
        exit(command_misuse(&run_command, "'%.*s' is not a host name", (int)strcspn(name, ", \n"),
                            name));
    return length;
}

static void add_hosts(struct words *list, const char *text)
{
    add(list, "", text, strlen(text)); /* only for its room */
    char *const joined = list->words[list->count - 1];
    char *end = joined;
    for (const char *name = skip_separators(text); *name != '\0'; name = skip_separators(name)) {
        const size_t length = name_length(name);
        if (end > joined)
            *end++ = ',';
        end = mempcpy(end, name, length);
        name += length;
    }
    *end = '\0';
    if (end == joined)
        exit(command_misuse(&run_command, "--hosts names no host"));
}

static void add_variables(struct words *list)
{
    for (char **entry = environ; *entry != NULL; entry++) {
        const size_t length = strspn(*entry, LETTERS_AND_DIGITS);
        if (strncmp(*entry, "CLAIMS_", strlen("CLAIMS_")) == 0 && (*entry)[length] == '=') {
            add(list, "-x", "", 0);
            add(list, "", *entry, length);
        }
    }
}

static bool has_fabric(void)
{
    glob_t found;
    const int result =
        glob("{/sys/class/infiniband/*,/sys/class/cxi/*,/dev/kgni*}", GLOB_BRACE, NULL, &found);
    globfree(&found);
    return result != GLOB_NOMATCH;
}

/* Defaults, so the user's own settings win. mpirun passes OMPI_* on by itself. */
static void tune_open_mpi(void)
{
    /* For programs that call plain MPI_Init. */
    setenv("OMPI_MPI_THREAD_LEVEL", "3", false);
    /* Or it would shorten a.example.org to a, which ssh may not know. */
    setenv("OMPI_MCA_orte_keep_fqdn_hostnames", "1", false);
    /* Without a fabric Open MPI settles on this too, after probing for a quarter of a second. */
    if (!has_fabric() && getenv("OMPI_MCA_mtl") == NULL)
        setenv("OMPI_MCA_pml", "ob1", false);
}

struct words hosts_command(const char *hosts, const char *program, char *const *arguments)
{
    struct words list = {0};
    add_all(
        &list, "",
        (const char *[]){"mpirun", "--bind-to", "none", "--map-by", "ppr:1:node", "--host", NULL});
    add_hosts(&list, hosts);
    add_variables(&list);
    add_all(&list, "", (const char *[]){"/bin/sh", "-c", UNWRAP, "claims", NULL});
    add(&list, "+", program, strlen(program));
    add_all(&list, "+", (const char *const *)arguments);
    tune_open_mpi();
    return list;
}

void words_free(struct words *list)
{
    while (list->count > 0)
        free(list->words[--list->count]);
    free(list->words);
}
