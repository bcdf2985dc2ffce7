#include "kernel.h"

#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYSTEM "/sys/devices/system"
#define GROUPS "/sys/fs/cgroup"

static const char *read_file(const char *path)
{
    static char text[4096];
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = read(file, text, sizeof text - 1);
    REQUIRE(length > 0, "%s cannot be read: %s", path, strerror(errno));
    text[length] = '\0';
    close(file);
    return text;
}

static void write_file(const char *path, const char *text)
{
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    REQUIRE(write(file, text, strlen(text)) > 0, "%s takes no %s: %s", path, text, strerror(errno));
    close(file);
}

static void check_numbering(unsigned cpu)
{
    char path[128];
    (void)snprintf(path, sizeof path, SYSTEM "/cpu/cpu%u/topology/thread_siblings", cpu);
    REQUIRE(strtoul(read_file(path), NULL, 16) == CORE(cpu / 2), "CPU %u has other siblings", cpu);
    (void)snprintf(path, sizeof path, SYSTEM "/node/node%u/cpumap", cpu / 4);
    REQUIRE(strtoul(read_file(path), NULL, 16) == NODE(cpu / 4), "CPU %u has another node", cpu);
}

void kernel_init(void)
{
    REQUIRE(strstr(read_file("/proc/cmdline"), " claims.guest") != NULL,
            "this runs only in the guest of `scripts/test --numa`");
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        check_numbering(cpu);
    write_file(GROUPS "/cgroup.subtree_control", "+cpu +cpuset");
    mkdir(GROUPS "/job", 0755);
    mkdir(GROUPS "/job/step", 0755);
}

void kernel_restore(void)
{
    set_online(ALL_CPUS & ~CPU(0), true);
    set_group("cpuset.cpus", "0-15");
    set_group("cpuset.mems", "0-3");
    set_group("cpu.max", "max");
}

cpu_bits whole_cores(cpu_bits cpus)
{
    return ((cpus | cpus >> 1) & 0x5555U) * 3;
}

unsigned count_cores(cpu_bits cpus)
{
    return (unsigned)__builtin_popcount(whole_cores(cpus)) / 2;
}

cpu_bits mask_of(pid_t thread)
{
    unsigned long mask = 0;
    REQUIRE(syscall(SYS_sched_getaffinity, thread, sizeof mask, &mask) > 0, "no thread %d", thread);
    return (cpu_bits)mask;
}

void confine_self(cpu_bits cpus)
{
    const unsigned long mask = cpus;
    REQUIRE(syscall(SYS_sched_setaffinity, 0, sizeof mask, &mask) == 0, "%04x is refused", cpus);
}

void set_online(cpu_bits cpus, bool online)
{
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        char path[128];
        (void)snprintf(path, sizeof path, SYSTEM "/cpu/cpu%u/online", cpu);
        if (cpus & CPU(cpu))
            write_file(path, online ? "1" : "0");
    }
}

void join_group(void)
{
    write_file(GROUPS "/job/step/cgroup.procs", "0");
}

void set_group(const char *file, const char *value)
{
    char path[128];
    (void)snprintf(path, sizeof path, GROUPS "/job/%s", file);
    write_file(path, value);
}

uint64_t memory_of_node(unsigned node)
{
    char path[128];
    (void)snprintf(path, sizeof path, SYSTEM "/node/node%u/meminfo", node);
    return strtoull(strchr(read_file(path), ':') + 1, NULL, 10) << 10;
}

size_t count_pages_off(const void *start, size_t size, unsigned nodes, size_t *present)
{
    enum { PAGE = 4096, BATCH = 512 };
    size_t off = 0;
    const char *page = (const char *)start - (uintptr_t)start % PAGE;
    for (const char *end = (const char *)start + size; page < end;) {
        const void *pages[BATCH];
        int found[BATCH];
        unsigned long count = 0;
        for (; count < BATCH && page < end; page += PAGE)
            pages[count++] = page;
        REQUIRE(syscall(SYS_move_pages, 0, count, pages, NULL, found, 0) == 0, "move_pages: %s",
                strerror(errno));
        for (unsigned long i = 0; i < count; i++) {
            *present += found[i] >= 0;
            off += found[i] >= 0 && !(nodes >> found[i] & 1);
        }
    }
    return off;
}
