#include "os-shim/affinity.h"

#include "base/error.h"
#include "base/lock.h"
#include "os-shim/cgroup.h"
#include "os-shim/lineage.h"
#include "os-shim/linux.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Relaxed throughout: each word stands alone and publishes nothing else. */
struct shared_mask {
    _Atomic unsigned long words[MASK_WORDS];
};

static struct {
    const struct machine *machine;
    unsigned word_count; /* of a mask, up to the machine's last CPU */
    struct shared_mask given;
    struct shared_mask allowed; /* as last seen */
    atomic_bool has_looked;
    struct cgroups cgroups; /* none on a simulated machine */
    void (*_Atomic mender)(void);
} job;

static struct {
    union cpu_mask real;
    unsigned real_count;
    uint16_t real_cpus[MACHINE_MAX_CPUS]; /* core i is folded onto real_cpus[i % real_count] */
} simulation;

/* Whoever sets another thread's mask reads the list, so pins do not wait for each other. */
static pthread_rwlock_t passes_lock = PTHREAD_RWLOCK_INITIALIZER;
static LIST_HEAD(, mask_pass) passes;

static void forget_passes(void)
{
    passes_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    LIST_INIT(&passes);
}

PROCESS_LOCK(fork_handler, forget_passes);

static unsigned long word_of(struct shared_mask *mask, unsigned word)
{
    return atomic_load_explicit(&mask->words[word], memory_order_relaxed);
}

static bool has_cpu(struct shared_mask *mask, int cpu)
{
    return word_of(mask, (unsigned)cpu / MASK_WORD_BITS) >> (unsigned)cpu % MASK_WORD_BITS & 1;
}

static void store(struct shared_mask *mask, hwloc_const_cpuset_t cpus)
{
    for (unsigned word = 0; word < job.word_count; word++)
        atomic_store_explicit(&mask->words[word], hwloc_bitmap_to_ith_ulong(cpus, word),
                              memory_order_relaxed);
}

static void intersect(hwloc_cpuset_t cpus, struct shared_mask *mask)
{
    for (unsigned word = 0; word < job.word_count; word++)
        hwloc_bitmap_set_ith_ulong(cpus, word,
                                   hwloc_bitmap_to_ith_ulong(cpus, word) & word_of(mask, word));
}

static bool is_within(hwloc_const_cpuset_t cpus, struct shared_mask *mask)
{
    for (unsigned word = 0; word < job.word_count; word++)
        if (hwloc_bitmap_to_ith_ulong(cpus, word) & ~word_of(mask, word))
            return false;
    return true;
}

static void start_simulation(const union cpu_mask *real)
{
    simulation.real = *real;
    for (unsigned cpu = 0; cpu < MACHINE_MAX_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof *real, &real->set))
            simulation.real_cpus[simulation.real_count++] = (uint16_t)cpu;
    hwloc_const_cpuset_t allowed = job.machine->allowed;
    store(&job.given, allowed);
    store(&job.allowed, allowed);
}

static void start(void)
{
    if (machine_of_process(&job.machine) != CLAIM_OK)
        return;
    int last_cpu = hwloc_bitmap_last(job.machine->cpus);
    job.word_count = (unsigned)last_cpu / MASK_WORD_BITS + 1;
    union cpu_mask real;
    job_mask_read(&real);
    if (job.machine->simulated) {
        start_simulation(&real);
        return;
    }
    lineage_inherit(&real);
    for (unsigned word = 0; word < job.word_count; word++)
        job.allowed.words[word] = job.given.words[word] = real.words[word];
    cgroups_init(&job.cgroups, "");
}

static const struct machine *started_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return job.machine;
}

claim_status affinity_allowed(hwloc_cpuset_t cpus)
{
    const struct machine *machine = started_machine();
    if (hwloc_bitmap_copy(cpus, machine->cpus) != 0)
        return FAIL_NO_MEMORY("a set of CPUs");
    cgroups_restrict(&job.cgroups, cpus);
    if (!machine->simulated && !atomic_exchange(&job.has_looked, true) &&
        is_within(cpus, &job.given))
        store(&job.given, machine->cpus); /* only the cpuset limits it, and that may grow */

    /* A job whose cpuset has moved off all its CPUs is given the new ones, as the kernel does. */
    bool overlap = false;
    for (unsigned word = 0; word < job.word_count; word++)
        overlap |= (hwloc_bitmap_to_ith_ulong(cpus, word) & word_of(&job.given, word)) != 0;
    if (overlap)
        intersect(cpus, &job.given);
    store(&job.allowed, cpus);
    return CLAIM_OK;
}

