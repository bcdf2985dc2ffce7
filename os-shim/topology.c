#include "os-shim/topology.h"

#include "base/error.h"
#include "os-shim/machine_layout.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_XML_MIB = 64, MAX_SYNTHETIC = 16384, MAX_WIDTH = 4096 };

bool topology_names_file(const char *description)
{
    return strchr(description, '/') != NULL || strcasestr(description, ".xml") != NULL ||
           (strchr(description, ':') == NULL && access(description, F_OK) == 0);
}

static claim_status choose_file(hwloc_topology_t topology, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return FAIL(CLAIM_INVALID, "CLAIMS_TOPOLOGY names %.300s, which cannot be read: %s", path,
                    strerror(errno));
    if (!S_ISREG(file.st_mode) || file.st_size > (off_t)MAX_XML_MIB << 20 ||
        hwloc_topology_set_xml(topology, path) != 0)
        return FAIL(CLAIM_INVALID,
                    "CLAIMS_TOPOLOGY names %.300s, which is not an hwloc XML file of up to %d MiB",
                    path, MAX_XML_MIB);
    return CLAIM_OK;
}

/* Refuses what hwloc would spend minutes on, or abort on. */
static claim_status check_synthetic(const char *text)
{
    double cpus = 1;
    int depth = 0;
    bool in_indexes = false;
    for (const char *at = text; *at != '\0'; at++) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        in_indexes = in_indexes ? *at != ' ' && *at != ')' : strncmp(at, "indexes=", 8) == 0;
        if (!isdigit((unsigned char)*at) || (at > text && isalnum((unsigned char)at[-1])))
            continue;
        double number = (double)strtoull(at, NULL, 0);
        cpus *= depth == 0 ? number : 1;
        if (cpus > MACHINE_MAX_CPUS || (in_indexes && number >= MACHINE_MAX_CPUS))
            return FAIL(CLAIM_INVALID, "CLAIMS_TOPOLOGY goes past the limit of %d CPUs",
                        MACHINE_MAX_CPUS);
        if (depth == 0 && number > MAX_WIDTH)
            return FAIL(CLAIM_INVALID, "CLAIMS_TOPOLOGY has a level wider than the limit of %d",
                        MAX_WIDTH);
    }
    if (strcasestr(text, "memca") != NULL || strcasestr(text, "memory-side") != NULL)
        return FAIL(CLAIM_INVALID, "CLAIMS_TOPOLOGY can have memory-side caches only in XML");
    return CLAIM_OK;
}

/* hwloc takes no blank but the space, and wants the level of CPUs even if each core has one. */
static bool set_synthetic(hwloc_topology_t topology, const char *text)
{
    static const char one_cpu[] = " pu:1";
    char clean[MAX_SYNTHETIC + sizeof one_cpu];
    size_t length = 0;
    for (; text[length] != '\0'; length++)
        clean[length] = (char)(isspace((unsigned char)text[length]) ? ' ' : text[length]);
    clean[length] = '\0';
    if (hwloc_topology_set_synthetic(topology, clean) == 0)
        return true;
    memcpy(clean + length, one_cpu, sizeof one_cpu);
    return strchr(text, ':') != NULL && hwloc_topology_set_synthetic(topology, clean) == 0;
}

static claim_status choose_synthetic(hwloc_topology_t topology, const char *text)
{
    if (strlen(text) > MAX_SYNTHETIC)
        return FAIL(CLAIM_INVALID, "CLAIMS_TOPOLOGY is longer than the limit of %d bytes",
                    MAX_SYNTHETIC);
    claim_status status = check_synthetic(text);
    if (status == CLAIM_OK && !set_synthetic(topology, text))
        return FAIL(CLAIM_INVALID,
                    "CLAIMS_TOPOLOGY is \"%.300s\", which is neither an XML file nor an hwloc "
                    "synthetic description such as \"numa:2 core:4 pu:1\"",
                    text);
    return status;
}

static claim_status choose(hwloc_topology_t topology, const char *description)
{
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (description != NULL)
        return topology_names_file(description) ? choose_file(topology, description)
                                                : choose_synthetic(topology, description);
    /* Each cache costs several reads for each CPU, and no tile is made of these. */
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_L1CACHE, HWLOC_TYPE_FILTER_KEEP_NONE);
    /* This one would run the caller on every CPU in turn, other programs' too. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    return CLAIM_OK;
}

static claim_status discover(hwloc_topology_t topology, const char *description)
{
    if (hwloc_topology_load(topology) != 0)
        return description == NULL
                   ? FAIL(CLAIM_SYSTEM, "hwloc cannot read this machine: %s", strerror(errno))
                   : FAIL(CLAIM_INVALID,
                          "CLAIMS_TOPOLOGY is \"%.300s\", which hwloc cannot load as a machine",
                          description);
    int last = hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(topology));
    if (last < 0 || last >= MACHINE_MAX_CPUS)
        return FAIL(CLAIM_INVALID, "the machine's CPUs are not numbered from 0 to at most %d",
                    MACHINE_MAX_CPUS - 1);
    return CLAIM_OK;
}

/* Variables such as HWLOC_XMLFILE put another machine in the real one's place. hwloc's plug-ins
 * serve only devices and XML, and take longer to open than the machine takes to read. No call turns
 * either off, so hwloc gets to see this copy of the environment. Unlike setenv(), swapping it in is
 * safe beside other threads' getenv(), since it outlives the load. */
static char **environment_for_hwloc(bool plugins, bool *steered)
{
    static char **copy;
    static char no_plugins[] = "HWLOC_PLUGINS_PATH=";
    size_t count = 0, kept = 0;
    while (environ != NULL && environ[count] != NULL)
        count++;
    free(copy);
    copy = calloc(count + 2, sizeof *copy);
    if (copy == NULL)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "HWLOC_", strlen("HWLOC_")) != 0)
            copy[kept++] = environ[i];
    *steered = kept < count;
    copy[kept] = plugins ? NULL : no_plugins;
    return copy;
}

static claim_status fill(hwloc_topology_t topology, const char *description)
{
    claim_status status = choose(topology, description);
    if (status == CLAIM_OK)
        status = discover(topology, description);
    if (status != CLAIM_OK)
        hwloc_topology_destroy(topology);
    return status;
}

claim_status topology_load(const char *description, hwloc_topology_t *out)
{
    bool steered;
    char **original = environ;
    char **copy =
        environment_for_hwloc(description != NULL && topology_names_file(description), &steered);
    if (copy == NULL)
        return FAIL_NO_MEMORY("the machine's topology");

    environ = copy;
    hwloc_topology_t topology;
    bool created = hwloc_topology_init(&topology) == 0;
    if (!steered)
        environ = original;
    claim_status status =
        created ? fill(topology, description) : FAIL_NO_MEMORY("the machine's topology");
    if (steered)
        environ = original;
    *out = status == CLAIM_OK ? topology : NULL;
    return status;
}
