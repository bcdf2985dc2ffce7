/* Sleeping and waking, on a crew of three seats.
 *
 * An activity spawns two tasks and computes until both have started, so each needs a seat of its
 * own to be woken. Then it waits for them, gives up its seat, and must be given one again. A lost
 * wake-up shows as an invalid end state. Idle workers never spin here, which hides nothing.
 *
 *   spare     runtime/schedule/wait.c: stand_by work_until_idle
 *             runtime/schedule/slot_handover.c: crew_answer crew_stop_searching
 *             runtime/schedule/steal.c: steal_any
 *   decliner  runtime/schedule/steal.c: rob
 *             runtime/schedule/deque.c: deque_steal
 *   init      runtime/schedule/activity.c: push
 *             runtime/schedule/wait.c: suspend
 *   inlines   runtime/schedule/place_scheduler.c: may_call crew_call crew_recheck
 *             runtime/schedule/slot_handover.c: crew_leave pass_on crew_find_seat
 *             runtime/schedule/place_scheduler.h: crew_advertise
 *             runtime/schedule/core_slot.c: seat_ring
 *             runtime/schedule/wake.h: worker_wake
 *
 * Left out: messages and the tasks of workers without a seat, which are advertised as a push is;
 * teams, monopolies, and seats that come or go.
 *
 * The faults: no look for work after vacating a seat; none after a searcher finds work; a waiter
 * that does not look again after it has said that it sleeps; a spare that reads the bell late; a
 * thief that puts tasks back without calling anyone. */
/* planted: FAULT_NO_RECHECK */
/* planted: FAULT_NO_RELAY */
/* planted: FAULT_NO_SECOND_LOOK */
/* planted: FAULT_LATE_BELL */
/* planted: FAULT_SILENT_DECLINE */

#define SEATS 3
#define TASKS 2

mtype = { VACANT, CALLED, HELD, AWAKE, SUSPENDED, READY };

mtype state[SEATS] = VACANT;
bit bell[SEATS]; /* rung since its spare last read it */
byte vacant = SEATS - 1, searching;
bool ready; /* the waiter is in the ready queue */
byte queued, started, pending = TASKS;
bool reserved; /* a thief has the deque's lock, and has moved its top */
mtype waiter = AWAKE;

/* What a crew's lock protects changes in one atomic step. */
#define wanted (vacant > 0 && (searching == 0 || searching < SEATS - vacant - searching))

#define has_tasks (queued > 0 && !reserved)

inline pick_vacant() {
    if
    :: state[0] == VACANT -> other = 0
    :: state[1] == VACANT -> other = 1
    :: state[2] == VACANT -> other = 2
    fi;
    vacant--
}

inline crew_call() {
    atomic {
        if
        :: wanted -> pick_vacant(); state[other] = CALLED; searching++
        :: else -> other = SEATS
        fi
    }
    atomic {
        if
        :: other < SEATS -> bell[other] = 1
        :: else
        fi;
        other = 0
    }
}

inline crew_advertise() {
    if
    :: wanted -> crew_call()
    :: else
    fi
}

inline crew_recheck() {
    if
    :: wanted ->
        if
        :: has_tasks || ready -> crew_call()
        :: else
        fi
    :: else
    fi
}

inline crew_leave(seat) {
    atomic {
        searching = searching - is_searching;
        is_searching = 0;
        if
        :: ready -> ready = false; waiter = AWAKE
        :: else -> state[seat] = VACANT; vacant++
        fi
    }
#ifndef FAULT_NO_RECHECK
    crew_recheck()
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

proctype spare(byte seat) {
    byte other;
    bit is_searching;
    bool won;
    do
    ::
#ifndef FAULT_LATE_BELL
        bell[seat] = 0;
#endif
        if
        :: atomic { state[seat] == CALLED -> state[seat] = HELD; is_searching = 1 }
            do
            :: atomic { has_tasks && !ready -> queued-- }
                if
                :: is_searching ->
                    d_step { searching--; is_searching = 0 }
#ifndef FAULT_NO_RELAY
                    crew_recheck()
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
            crew_leave(seat)
        :: state[seat] != CALLED ->
#ifdef FAULT_LATE_BELL
            bell[seat] = 0;
#endif
end:        bell[seat] == 1
        fi
    od
}

/* A waiter that may not run these tasks, and whose own wait then ends. Its seat is not counted,
 * which only makes calls rarer. */
proctype decliner() {
    byte other;
end: atomic { queued > 0 -> reserved = true }
    reserved = false;
#ifndef FAULT_SILENT_DECLINE
    if
    :: wanted ->
        if
        :: queued > 0 -> crew_call()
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
    /* Earlier work may have left a seat on its way up. */
    if
    :: crew_call()
    :: skip
    fi;
    for (spawned : 1 .. TASKS) {
        queued++;
        crew_advertise()
    }
    started == TASKS;

    if
    :: pending > 0 ->
        crew_leave(0);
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
    assert(pending == 0 && vacant + searching < SEATS)
}