claim_status affinity_adopt(hwloc_const_cpuset_t cpus)
{
    const struct machine *machine = started_machine();
    if (!hwloc_bitmap_intersects(cpus, machine->cpus))
        return FAIL(CLAIM_INVALID, "the mask holds none of this machine's CPUs");
    store(&job.given, cpus);
    store(&job.allowed, cpus);
    return CLAIM_OK;
}

void affinity_publish(void)
{
    if (started_machine()->simulated)
        return;
    unsigned long words[MASK_WORDS];
    for (unsigned word = 0; word < job.word_count; word++)
        words[word] = word_of(&job.given, word);
    lineage_publish(words, job.word_count);
}

unsigned affinity_quota(void)
{
    started_machine();
    return cgroups_quota(&job.cgroups);
}

void affinity_add_core(unsigned core, hwloc_cpuset_t cpus)
{
    hwloc_const_cpuset_t siblings = started_machine()->cores[core].cpus;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(siblings, cpu)) >= 0;)
        if (has_cpu(&job.allowed, cpu))
            hwloc_bitmap_set(cpus, (unsigned)cpu);
}

bool affinity_allows_core(unsigned core)
{
    hwloc_const_cpuset_t siblings = started_machine()->cores[core].cpus;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(siblings, cpu)) >= 0;)
        if (has_cpu(&job.allowed, cpu))
            return true;
    return false;
}

/* Both return how many words of `mask` they have written. */
static unsigned real_mask(const unsigned *cores, size_t count, union cpu_mask *mask)
{
    for (unsigned word = 0; word < job.word_count; word++) {
        unsigned long cpus = 0;
        for (size_t i = 0; i < count; i++)
            cpus |= hwloc_bitmap_to_ith_ulong(job.machine->cores[cores[i]].cpus, word);
        mask->words[word] = cpus & word_of(&job.allowed, word);
    }
    return job.word_count;
}

static unsigned folded_mask(const unsigned *cores, size_t count, union cpu_mask *mask)
{
    if (simulation.real_count == 0)
        return 0;
    unsigned word_count = simulation.real_cpus[simulation.real_count - 1] / MASK_WORD_BITS + 1U;
    memset(mask->words, 0, word_count * sizeof *mask->words);
    for (size_t i = 0; i < count; i++)
        CPU_SET_S(simulation.real_cpus[cores[i] % simulation.real_count], sizeof *mask, &mask->set);
    return word_count;
}

static int set_mask(pthread_t thread, const union cpu_mask *mask, size_t size)
{
    if (pthread_equal(thread, pthread_self()))
        return pthread_setaffinity_np(thread, size, &mask->set);
    pthread_rwlock_rdlock(&passes_lock);
    struct mask_pass *pass = LIST_FIRST(&passes);
    while (pass != NULL && !pthread_equal(pass->thread, thread))
        pass = LIST_NEXT(pass, link);
    int error = 0;
    if (pass == NULL)
        error = pthread_setaffinity_np(thread, size, &mask->set);
    else
        for (size_t word = 0; word < size / sizeof *mask->words; word++)
            __atomic_store_n(&pass->pin.words[word], mask->words[word], __ATOMIC_RELAXED);
    pthread_rwlock_unlock(&passes_lock);
    return error;
}

/* Not hwloc_set_thread_cpubind(), which allocates, and does nothing on a simulated machine. */
claim_status affinity_pin(pthread_t thread, const unsigned *cores, size_t count)
{
    union cpu_mask mask;
    unsigned word_count = started_machine()->simulated ? folded_mask(cores, count, &mask)
                                                       : real_mask(cores, count, &mask);
    lineage_note_pin(thread, mask.words, word_count);
    int error = set_mask(thread, &mask, word_count * sizeof *mask.words);
    if (error != 0)
        return FAIL(CLAIM_SYSTEM, "a thread cannot be pinned to core %u: %s",
                    count > 0 ? cores[0] : 0,
                    error == EINVAL ? "the job may not use its CPUs" : strerror(error));
    return CLAIM_OK;
}

