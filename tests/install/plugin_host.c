/* Runs a plug-in on a thread that ends after the dlclose(), when the library's destructors run. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *load_and_unload(void *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    int (*run)(void) = NULL;
    if (plugin != NULL)
        *(void **)&run = dlsym(plugin, "plugin_run");
    return run != NULL && run() == 0 && dlclose(plugin) == 0 ? path : NULL;
}

int main(int argc, char **argv)
{
    int loads = 0;
    for (int i = 0; argc == 2 && i < 3; i++) {
        pthread_t thread;
        void *result = NULL;
        if (pthread_create(&thread, NULL, load_and_unload, argv[1]) == 0)
            pthread_join(thread, &result);
        loads += result != NULL;
    }
    printf("%d loads\n", loads);
    return 0;
}
