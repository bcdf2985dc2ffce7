#include "os-shim/lineage.h"

#include "base/hash.h"
#include "base/lock.h"
#include "os-shim/descriptor.h"
#include "os-shim/process.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define FILE_NAME "claims-lineage2"

/* A mark is 1 to 999 nanoseconds of slack, which change nothing that can be measured. */
enum { MARK_MODULUS = 1000 };

enum { MOST_GENERATIONS = 64, PATH_CAPACITY = 48 };

/* A pair is one bit, chosen by a hash. If two share a bit, a mask from taskset may be replaced. */
enum { PAIR_BITS = 1 << 17 };

struct lineage_file {
    union cpu_mask job;
    atomic_uchar pairs[PAIR_BITS / CHAR_BIT];
};

static int own_descriptor = -1;
static struct file_id own_id;
/* Mapped, as the program may close the descriptor and use its number again. */
static struct lineage_file *_Atomic own;

static long timer_slack(void)
{
    return prctl(PR_GET_TIMERSLACK, 0, 0, 0, 0);
}

/* From the thread's id alone, because one thread often pins another. */
static long mark_of(pthread_t thread)
{
    return 1 + (long)(hash_mix(HASH_SEED, (uint64_t)thread) % (MARK_MODULUS - 1));
}

long lineage_mark(void)
{
    const long before = timer_slack();
    prctl(PR_SET_TIMERSLACK, before - before % MARK_MODULUS + mark_of(pthread_self()), 0, 0, 0);
    return before;
}

void lineage_unmark(long before)
{
    prctl(PR_SET_TIMERSLACK, before, 0, 0, 0);
}

long lineage_present_mark(void)
{
    const long slack = own != NULL ? timer_slack() : 0;
    return slack % MARK_MODULUS > 0 ? slack : 0;
}

void lineage_end(void)
{
    /* A slack of 0 would bring back the inherited one. */
    const long slack = timer_slack();
    if (slack % MARK_MODULUS > 0)
        lineage_unmark(slack > MARK_MODULUS ? slack - slack % MARK_MODULUS : MARK_MODULUS);
}

/* Empty words are skipped, so the length of the mask does not matter. */
static size_t bit_of_pair(long mark, const unsigned long *words, unsigned word_count)
{
    uint64_t hash = hash_mix(HASH_SEED, (uint64_t)mark);
    for (unsigned word = 0; word < word_count; word++)
        if (words[word] != 0)
            hash = hash_bytes(hash_mix(hash, word), &words[word], sizeof *words);
    return hash % PAIR_BITS;
}

static size_t bit_of_caller(const union cpu_mask *mask)
{
    return bit_of_pair(timer_slack() % MARK_MODULUS, mask->words, MASK_WORDS);
}

static bool has_pair(const struct lineage_file *file, size_t bit)
{
    return file->pairs[bit / CHAR_BIT] >> bit % CHAR_BIT & 1;
}

void lineage_note_pin(pthread_t thread, const unsigned long *words, unsigned word_count)
{
    struct lineage_file *file = own;
    const size_t bit = bit_of_pair(mark_of(thread), words, word_count);
    if (file != NULL && !has_pair(file, bit))
        file->pairs[bit / CHAR_BIT] |= (unsigned char)(1U << bit % CHAR_BIT);
}

bool lineage_hand_over(union cpu_mask *pin)
{
    const bool is_pinned = cpu_mask_of_thread(0, pin) && has_pair(own, bit_of_caller(pin));
    if (is_pinned)
        sched_setaffinity(0, sizeof own->job, &own->job.set);
    /* Any other mark may be an ancestor's, which the program will still need. */
    if (is_pinned || timer_slack() % MARK_MODULUS == mark_of(pthread_self()))
        lineage_end();
    return is_pinned;
}

static void widen_in_child(void)
{
    if (own == NULL)
        return;
    union cpu_mask pin;
    if (lineage_present_mark() != 0)
        lineage_hand_over(&pin);
    munmap(atomic_exchange(&own, NULL), sizeof *own);
    descriptor_close_if(own_descriptor, own_id);
}

PROCESS_LOCK(lock, widen_in_child);

/* Without the file, a child keeps the mask that it inherits. */
static void make_file(void)
{
    own_descriptor = descriptor_above_streams(memfd_create(FILE_NAME, MFD_CLOEXEC));
    own_id = descriptor_file(own_descriptor);
    void *file =
        own_descriptor >= 0 && ftruncate(own_descriptor, sizeof *own) == 0
            ? mmap(NULL, sizeof *own, PROT_READ | PROT_WRITE, MAP_SHARED, own_descriptor, 0)
            : MAP_FAILED;
    if (file == MAP_FAILED) {
        descriptor_close_if(own_descriptor, own_id);
        return;
    }
    fcntl(own_descriptor, F_SETFD, 0);
    own = file;
}

void lineage_publish(const unsigned long *job_words, unsigned word_count)
{
    process_lock(&lock);
    if (own == NULL)
        make_file();
    if (own != NULL)
        memcpy(own->job.words, job_words, word_count * sizeof *job_words);
    process_unlock(&lock);
}

/* The descriptor that the process has for such a file, or -1. */
static int find_descriptor(pid_t pid, char path[static PATH_CAPACITY])
{
    static const char expected[] = "/memfd:" FILE_NAME " ";
    DIR *descriptors = process_open_list(pid, "fd");
    int descriptor;
    while ((descriptor = process_next_in_list(descriptors)) >= 0) {
        char name[sizeof expected] = "";
        (void)snprintf(path, PATH_CAPACITY, "/proc/%d/fd/%d", pid, descriptor);
        if (readlink(path, name, sizeof name - 1) > 0 && strcmp(name, expected) == 0)
            break;
    }
    process_close_list(descriptors);
    return descriptor;
}

/* If the file lists the caller's mark with `mask`, replace that by the file's job mask. */
static bool inherit_from(const char *path, union cpu_mask *mask)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return false;
    const size_t bit = bit_of_caller(mask);
    const size_t offset = offsetof(struct lineage_file, pairs) + bit / CHAR_BIT;
    unsigned char bits = 0;
    union cpu_mask job;
    const bool found = pread(file, &bits, 1, (off_t)offset) == 1 && (bits >> bit % CHAR_BIT & 1) &&
                       pread(file, &job, sizeof job, 0) == sizeof job;
    close(file);
    if (found)
        *mask = job;
    return found;
}

void lineage_inherit(union cpu_mask *mask)
{
    char path[PATH_CAPACITY];
    bool is_done = timer_slack() % MARK_MODULUS == 0;
    const int left_open = find_descriptor(getpid(), path);
    if (left_open >= 0) {
        is_done = is_done || inherit_from(path, mask);
        close(left_open);
    }
    struct process_facts facts = {.parent = getppid()};
    for (int i = 0; !is_done && i < MOST_GENERATIONS && process_read(facts.parent, &facts); i++)
        is_done = find_descriptor(facts.id.pid, path) >= 0 && inherit_from(path, mask);
}