void affinity_unpin(pthread_t thread)
{
    union cpu_mask mask = started_machine()->simulated ? simulation.real : (union cpu_mask){0};
    for (unsigned word = 0; !job.machine->simulated && word < job.word_count; word++)
        mask.words[word] = word_of(&job.allowed, word);
    lineage_note_pin(thread, mask.words, MASK_WORDS);
    (void)set_mask(thread, &mask, sizeof mask);
}

void affinity_set_mender(void (*mender)(void))
{
    atomic_store(&job.mender, mender);
}

void affinity_mend(void)
{
    void (*mender)(void) = atomic_load(&job.mender);
    if (mender != NULL && !started_machine()->simulated)
        mender();
}

bool affinity_is_pinned(pthread_t thread, const unsigned *cores, size_t count)
{
    union cpu_mask wanted, present;
    const size_t size = real_mask(cores, count, &wanted) * sizeof *wanted.words;
    return pthread_getaffinity_np(thread, sizeof present, &present.set) == 0 &&
           memcmp(&wanted, &present, size) == 0;
}

void affinity_pin_again(pthread_t thread, unsigned core)
{
    if (!affinity_is_pinned(thread, &core, 1))
        (void)affinity_pin(thread, &core, 1);
}

static bool widen_if_within(union cpu_mask *mask, const unsigned *cores, size_t count)
{
    union cpu_mask within;
    const unsigned word_count = real_mask(cores, count, &within);
    for (unsigned word = 0; word < word_count; word++)
        if (mask->words[word] & ~within.words[word])
            return false;
    bool is_narrow = false;
    for (unsigned word = 0; word < word_count; word++) {
        is_narrow |= mask->words[word] != word_of(&job.allowed, word);
        mask->words[word] = word_of(&job.allowed, word);
    }
    return is_narrow;
}

bool affinity_widen_if_within(pid_t thread_id, const unsigned *cores, size_t count)
{
    pthread_rwlock_wrlock(&passes_lock);
    struct mask_pass *pass = LIST_FIRST(&passes);
    while (pass != NULL && pass->thread_id != thread_id)
        pass = LIST_NEXT(pass, link);
    union cpu_mask mask;
    const bool widened = pass != NULL
                             ? widen_if_within(&pass->pin, cores, count)
                             : cpu_mask_of_thread(thread_id, &mask) &&
                                   widen_if_within(&mask, cores, count) &&
                                   sched_setaffinity(thread_id, sizeof mask, &mask.set) == 0;
    pthread_rwlock_unlock(&passes_lock);
    return widened;
}

void affinity_begin_pass(struct mask_pass *pass)
{
    const int error = errno;
    *pass = (struct mask_pass){.thread = pthread_self(), .thread_id = linux_gettid()};
    pass->mark = lineage_present_mark();
    if (pass->mark != 0) {
        pthread_rwlock_wrlock(&passes_lock);
        pass->is_widened = lineage_hand_over(&pass->pin);
        if (pass->is_widened)
            LIST_INSERT_HEAD(&passes, pass, link);
        pthread_rwlock_unlock(&passes_lock);
    }
    errno = error;
}

void affinity_end_pass(struct mask_pass *pass)
{
    const int error = errno;
    if (pass->is_widened) {
        pthread_rwlock_wrlock(&passes_lock);
        LIST_REMOVE(pass, link);
        sched_setaffinity(0, sizeof pass->pin, &pass->pin.set);
        pthread_rwlock_unlock(&passes_lock);
    }
    if (pass->mark != 0)
        lineage_unmark(pass->mark);
    errno = error;
}

claim_status affinity_save(union cpu_mask *saved)
{
    if (!cpu_mask_of_thread(0, saved))
        return FAIL(CLAIM_SYSTEM, "a thread's affinity mask cannot be read: %s", strerror(errno));
    return CLAIM_OK;
}

void affinity_restore(const union cpu_mask *saved)
{
    if (sched_setaffinity(0, sizeof *saved, &saved->set) != 0) {
        /* The cpuset has moved off all of them. The kernel cuts this down to what it holds now. */
        union cpu_mask all;
        memset(&all, 0xff, sizeof all);
        sched_setaffinity(0, sizeof all, &all.set);
    }
}
