/* Moving threads of descendants off some CPUs, and back. A mask that a program sets for itself is
 * never undone. */
#pragma once

#include "os-shim/tree/tree.h"

/* Add to `cpus` the mask that the thread would have if it had not been moved. */
void masks_add_own(const struct tree_thread *thread, hwloc_cpuset_t cpus);

/* The changes made so far. A new thread may inherit a changed mask, and must then get the original
 * one back too. */
struct masks {
    struct mask_change {
        hwloc_cpuset_t own, given;
    } * changes;
    size_t count;
};

/* Give the thread its own mask less `avoided`, or all of it if that would leave nothing. */
void masks_keep_off(struct masks *masks, struct tree_thread *thread, hwloc_const_cpuset_t avoided);

/* Forget the changes, once every thread that could inherit one has been given its own mask. */
void masks_clear(struct masks *masks);
