#include "os-shim/machine_cache.h"

#include "base/hash.h"
#include "os-shim/tiling.h"
#include "os-shim/timing.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

/* A file is 64-bit words, in the order of put_machine(), and then their checksum. FORMAT rises
 * when that order changes, or the way in which the machine is found. */
enum { FORMAT = 1, END_OF_SET = MACHINE_MAX_CPUS, MOST_BYTES = 16 << 20 };

#define PREFIX "claims-machine-"

static uint64_t mix_bytes(uint64_t hash, const char *bytes, size_t count)
{
    return hash_mix(hash_bytes(hash, bytes, count), count);
}

static bool mix_file(uint64_t *hash, const char *path)
{
    char text[4096];
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const ssize_t length = read(file, text, sizeof text);
    close(file);
    if (length <= 0 || length == sizeof text)
        return false;
    *hash = mix_bytes(*hash, text, (size_t)length);
    return true;
}

uint64_t machine_cache_key(const char *synthetic, const char *tiling)
{
    uint64_t key = hash_mix(hash_mix(HASH_SEED, FORMAT), hwloc_get_api_version());
    key = mix_bytes(key, tiling, tiling != NULL ? strlen(tiling) : 0);
    if (synthetic != NULL)
        return mix_bytes(key, synthetic, strlen(synthetic));
    struct sysinfo facts;
    if (sysinfo(&facts) != 0 || !mix_file(&key, "/proc/sys/kernel/random/boot_id") ||
        !mix_file(&key, "/sys/devices/system/cpu/online"))
        return 0;
    (void)mix_file(&key, "/sys/devices/system/node/online"); /* absent without NUMA */
    return hash_mix(key, facts.totalram);
}

static void name_file(const char *folder, uint64_t key, const char *ending, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/" PREFIX "%u-%016" PRIx64 "%s", folder, geteuid(), key,
                   ending);
}

static bool has_expired(const struct stat *file)
{
    return labs(time(NULL) - file->st_mtime) >= STALE_NS / SECONDS;
}

static void remove_expired(const char *path)
{
    DIR *folder = opendir(path);
    if (folder == NULL)
        return;
    struct stat file;
    for (const struct dirent *item; (item = readdir(folder)) != NULL;)
        if (strncmp(item->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            fstatat(dirfd(folder), item->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            file.st_uid == geteuid() && has_expired(&file))
            unlinkat(dirfd(folder), item->d_name, 0);
    closedir(folder);
}

struct writer {
    FILE *file;
    uint64_t checksum;
};

static void put(struct writer *writer, uint64_t word)
{
    (void)fwrite(&word, sizeof word, 1, writer->file);
    writer->checksum = hash_mix(writer->checksum, word);
}

static void put_cpus(struct writer *writer, hwloc_const_cpuset_t cpus)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0 && cpu < END_OF_SET;)
        put(writer, (uint64_t)cpu);
    put(writer, END_OF_SET);
}

static void put_machine(struct writer *writer, const struct machine *machine)
{
    put(writer, machine->core_count);
    put(writer, machine->tile_count);
    put(writer, machine->node_count);
    put_cpus(writer, machine->cpus);
    for (unsigned i = 0; i < machine->core_count; i++) {
        put_cpus(writer, machine->cores[i].cpus);
        put(writer, machine->cores[i].tile);
        put(writer, machine->cores[i].node);
        put(writer, machine->cores[i].kind);
    }
    for (unsigned i = 0; i < machine->node_count; i++) {
        put(writer, machine->nodes[i].os_index);
        put(writer, machine->nodes[i].memory);
    }
    for (size_t i = 0; i < (size_t)machine->node_count * machine->node_count; i++)
        put(writer, machine->distances[i]);
}

void machine_cache_write(const char *folder, uint64_t key, const struct machine *machine)
{
    remove_expired(folder);
    char draft[PATH_MAX], path[PATH_MAX];
    name_file(folder, key, ".XXXXXX", draft);
    name_file(folder, key, "", path);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    struct writer writer = {fdopen(file, "w"), key};
    bool is_whole = writer.file != NULL;
    if (is_whole) {
        put_machine(&writer, machine);
        put(&writer, writer.checksum);
        is_whole = !ferror(writer.file);
        is_whole &= fclose(writer.file) == 0;
    } else {
        close(file);
    }
    if (!is_whole || rename(draft, path) != 0)
        unlink(draft);
}

/* NULL if there is no memory. */
static hwloc_cpuset_t get_cpus(const uint64_t **at)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    bool is_whole = cpus != NULL;
    for (uint64_t cpu; (cpu = *(*at)++) != END_OF_SET;)
        is_whole = is_whole && hwloc_bitmap_set(cpus, (unsigned)cpu) == 0;
    if (is_whole)
        return cpus;
    hwloc_bitmap_free(cpus);
    return NULL;
}

/* The words have passed their checksum, so they are what put_machine() wrote. */
static bool get_machine(const uint64_t *at, struct machine *machine)
{
    const size_t core_count = *at++;
    machine->tile_count = (unsigned)*at++;
    const size_t node_count = machine->node_count = (unsigned)*at++;
    machine->cpus = get_cpus(&at);
    machine->allowed = hwloc_bitmap_dup(machine->cpus);
    machine->cores = calloc(core_count, sizeof *machine->cores);
    machine->nodes = calloc(node_count, sizeof *machine->nodes);
    machine->distances = calloc(node_count * node_count, sizeof *machine->distances);
    if (!machine->allowed || !machine->cores || !machine->nodes || !machine->distances)
        return false;
    while (machine->core_count < core_count) {
        struct machine_core *core = &machine->cores[machine->core_count++];
        if ((core->cpus = get_cpus(&at)) == NULL)
            return false;
        core->tile = (unsigned)*at++;
        core->node = (unsigned)*at++;
        core->kind = (claim_kind)*at++;
    }
    for (size_t i = 0; i < node_count; i++) {
        machine->nodes[i].os_index = (unsigned)*at++;
        machine->nodes[i].memory = *at++;
    }
    for (size_t i = 0; i < node_count * node_count; i++)
        machine->distances[i] = (unsigned)*at++;
    return tiling_list_cores(machine) == CLAIM_OK;
}

/* Anyone may write to the folder, so only a file that is this user's alone counts. */
static size_t count_trusted_words(int file)
{
    struct stat facts;
    const bool is_trusted = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) &&
                            facts.st_uid == geteuid() && (facts.st_mode & 077) == 0 &&
                            facts.st_size <= MOST_BYTES && !has_expired(&facts);
    return is_trusted ? (size_t)facts.st_size / sizeof(uint64_t) : 0;
}

static bool passes_checksum(const uint64_t *words, size_t count, uint64_t checksum)
{
    for (size_t i = 0; i + 1 < count; i++)
        checksum = hash_mix(checksum, words[i]);
    return checksum == words[count - 1];
}

bool machine_cache_read(const char *folder, uint64_t key, struct machine *machine)
{
    char path[PATH_MAX];
    name_file(folder, key, "", path);
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return false;
    const size_t count = count_trusted_words(file), size = count * sizeof(uint64_t);
    uint64_t *words = count > 1 ? malloc(size) : NULL;
    const bool is_read = words != NULL && read(file, words, size) == (ssize_t)size &&
                         passes_checksum(words, count, key) && get_machine(words, machine);
    free(words);
    close(file);
    return is_read;
}
