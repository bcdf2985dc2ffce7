/* The small text files of /proc, /sys and the cgroups. */
#pragma once

#include <hwloc.h>
#include <stdio.h>

#define CPU_FOLDER "/sys/devices/system/cpu"

/* Each gives NULL if the file cannot be read, and the last two also if it is blank. The caller
 * closes or frees the result. */
FILE *kernel_file_open(const char *folder, const char *name);
char *kernel_file_line(const char *folder, const char *name);
hwloc_cpuset_t kernel_file_cpus(const char *folder, const char *name);
