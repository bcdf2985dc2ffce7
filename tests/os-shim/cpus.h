/* Checks on sets of CPUs. */
#pragma once

#include <criterion/criterion.h>
#include <hwloc.h>

/* Frees `cpus`. */
static inline void expect_cpus(hwloc_cpuset_t cpus, const char *expected)
{
    char list[256];
    hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
    cr_expect(strcmp(list, expected) == 0, "got CPUs \"%s\", not \"%s\"", list, expected);
    hwloc_bitmap_free(cpus);
}
