/* runtime/deque.h, with the count of a finish from runtime/scope.h.
 *
 * The owner opens finishes, pushes and pops in any order, while two thieves take or decline tasks.
 * Every task must run exactly once, and before its finish ends. The owner's stores to `bottom` go
 * through a store buffer, which the sequentially consistent ones flush.
 *
 * The faults: a pop without its fence; a thief that reads `bottom` before it moves `top`; an owner
 * that settles a clash without the lock; a thief that counts its task after it has unlocked. */
/* planted: FAULT_NO_FENCE */
/* planted: FAULT_LOOK_FIRST */
/* planted: FAULT_NO_LOCK */
/* planted: FAULT_LATE_COUNT */

#define TASKS 4
#define NONE 255

short top, bottom;  /* as the thieves see them */
short own_bottom;   /* as the owner does */
byte slot[TASKS];
byte runs[TASKS];
bool locked;
byte pending;

inline lock() { atomic { !locked -> locked = true } }

inline run_task(task) { d_step { runs[task]++; assert(runs[task] == 1) } }

/* The store buffer drains whenever it likes. */
active proctype memory() {
end: do
    :: d_step { bottom != own_bottom -> bottom = own_bottom }
    od
}

inline store_bottom(value) { own_bottom = value; bottom == own_bottom }

active proctype owner() {
    byte spawned, task;
    short index;
    do
    :: spawned < TASKS ->
        slot[own_bottom] = spawned;
        spawned++;
        store_bottom(own_bottom + 1)
    :: own_bottom > 0 ->
        index = own_bottom - 1;
#ifdef FAULT_NO_FENCE
        own_bottom = index;
#else
        store_bottom(index);
#endif
        if
        :: index >= top -> task = slot[index]
        :: else ->
#ifndef FAULT_NO_LOCK
            lock();
#endif
            if
            :: index >= top -> task = slot[index]
            :: else -> task = NONE; store_bottom(0); top = 0
            fi;
#ifndef FAULT_NO_LOCK
            locked = false
#endif
        fi;
        if
        :: task != NONE -> run_task(task)
        :: else
        fi
    :: own_bottom == 0 && spawned > 0 -> /* the finish ends */
        pending == 0;
        d_step {
            for (task : 0 .. spawned - 1) { assert(runs[task] == 1) }
            task = 0
        }
        if
        :: spawned == TASKS -> break
        :: else
        fi
    od
}

/* It reserves one or two tasks, and keeps any number of those that are there. */
active [2] proctype thief() {
    short first, present;
    byte reserved, taken, task[2];
end: do
    :: bottom > top ->
        atomic { lock(); first = top; select(reserved : 1 .. 2) }
#ifdef FAULT_LOOK_FIRST
        present = bottom - first;
        top = first + reserved;
#else
        top = first + reserved;
        present = bottom - first;
#endif
        do
        :: d_step { taken < reserved && taken < present ->
                    task[taken] = slot[first + taken]; taken++ }
        :: break
        od;
#ifndef FAULT_LATE_COUNT
        pending = pending + (taken > 0);
#endif
        top = first + taken;
        d_step { locked = false; first = 0; present = 0; reserved = 0 }
        if
        :: taken > 0 ->
#ifdef FAULT_LATE_COUNT
            pending++;
#endif
            do
            :: taken > 0 -> atomic { taken--; run_task(task[taken]); task[taken] = 0 }
            :: else -> break
            od;
            pending--
        :: else
        fi
    od
}
