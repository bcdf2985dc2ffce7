/* The guest kernel's own answers, and its settings. Nothing here asks Claims or hwloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { CPUS = 16, CORES = 8, NODES = 4 };

/* A bit for each CPU. kernel_init() makes sure that the kernel numbers them in this way. */
typedef uint32_t cpu_bits;
#define ALL_CPUS 0xffffU
#define CPU(number) (1U << (number))
#define CORE(number) (3U << 2 * (number))
#define NODE(number) (15U << 4 * (number))

/* Exits anywhere but in the guest, as the checks change the whole machine. */
void kernel_init(void);

/* Puts every CPU online, and takes the limits off the cgroups. */
void kernel_restore(void);

/* With their siblings. */
cpu_bits whole_cores(cpu_bits cpus);
unsigned count_cores(cpu_bits cpus);

/* Where a thread may run; 0 is the caller. */
cpu_bits mask_of(pid_t thread);
void confine_self(cpu_bits cpus);

void set_online(cpu_bits cpus, bool online);

/* There are two groups, "job" and "job/step". What join_group() puts in the second inherits the
 * limits of the first. */
void join_group(void);
void set_group(const char *file, const char *value);

uint64_t memory_of_node(unsigned node);

/* Of the pages that a range touches, how many are in memory on any node but those of `nodes`. */
size_t count_pages_off(const void *start, size_t size, unsigned nodes, size_t *present);
