/* A deque that changes between split and fenced, with its list of typed spawns, a thief, and a core
 * that goes to sleep.
 *
 * The owner's stores to `bottom` and `newest` go through a store buffer, which only its own fence, a
 * lock or a remote fence is sure to flush. It pushes, spawns, pops, syncs and splits in any order,
 * and may stop calling at any point. No task may run twice, and once the owner has stopped, each has
 * run.
 *
 *   owner  runtime/schedule/deque.h: deque_move_bottom deque_fence deque_pop_fenced
 *          runtime/schedule/deque.c: deque_split deque_answer deque_pop_locked deque_queue_list
 *          runtime/schedule/activity.c: activity_announce end_streak
 *          include/claims/spawn.h: claim_private_push claim_private_take_back
 *   thief  runtime/schedule/deque.c: deque_steal take_offered take_fenced ask_for_more
 *          runtime/schedule/deque.c: deque_demand_fences
 *          runtime/schedule/deque.h: deque_ask deque_has_tasks
 *          runtime/schedule/place_scheduler.c: scheduler_unlock ask_split_deques
 *          runtime/schedule/place_scheduler.c: scheduler_has_work
 *
 * Left out: finishes and thefts of several tasks (deque.pml), and more slots (wake.pml). The fenced
 * path alone is what runs where the kernel forbids remote fences.
 *
 * The faults: an asker that skips the remote fence; one that leaves the list unqueued; an owner that
 * reads the floor before it stores the bottom; one that splits without a second look at `wanted`;
 * one that overwrites a question with a new floor; a thief that takes from above the floor; a sleeper
 * that trusts what it sees of an asked deque. */
/* planted: FAULT_NO_REMOTE_FENCE */
/* planted: FAULT_LIST_STAYS */
/* planted: FAULT_FLOOR_FIRST */
/* planted: FAULT_NO_SECOND_LOOK */
/* planted: FAULT_QUESTION_LOST */
/* planted: FAULT_ABOVE_FLOOR */
/* planted: FAULT_TRUSTING_SLEEPER */

#define TASKS 3
#define WANTS_MORE -1
#define ASKED -2
#define FENCED -3

short top, bottom, newest;    /* as the thief sees them; the last is the length of the list */
short own_bottom, own_newest; /* as the owner does */
short floor = FENCED, offered;
byte slot[TASKS], list[TASKS], queued; /* the oldest `queued` of the list are in the deque too */
byte spawned, runs[TASKS];
bool locked, wanted, has_split;

#define HAS_TASKS (offered > 0 || (newest > 0 && floor != FENCED) || bottom > top)

inline run_task(task) { d_step { runs[task]++; assert(runs[task] == 1) } }

inline flush() { bottom = own_bottom; newest = own_newest }

inline lock() { atomic { !locked -> locked = true } }

inline own_lock() { atomic { !locked -> locked = true; flush() } }

active proctype memory() {
end: do
    :: d_step { bottom != own_bottom || newest != own_newest -> flush() }
    od
}

inline queue_list() {
    d_step {
        do
        :: queued < newest -> slot[own_bottom] = list[queued]; own_bottom++; bottom++; queued++
        :: else -> break
        od;
        skip
    }
}

inline forget_list() { d_step { own_newest = 0; newest = 0; queued = 0 } }

inline move_bottom(to, past) {
#ifdef FAULT_FLOOR_FIRST
    quick = floor >= 0 && past > floor;
    own_bottom = to
#else
    own_bottom = to;
    quick = floor >= 0 && past > floor
#endif
}

inline set_fenced() { offered = 0; floor = FENCED }

inline set_floor() {
    atomic {
        if
#ifndef FAULT_QUESTION_LOST
        :: floor != seen -> set_fenced()
#endif
        :: else -> offered = (own_bottom - top + 1) / 2; floor = top + offered
        fi;
        seen = 0
    }
}

inline answer_locked() {
    seen = floor;
    if
    :: seen > ASKED -> set_floor()
    :: else -> d_step { set_fenced(); seen = 0 }
    fi
}

