#include "os-shim/kernel_file.h"

#include <stdlib.h>
#include <string.h>

FILE *kernel_file_open(const char *folder, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

char *kernel_file_line(const char *folder, const char *name)
{
    FILE *file = kernel_file_open(folder, name);
    if (file == NULL)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    if (getline(&line, &capacity, file) > 0 && line[0] != '\n') {
        line[strcspn(line, "\n")] = '\0';
    } else {
        free(line);
        line = NULL;
    }
    (void)fclose(file);
    return line;
}

hwloc_cpuset_t kernel_file_cpus(const char *folder, const char *name)
{
    char *list = kernel_file_line(folder, name);
    hwloc_cpuset_t cpus = list != NULL ? hwloc_bitmap_alloc() : NULL;
    if (cpus != NULL && hwloc_bitmap_list_sscanf(cpus, list) != 0) {
        hwloc_bitmap_free(cpus);
        cpus = NULL;
    }
    free(list);
    return cpus;
}
