/* usage: plugin-host PLUGIN... Loads each in turn, runs it and unloads it. */
#include "require.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    /* Runtimes do not survive being unloaded, with or without Claims. */
    REQUIRE(dlopen("libgomp.so.1", RTLD_LAZY) != NULL);
    (void)dlopen("libomp.so.5", RTLD_LAZY);
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], i % 3 == 0 ? RTLD_NOW : RTLD_LAZY);
        REQUIRE(plugin != NULL);
        long (*count_with)(int);
        *(void **)&count_with = dlsym(plugin, "count_with");
        const int threads = 2 + i % 3;
        REQUIRE(count_with(threads) == 1000 + 110000L * threads);
        REQUIRE(dlclose(plugin) == 0 && dlopen(argv[i], RTLD_LAZY | RTLD_NOLOAD) == NULL);
    }
    return EXIT_SUCCESS;
}
