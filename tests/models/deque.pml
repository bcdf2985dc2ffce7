/* A worker's deque, with the count of a finish.
 *
 * The owner opens finishes, up to two deep, and pushes and pops in any order, while two thieves take
 * or decline tasks. Every task must run exactly once, and before its finish ends. The owner's stores
 * to `bottom` go through a store buffer, which the sequentially consistent ones flush.
 *
 *   owner  runtime/schedule/deque.h: deque_push deque_pop_fenced
 *          runtime/schedule/deque.c: deque_pop_locked
 *          runtime/schedule/finish.c: open_next close_innermost
 *          runtime/schedule/activity.h: activity_drain
 *   thief  runtime/schedule/deque.c: deque_steal
 *          runtime/schedule/steal.c: accept_task accept_first
 *          runtime/schedule/activity.c: finish_run_counted
 *
 * Left out: the ring's wrapping and growth, which happens under the lock; and the times when the
 * deque is private, which private_deque.pml covers.
 *
 * The faults: a pop without its fence; a thief that reads `bottom` before it moves `top`; an owner
 * that settles a clash without the lock; a thief that counts its task after it has unlocked; one
 * that takes tasks of two finishes under one count. */
/* planted: FAULT_NO_FENCE */
/* planted: FAULT_LOOK_FIRST */
/* planted: FAULT_NO_LOCK */
/* planted: FAULT_LATE_COUNT */
/* planted: FAULT_MIXED_LOOT */

#define TASKS 4
#define NONE 255

short top, bottom;  /* as the thieves see them */
short own_bottom;   /* as the owner does */
byte slot[TASKS];
byte runs[TASKS];
bool locked;
bit finish_of[TASKS]; /* 1 is the inner one */
byte pending[2];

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
    short index, mark;
    bit finish;
    do
    :: spawned < TASKS ->
        atomic {
            if
            :: !finish && own_bottom > 0 -> finish = 1; mark = own_bottom
            :: true
            fi;
            finish_of[spawned] = finish;
            slot[own_bottom] = spawned;
            spawned++
        }
        store_bottom(own_bottom + 1)
    :: own_bottom > mark ->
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
            :: else -> task = NONE; store_bottom(mark); top = mark
            fi;
#ifndef FAULT_NO_LOCK
            locked = false
#endif
        fi;
        if
        :: task != NONE -> run_task(task)
        :: else
        fi;
        d_step { task = 0; index = 0 }
    :: own_bottom == mark && spawned > 0 -> /* the finish ends */
        pending[finish] == 0;
        atomic {
            for (task : 0 .. spawned - 1) {
                assert(runs[task] == 1 || finish_of[task] < finish)
            }
            task = 0;
            if
            :: spawned == TASKS && !finish -> break
            :: else -> finish = 0; mark = 0
            fi
        }
    od
}

#ifdef FAULT_MIXED_LOOT
#define acceptable(next) true
#else
#define acceptable(next) (taken == 0 || finish_of[next] == finish)
#endif

/* It reserves one or two tasks, and keeps any number of those that are there. */
active [2] proctype thief() {
    short first, present;
    byte reserved, taken, task[2];
    bit finish;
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
        :: d_step { taken < reserved && taken < present && acceptable(slot[first + taken]) ->
                    task[taken] = slot[first + taken]; finish = finish_of[task[0]]; taken++ }
        :: break
        od;
#ifndef FAULT_LATE_COUNT
        pending[finish] = pending[finish] + (taken > 0);
#endif
        top = first + taken;
        d_step { locked = false; first = 0; present = 0; reserved = 0 }
        if
        :: taken > 0 ->
#ifdef FAULT_LATE_COUNT
            pending[finish]++;
#endif
            do
            :: taken > 0 -> atomic { taken--; run_task(task[taken]); task[taken] = 0 }
            :: else -> break
            od;
            atomic { pending[finish]--; finish = 0 }
        :: else
        fi
    od
}
