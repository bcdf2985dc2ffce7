/* Sleeping and waking, at a place with three core slots.
 *
 * An activity spawns two tasks and computes until both have started, so each needs a slot of its
 * own to be woken. Then it waits for them, gives up its slot, and must be given one again. A lost
 * wake-up shows as an invalid end state. Idle workers never spin here, which hides nothing.
 *
 *   spare     runtime/schedule/wait.c: sleep_as_spare work_until_idle
 *             runtime/schedule/slot_handover.c: scheduler_take_waking_slot
 *             runtime/schedule/slot_handover.c: scheduler_stop_searching
 *             runtime/schedule/steal.c: steal_any
 *   decliner  runtime/schedule/steal.c: steal_from
 *             runtime/schedule/deque.c: deque_steal
 *   init      runtime/schedule/activity.c: push activity_announce
 *             runtime/schedule/wait.c: suspend
 *   inlines   runtime/schedule/place_scheduler.c: may_wake scheduler_wake_one scheduler_recheck
 *             runtime/schedule/slot_handover.c: scheduler_leave pass_on scheduler_find_slot
 *             runtime/schedule/place_scheduler.h: scheduler_notify
 *             runtime/schedule/core_slot.c: core_slot_wake_spare
 *             runtime/schedule/wake.h: worker_wake
 *
 * Left out: messages and the tasks of workers without a slot, which are announced as a push is;
 * teams, reservations, and slots that come or go.
 *
 * The faults: no look for work after vacating a slot; none after a searcher finds work; a waiter
 * that does not look again after it has said that it sleeps; a spare thread that reads its futex
 * word late; a thief that puts tasks back without waking anyone. */
/* planted: FAULT_NO_RECHECK */
/* planted: FAULT_NO_RELAY */
/* planted: FAULT_NO_SECOND_LOOK */
/* planted: FAULT_LATE_FUTEX_WORD */
/* planted: FAULT_SILENT_DECLINE */

#define SLOTS 3
#define TASKS 2

mtype = { VACANT, WAKING, HELD, AWAKE, SUSPENDED, READY };

mtype state[SLOTS] = VACANT;
bit futex_word[SLOTS]; /* rung since its spare last read it */
byte vacant = SLOTS - 1, searching;
bool ready; /* the waiter is in the ready queue */
byte queued, started, pending = TASKS;
bool reserved; /* a thief has the deque's lock, and has moved its top */
mtype waiter = AWAKE;

/* What a scheduler's lock protects changes in one atomic step. */
#define wanted (vacant > 0 && (searching == 0 || searching < SLOTS - vacant - searching))

#define has_tasks (queued > 0 && !reserved)

inline pick_vacant() {
    if
    :: state[0] == VACANT -> other = 0
    :: state[1] == VACANT -> other = 1
    :: state[2] == VACANT -> other = 2
    fi;
    vacant--
}

inline scheduler_wake_one() {
    atomic {
        if
        :: wanted -> pick_vacant(); state[other] = WAKING; searching++
        :: else -> other = SLOTS
        fi
    }
    atomic {
        if
        :: other < SLOTS -> futex_word[other] = 1
        :: else
        fi;
        other = 0
    }
}

inline scheduler_notify() {
    if
    :: wanted -> scheduler_wake_one()
    :: else
    fi
}

inline scheduler_recheck() {
    if
    :: wanted ->
        if
        :: has_tasks || ready -> scheduler_wake_one()
        :: else
        fi
    :: else
    fi
}

inline scheduler_leave(slot) {
    atomic {
        searching = searching - is_searching;
        is_searching = 0;
        if
        :: ready -> ready = false; waiter = AWAKE
        :: else -> state[slot] = VACANT; vacant++
        fi
    }
#ifndef FAULT_NO_RECHECK
    scheduler_recheck()
#endif
}

inline worker_wake() {
    atomic {
        won = waiter == SUSPENDED;
        waiter = (won -> READY : waiter)
    }
    if
    :: won ->
        atomic {
            if
            :: vacant > 0 -> pick_vacant(); state[other] = HELD; other = 0; waiter = AWAKE
            :: else -> ready = true
            fi;
            won = false
        }
    :: else
    fi
}

proctype spare(byte slot) {
    byte other;
    bit is_searching;
    bool won;
    do
    ::
#ifndef FAULT_LATE_FUTEX_WORD
        futex_word[slot] = 0;
#endif
        if
        :: atomic { state[slot] == WAKING -> state[slot] = HELD; is_searching = 1 }
            do
            :: atomic { has_tasks && !ready -> queued-- }
                if
                :: is_searching ->
                    d_step { searching--; is_searching = 0 }
#ifndef FAULT_NO_RELAY
                    scheduler_recheck()
#endif
                :: else
                fi;
                started++;
                started == TASKS; /* it computes, and never calls the runtime */
                atomic { pending--; won = pending == 0 }
                if
                :: won -> worker_wake()
                :: else
                fi
            :: !has_tasks || ready -> break
            od;
            scheduler_leave(slot)
        :: state[slot] != WAKING ->
#ifdef FAULT_LATE_FUTEX_WORD
            futex_word[slot] = 0;
#endif
end:        futex_word[slot] == 1
        fi
    od
}

/* A waiter that may not run these tasks, and whose own wait then ends. Its slot is not counted,
 * which only makes calls rarer. */
proctype decliner() {
    byte other;
end: atomic { queued > 0 -> reserved = true }
    reserved = false;
#ifndef FAULT_SILENT_DECLINE
    if
    :: wanted ->
        if
        :: queued > 0 -> scheduler_wake_one()
        :: else
        fi
    :: else
    fi
#endif
}

init {
    byte other, spawned;
    bit is_searching;
    bool won;
    atomic {
        state[0] = HELD;
        run spare(0); run spare(1); run spare(2); run decliner()
    }
    /* Earlier work may have left a slot on its way up. */
    if
    :: scheduler_wake_one()
    :: skip
    fi;
    for (spawned : 1 .. TASKS) {
        queued++;
        scheduler_notify()
    }
    started == TASKS;

    if
    :: pending > 0 ->
        scheduler_leave(0);
        waiter = SUSPENDED;
#ifndef FAULT_NO_SECOND_LOOK
        if
        :: pending == 0 -> worker_wake()
        :: else
        fi;
#endif
        waiter == AWAKE
    :: else
    fi;
    assert(pending == 0 && vacant + searching < SLOTS)
}
