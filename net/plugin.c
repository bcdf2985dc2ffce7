/* Loading the transport, if an MPI launcher started us. */
#include "net/plugin.h"

#include "base/error.h"
#include "manager/client/install_paths.h"
#include "net/launcher.h"
#include "os-shim/path_search.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#define PLUGIN "claims-transport-mpi.so"

claim_status plugin_load(const struct transport **out)
{
    *out = NULL;
    const char *hosts = getenv("CLAIMS_HOSTS");
    const bool alone = hosts != NULL && strcasecmp(hosts, "one") == 0;
    claim_status status = CLAIM_OK;
    if (hosts != NULL && hosts[0] != '\0' && !alone && strcasecmp(hosts, "all") != 0)
        status = FAIL(CLAIM_INVALID, "CLAIMS_HOSTS is \"%.40s\", but must be one or all", hosts);
    if (alone || !launcher_is_present())
        return status;

    static const char *const names[] = {PLUGIN, "lib/" PLUGIN, INSTALLED_LIBRARIES "/" PLUGIN};
    char nearby[PATH_MAX];
    static const char installed[] = PREFIX "/" INSTALLED_LIBRARIES "/" PLUGIN;
    const bool is_near = find_near_library(names, sizeof names / sizeof *names, nearby);
    const char *path = is_near ? nearby : installed;
    /* Global, because MPI's own plug-ins look for its symbols there. */
    void *plugin = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    const struct transport *transport = plugin != NULL ? dlsym(plugin, TRANSPORT_SYMBOL) : NULL;
    if (transport == NULL)
        return FAIL(CLAIM_SYSTEM,
                    "an MPI launcher started this program, but the transport plug-in cannot be "
                    "loaded (%s); build Claims with MPI, or set CLAIMS_HOSTS=one to run each rank "
                    "on its own",
                    dlerror());
    if (transport->version != TRANSPORT_VERSION)
        return FAIL(CLAIM_SYSTEM, "%s belongs to another version of Claims", path);
    *out = transport;
    return status;
}

void plugin_hide_launcher(void)
{
    setenv("CLAIMS_HOSTS", "one", 1);
}
