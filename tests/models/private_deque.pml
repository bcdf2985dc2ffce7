/* A deque that changes between private and fenced, with a thief and a core that goes to sleep.
 *
 * The owner's stores to `bottom` go through a store buffer, which only its own fence or a remote one
 * is sure to flush. It pushes, pops and turns private in any order, and may stop calling at any
 * point. No task may run twice, and once the owner has stopped, none may be left beside a sleeper.
 *
 *   owner  runtime/schedule/deque.h: deque_move_bottom deque_fence deque_pop_fenced
 *          runtime/schedule/deque.c: deque_make_private deque_settle_clash
 *          runtime/schedule/activity.c: activity_announce end_streak
 *          include/claims/spawn.h: claim_private_push claim_private_take_back
 *   thief  runtime/schedule/deque.c: deque_steal deque_demand_fences
 *          runtime/schedule/deque.h: deque_ask
 *          runtime/schedule/place_scheduler.c: scheduler_unlock ask_private_deques
 *          runtime/schedule/place_scheduler.c: scheduler_has_work
 *
 * Left out: finishes and thefts of several tasks (deque.pml), and more slots (wake.pml). The fenced
 * path alone is what runs where the kernel forbids remote fences.
 *
 * The faults: an asker that skips the remote fence; an owner that reads the floor before it stores
 * the bottom; one that turns private without a second look at `wanted`; a thief that does not check
 * again under the lock; a sleeper that trusts what it sees of an asked deque. */
/* planted: FAULT_NO_REMOTE_FENCE */
/* planted: FAULT_FLOOR_FIRST */
/* planted: FAULT_NO_SECOND_LOOK */
/* planted: FAULT_NO_CHECK_UNDER_LOCK */
/* planted: FAULT_TRUSTING_SLEEPER */

#define TASKS 3
#define ASKED 100
#define FENCED 101

short top, bottom; /* as the thief sees them */
short own_bottom;  /* as the owner does */
short floor = FENCED;
byte slot[TASKS], runs[TASKS];
bool locked, wanted, has_private;

inline lock() { atomic { !locked -> locked = true } }

inline run_task(task) { d_step { runs[task]++; assert(runs[task] == 1) } }

inline flush() { bottom = own_bottom }

active proctype memory() {
end: do
    :: d_step { bottom != own_bottom -> flush() }
    od
}

inline move_bottom(to, past) {
#ifdef FAULT_FLOOR_FIRST
    quick = past > floor;
    own_bottom = to
#else
    own_bottom = to;
    quick = past > floor
#endif
}

inline fence() {
    d_step { flush(); floor = FENCED }
}

active proctype owner() {
    byte spawned;
    short index;
    bool quick;
    do
    :: spawned < TASKS ->
        d_step { index = own_bottom; slot[index] = spawned; spawned++ }
        move_bottom(index + 1, index + 1);
        if
        :: quick
        :: else -> fence(); wanted = false /* it wakes the sleeper, if there is one */
        fi
    :: own_bottom > 0 ->
        index = own_bottom - 1;
        move_bottom(index, index + 1);
        if
        :: quick -> run_task(slot[index])
        :: else ->
            fence();
            if
            :: index >= top -> run_task(slot[index])
            :: else ->
                lock();
                d_step {
                    if
                    :: index >= top -> run_task(slot[index])
                    :: else -> own_bottom = 0; flush(); top = 0
                    fi;
                    locked = false
                }
            fi
        fi
    :: floor == FENCED && !wanted ->
        lock();
        d_step { flush(); floor = top; locked = false }
        has_private = true;
#ifndef FAULT_NO_SECOND_LOOK
        if
        :: wanted -> fence()
        :: else
        fi
#endif
    :: break
    od
}

inline ask() { floor = (floor < ASKED -> ASKED : floor) }

inline demand_fences() {
    if
    :: floor == FENCED
    :: else ->
        ask();
        if
        :: floor == FENCED /* the owner has answered */
        :: lock();
            ask();
#ifndef FAULT_NO_REMOTE_FENCE
            flush();
#endif
            floor = FENCED;
            locked = false
        fi
    fi
}

active proctype thief() {
    short first;
    do
    :: bottom > top ->
        demand_fences();
        lock();
        if
#ifndef FAULT_NO_CHECK_UNDER_LOCK
        :: floor != FENCED
#endif
        :: else ->
            d_step { first = top; top++ }
            if
            :: bottom > first -> run_task(slot[first])
            :: else -> top = first
            fi
        fi;
        d_step { locked = false; first = 0 }
    :: else ->
        wanted = true;
        if
        :: has_private -> has_private = false; ask()
        :: else
        fi;
#ifndef FAULT_TRUSTING_SLEEPER
        if
        :: bottom <= top && floor == ASKED -> demand_fences()
        :: else
        fi;
#endif
        if
        :: bottom > top -> wanted = false
        :: else ->
end:        !wanted
        fi
    od
}

active proctype nothing_is_left() {
    timeout -> assert(own_bottom <= top)
}
