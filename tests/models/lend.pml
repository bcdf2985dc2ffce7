/* A core passes between the ranks of a `claims run --lend`: its owner, and two borrowers with a
 * guest thread each. Any of them may die at any step. The manager takes no part.
 *
 * Checked: while the owner works, no guest works on its core. Two guests do at once only while the
 * owner is moving one. Whoever lives gets to its end, whatever the others do.
 *
 *   owner     interop/lend/lend.c: offer_cores take_cores_back
 *             interop/lend/guests.c: invite_guest guest_send_home
 *   borrower  interop/lend/borrow.c: take_loan place_guests end_loans
 *             interop/lend/guests.c: guest_list guest_unlist guest_move guest_settle
 *             interop/lend/loan.h: loan_end
 *
 * A borrower's two threads are one process here, since each waits while the other acts.
 * Left out: the offers and the wake-ups, which are hints; without them a rank looks again after a
 * nap. */
/* planted: FAULT_NO_LOOK_AFTER_PIN */
/* planted: FAULT_RETURN_OF_ANY_LOAN */
/* planted: FAULT_OWNER_WAITS */
/* planted: FAULT_UNDO_LEAVES_GUEST */

mtype = { KEPT, OFFERED, TAKEN, UNLISTED, NO_CORE, THIS_CORE };

mtype state = KEPT;
bit holder;
mtype place[2] = UNLISTED;
bool owner_works = true, owner_moves;
bool pinned[2], works[2];

#define GUEST(b) (pinned[b] && works[b])
#define IS_SAFE (owner_moves || owner_works + GUEST(0) + GUEST(1) <= 1)
#define HOLDS(b) (state == TAKEN && holder == b)

/* After each step the process may stop for good. */
#define STEP(action) if :: atomic { action; assert(IS_SAFE) } :: goto dead fi

#define TAKE(b) ok = state == OFFERED; holder = (ok -> b : holder); state = (ok -> TAKEN : state)

inline move(b)
{
    STEP(ok = HOLDS(b));
    if
    :: ok ->
        STEP(pinned[b] = true);
#ifndef FAULT_NO_LOOK_AFTER_PIN
        STEP(ok = HOLDS(b))
#endif
    :: else
    fi;
    STEP(pinned[b] = pinned[b] && ok)
}

inline invite()
{
    STEP(seen = place[guest]; ok = seen != UNLISTED);
    if
    :: ok -> STEP(TAKE(guest); owner_moves = ok)
    :: else
    fi;
    if
    :: ok ->
        STEP(ok = place[guest] == seen; place[guest] = (ok -> THIS_CORE : place[guest]));
        if
        :: ok -> move(guest)
        :: else ->
            STEP(ok = HOLDS(guest); state = (ok -> OFFERED : state));
#ifndef FAULT_UNDO_LEAVES_GUEST
            STEP(pinned[guest] = pinned[guest] && !(ok && seen == THIS_CORE))
#endif
        fi;
        STEP(owner_moves = false)
    :: else
    fi
}

active proctype owner()
{
    mtype seen;
    bit guest;
    bool ok;
    byte waits;
    for (waits : 1 .. 2) {
        STEP(owner_works = false; state = OFFERED);
        if
        :: guest = 0; invite()
        :: skip
        fi;
#ifdef FAULT_OWNER_WAITS
        state == OFFERED;
#endif
        STEP(ok = state == TAKEN; guest = holder; state = KEPT);
        STEP(pinned[guest] = pinned[guest] && !ok);
        STEP(owner_works = true; ok = false; guest = 0; seen = 0)
    }
dead:
    owner_works = false
}

#ifdef FAULT_RETURN_OF_ANY_LOAN
#define IS_MINE (state == TAKEN)
#else
#define IS_MINE HOLDS(me)
#endif

active [2] proctype borrower()
{
    bit me = _pid - 1;
    bool ok, has_loan, stays;
    byte regions;
    for (regions : 1 .. 2 - me) {
        STEP(TAKE(me); has_loan = ok);
        if
        :: has_loan && stays
        :: has_loan && !stays -> move(me)
        :: else -> STEP(pinned[me] = false)
        fi;
        STEP(place[me] = (has_loan -> THIS_CORE : NO_CORE));
        if
        :: has_loan && !pinned[me] -> move(me)
        :: else
        fi;
        STEP(works[me] = true);
        STEP(works[me] = false);
        STEP(ok = has_loan || place[me] == THIS_CORE; place[me] = UNLISTED);
        STEP(stays = ok && IS_MINE; state = (stays -> OFFERED : state))
    }
dead:
    works[me] = false
}