inline own_queue_list() {
    if
    :: own_newest > 0 && floor == FENCED -> flush(); queue_list(); forget_list()
    :: own_newest > 0 -> own_lock(); queue_list(); forget_list(); locked = false
    :: else
    fi
}

inline answer() {
    if
    :: floor == FENCED -> own_queue_list()
    :: else -> own_lock(); queue_list(); forget_list(); answer_locked(); locked = false
    fi
}

inline announce() {
    answer();
    d_step { flush() }
    wanted = false /* it wakes the sleeper, if there is one */
}

inline ask() { floor = (floor > ASKED -> ASKED : floor) }

inline pop() {
    index = own_bottom - 1;
    move_bottom(index, index + 1);
    if
    :: !quick && floor == FENCED -> d_step { flush() } quick = index >= top
    :: else
    fi;
    if
    :: quick
    :: else ->
        own_lock();
        d_step {
            quick = index >= top;
            if
            :: quick
            :: else -> own_bottom = 0; flush(); top = 0
            fi
        }
        answer_locked();
        locked = false
    fi;
    if
    :: quick -> run_task(slot[index])
    :: else
    fi;
    d_step { index = 0; quick = false }
}

active proctype owner() {
    short index, seen;
    bool quick;
    do
    :: spawned < TASKS ->
        own_queue_list();
        d_step { index = own_bottom; slot[index] = spawned; spawned++ }
        move_bottom(index + 1, index + 1);
        if
        :: quick
        :: else -> announce()
        fi;
        d_step { index = 0; quick = false }
    :: spawned < TASKS ->
        d_step { list[own_newest] = spawned; spawned++; own_newest++ }
        if
        :: floor >= 0
        :: else -> announce()
        fi
    :: own_newest > 0 ->
        own_newest--;
        if
        :: floor >= 0 -> run_task(list[own_newest])
        :: else -> own_newest++; own_queue_list(); pop()
        fi
    :: own_newest == 0 && own_bottom > 0 -> pop()
    :: own_newest == 0 && floor == FENCED && !wanted ->
        own_lock();
        seen = FENCED;
        set_floor();
        locked = false;
        has_split = true;
#ifndef FAULT_NO_SECOND_LOOK
        if
        :: wanted -> ask(); answer()
        :: else
        fi
#endif
    :: break
    od
}

inline demand_fences() {
    ask();
    if
    :: floor == FENCED /* the owner has answered */
    :: lock();
        ask();
        if
        :: floor == FENCED
        :: else ->
#ifndef FAULT_NO_REMOTE_FENCE
            d_step { flush() }
#endif
#ifndef FAULT_LIST_STAYS
            queue_list();
#endif
            set_fenced()
        fi;
        locked = false
    fi
}

#ifdef FAULT_ABOVE_FLOOR
#define MAY_RESERVE (floor == FENCED || floor >= 0)
#else
#define MAY_RESERVE (floor == FENCED)
#endif

active proctype thief() {
    short first;
    do
    :: HAS_TASKS ->
        if
        :: offered > 0 || floor == FENCED
        :: else ->
            floor = (floor >= 0 -> WANTS_MORE : floor);
            if
            :: floor >= 0 /* the owner has answered */
            :: demand_fences()
            fi
        fi;
        lock();
        if
        :: offered > 0 -> run_task(slot[top]); top++; offered--
        :: offered == 0 && MAY_RESERVE ->
            d_step { first = top; top++ }
            if
            :: bottom > first -> run_task(slot[first])
            :: else -> top = first
            fi
        :: else
        fi;
        d_step { locked = false; first = 0 }
    :: else ->
        wanted = true;
        if
        :: has_split -> has_split = false; ask()
        :: else
        fi;
#ifndef FAULT_TRUSTING_SLEEPER
        if
        :: !HAS_TASKS && floor == ASKED -> demand_fences()
        :: else
        fi;
#endif
        if
        :: HAS_TASKS -> wanted = false
        :: else ->
end:        !wanted
        fi
    od
}

active proctype nothing_is_left() {
    timeout -> assert(runs[0] + runs[1] + runs[2] == spawned)
}
