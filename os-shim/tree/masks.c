#include "os-shim/tree/masks.h"

#include "os-shim/job_mask.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The bare call tells how much of the mask the kernel uses. */
static hwloc_cpuset_t read_mask(pid_t tid)
{
    union cpu_mask mask;
    const long size = syscall(SYS_sched_getaffinity, tid, sizeof mask, &mask);
    hwloc_cpuset_t cpus = size > 0 ? hwloc_bitmap_alloc() : NULL;
    if (cpus != NULL)
        hwloc_bitmap_from_ulongs(cpus, (unsigned)((size_t)size / sizeof(long)), mask.words);
    return cpus;
}

static void write_mask(pid_t tid, hwloc_const_cpuset_t cpus)
{
    union cpu_mask mask;
    const unsigned words = (unsigned)hwloc_bitmap_nr_ulongs(cpus);
    hwloc_bitmap_to_ulongs(cpus, words, mask.words);
    sched_setaffinity(tid, words * sizeof(long), &mask.set);
}

void masks_add_own(const struct tree_thread *thread, hwloc_cpuset_t cpus)
{
    hwloc_cpuset_t present = thread->own_mask == NULL ? read_mask(thread->tid) : NULL;
    if (present != NULL || thread->own_mask != NULL)
        hwloc_bitmap_or(cpus, cpus, present != NULL ? present : thread->own_mask);
    hwloc_bitmap_free(present);
}

static const struct mask_change *find_change(const struct masks *masks, hwloc_const_cpuset_t given)
{
    for (size_t i = 0; i < masks->count; i++)
        if (hwloc_bitmap_isequal(masks->changes[i].given, given))
            return &masks->changes[i];
    return NULL;
}

static void note_change(struct masks *masks, hwloc_const_cpuset_t own, hwloc_const_cpuset_t given)
{
    if (find_change(masks, given) != NULL)
        return;
    struct mask_change *grown = reallocarray(masks->changes, masks->count + 1, sizeof *grown);
    if (grown == NULL)
        return;
    masks->changes = grown;
    const struct mask_change change = {hwloc_bitmap_dup(own), hwloc_bitmap_dup(given)};
    if (change.own != NULL && change.given != NULL) {
        grown[masks->count++] = change;
    } else {
        hwloc_bitmap_free(change.own);
        hwloc_bitmap_free(change.given);
    }
}

static hwloc_const_cpuset_t own_mask(const struct masks *masks, const struct tree_thread *thread,
                                     hwloc_const_cpuset_t present)
{
    if (thread->given_mask != NULL && hwloc_bitmap_isequal(thread->given_mask, present))
        return thread->own_mask;
    const struct mask_change *inherited = thread->mask_seen ? NULL : find_change(masks, present);
    return inherited != NULL ? inherited->own : present;
}

void masks_keep_off(struct masks *masks, struct tree_thread *thread, hwloc_const_cpuset_t avoided)
{
    hwloc_cpuset_t present = read_mask(thread->tid), given = hwloc_bitmap_alloc();
    hwloc_cpuset_t own = present ? hwloc_bitmap_dup(own_mask(masks, thread, present)) : NULL;
    if (own != NULL && given != NULL && hwloc_bitmap_andnot(given, own, avoided) == 0) {
        const bool is_moved = !hwloc_bitmap_iszero(given) && !hwloc_bitmap_isequal(given, own);
        if (!hwloc_bitmap_isequal(is_moved ? given : own, present))
            write_mask(thread->tid, is_moved ? given : own);
        hwloc_bitmap_free(thread->own_mask);
        hwloc_bitmap_free(thread->given_mask);
        thread->own_mask = thread->given_mask = NULL;
        thread->mask_seen = true;
        if (is_moved) {
            note_change(masks, own, given);
            thread->own_mask = own;
            thread->given_mask = given;
            own = given = NULL;
        }
    }
    hwloc_bitmap_free(present);
    hwloc_bitmap_free(own);
    hwloc_bitmap_free(given);
}

void masks_clear(struct masks *masks)
{
    for (size_t i = 0; i < masks->count; i++) {
        hwloc_bitmap_free(masks->changes[i].own);
        hwloc_bitmap_free(masks->changes[i].given);
    }
    free(masks->changes);
    *masks = (struct masks){0};
}
