#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void simulate(const char *topology)
{
    setenv("CLAIMS_TOPOLOGY", topology, 1);
    setenv("CLAIMS_MANAGER", "private", 1);
    unsetenv("CLAIMS_TILE");
}

void simulate_tiles(unsigned tiles, unsigned cores_each)
{
    char topology[96];
    (void)snprintf(topology, sizeof topology, "package:%u [numa(memory=1073741824)] core:%u pu:1",
                   tiles, cores_each);
    simulate(topology);
}

const char *data_file(const char *name)
{
    static char path[PATH_MAX];
    const char *folder = getenv("TEST_DATA_DIR");
    if (folder == NULL || folder[0] == '\0')
        return NULL;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, R_OK) == 0 ? path : NULL;
}

uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}
