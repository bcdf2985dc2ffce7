/* A core passes between the ranks of a `claims run --lend`: its owner, and two borrowers with a
 * thread each for it. Any of them may die at any step. The manager takes no part.
 *
 * Checked: while the owner works, no borrower's thread works on its core, and two borrowers' never
 * do at once. Whoever lives gets to its end, whatever the others do.
 *
 *   owner     interop/lend/lend.c: offer_cores take_cores_back
 *             interop/lend/core_word.h: core_lend core_recall
 *   borrower  interop/lend/borrow.c: take_seat sit team_join team_end
 *             interop/lend/core_word.h: core_borrow core_seat core_return
 *
 * A borrower's two threads are one process here, since each waits while the other acts.
 * Left out: the offers and the bell, which are hints; without them a rank looks again in 0.4 ms. */
/* planted: FAULT_SEAT_BEFORE_PIN */
/* planted: FAULT_RETURN_OF_ANY_LOAN */
/* planted: FAULT_OWNER_WAITS */

mtype = { OWNED, LENT, BORROWED, SEATED };

mtype state = OWNED;
bit holder;
bool owner_works = true;
bool pinned[2], works[2];

#define GUEST(b) (pinned[b] && works[b])
#define IS_SAFE (owner_works + GUEST(0) + GUEST(1) <= 1)

/* After each step the process may stop for good. */
#define STEP(action) if :: atomic { action; assert(IS_SAFE) } :: goto dead fi

active proctype owner()
{
    mtype was;
    bit guest;
    byte waits;
    for (waits : 1 .. 3) {
        STEP(owner_works = false; state = LENT);
#ifdef FAULT_OWNER_WAITS
        state == LENT;
#endif
        STEP(was = state; guest = holder; state = OWNED);
        STEP(pinned[guest] = pinned[guest] && was != SEATED);
        STEP(owner_works = true)
    }
dead:
    owner_works = false
}

#ifdef FAULT_RETURN_OF_ANY_LOAN
#define IS_MINE true
#else
#define IS_MINE (holder == me)
#endif

inline seat()
{
    STEP(has_loan = state == BORROWED && holder == me; state = (has_loan -> SEATED : state))
}

active [2] proctype borrower()
{
    bit me = _pid - 1;
    bool has_loan;
    byte regions;
    for (regions : 1 .. 2) {
        STEP(has_loan = state == LENT;
             if
             :: has_loan -> state = BORROWED; holder = me
             :: else
             fi);
        if
        :: has_loan ->
#ifdef FAULT_SEAT_BEFORE_PIN
            seat();
            STEP(pinned[me] = true);
#else
            STEP(pinned[me] = true);
            seat();
#endif
            STEP(pinned[me] = pinned[me] && has_loan);
            STEP(works[me] = true);
            STEP(works[me] = false);
            STEP(state = ((state == BORROWED || state == SEATED) && IS_MINE -> LENT : state))
        :: else
        fi
    }
dead:
    works[me] = false
}
