/* A core that passes from a giver straight to its heir.
 * The giver may die half way, a rival wants the core, and the manager is killed at any step, twice.
 * A client that takes no step is stopped.
 *
 * Checked: the core never has two users, and it is free once all has come to rest.
 *
 *   giver         manager/client/handover.c: handover_pass
 *                 manager/client/lease.c: end_change
 *                 manager/protocol/shared_page.c: shared_page_keep_promise
 *   heir          manager/client/link_socket.c: socket_link_connect
 *                 manager/client/lease.c: lease_accept lease_give_back
 *   manager       manager/ledger/promise.c: promise_make promises_take_back complete
 *                 manager/ledger/recovery.c: promises_honour_old
 *                 manager/ledger/notices.c: notices_withdraw_offer
 *   read_message  manager/ledger/greeting.c: may_keep confirm on_ready
 *                 manager/ledger/promise.c: promises_forget_old */
/* planted: FAULT_HEIR_NOT_RECORDED */
/* planted: FAULT_HEIR_ERASED_FIRST */
/* planted: FAULT_KEPT_PROMISE_WITHDRAWN */
/* planted: FAULT_OLD_PROMISE_IGNORED */
/* planted: FAULT_PROMISE_SURVIVES_GREETING */

#define GIVER 0
#define HEIR 1
#define RIVAL 2
#define NOBODY 3
#define OFFER 9

/* A connection. A greeting and a commit both come to saying whether the core is held. */
chan inbox[2] = [2] of { bool };
bool linked[2] = true;

/* The two shared pages, the record, and the manager's own memory. */
byte givers_token, heirs_token;
byte record = GIVER, holder = GIVER, standing, tokens;
bool heir_recorded, on_offer, present[2] = true;

bool uses[3], giver_dead, rival_served;
byte crashes;

#define greeting(c) (linked[c] && !present[c])

inline greet(c)
{
    linked[c] = true; inbox[c]!uses[c]
}

inline start_using(c)
{
    assert(!uses[GIVER] && !uses[HEIR] && !uses[RIVAL]);
    uses[c] = true
}

active proctype giver()
{
    byte token;
    uses[GIVER] = true;
end:
    do
    :: d_step { !linked[GIVER] -> greet(GIVER) }
    :: d_step { uses[GIVER] && !greeting(GIVER) ->
        uses[GIVER] = false; token = givers_token; givers_token = 0 }
        if
        :: d_step { heirs_token = (token && heirs_token == token -> OFFER : heirs_token); token = 0 }
        :: atomic { giver_dead = true; break }
        fi;
        d_step {
            if
            :: linked[GIVER] -> inbox[GIVER]!false
            :: else
            fi }
    od
}

active proctype heir()
{
end:
    do
    :: d_step { !linked[HEIR] ->
#ifndef FAULT_PROMISE_SURVIVES_GREETING
        heirs_token = 0;
#endif
        greet(HEIR) }
    :: d_step { heirs_token == OFFER && !greeting(HEIR) -> heirs_token = 0; start_using(HEIR) }
    :: d_step { uses[HEIR] && !greeting(HEIR) ->
        uses[HEIR] = false;
        if
        :: linked[HEIR] -> inbox[HEIR]!false
        :: else
        fi }
    od
}

inline book(c)
{
    holder = c; record = c
}

inline read_message(c)
{
    inbox[c]?holds;
    if
    :: holds && c == HEIR -> assert(holder == HEIR || heir_recorded); book(HEIR)
    :: !holds && holder == c -> book(NOBODY); on_offer = false
    :: else
    fi;
    heir_recorded = heir_recorded && c != HEIR;
    present[c] = true; holds = false
}

active proctype manager()
{
    bool holds;
    byte step, c; /* `step` counts the stores to the record while a promise is taken back */
    uses[GIVER] || giver_dead || len(inbox[GIVER]) > 0;
end:
    do
    :: d_step { !standing && holder == GIVER && present[GIVER] && present[HEIR] &&
                !heir_recorded && tokens < 2 ->
#ifndef FAULT_HEIR_NOT_RECORDED
        heir_recorded = true;
#endif
        tokens++; standing = tokens; heirs_token = tokens; givers_token = tokens }
    :: d_step { standing && step == 0 ->
        if
#ifdef FAULT_KEPT_PROMISE_WITHDRAWN
        :: true ->
#else
        :: givers_token == standing ->
#endif
            heirs_token = 0; step = 2
        :: else ->
#ifdef FAULT_HEIR_ERASED_FIRST
            heir_recorded = false;
#endif
            book(NOBODY); step = 1
        fi;
        givers_token = 0 }
    :: d_step { step == 1 ->
        book(HEIR); on_offer = true; step = 2;
        heirs_token = (heirs_token == standing -> OFFER : heirs_token) }
    :: d_step { step == 2 -> heir_recorded = false; standing = 0; step = 0 }
    :: d_step { !standing && nempty(inbox[GIVER]) -> read_message(GIVER) }
    :: d_step { !standing && nempty(inbox[HEIR]) -> read_message(HEIR) }
    :: d_step { !standing && holder == GIVER && giver_dead -> book(NOBODY) }
    :: d_step { !standing && on_offer && heirs_token == OFFER ->
        heirs_token = 0; on_offer = false; book(NOBODY) }
    :: d_step { !standing && holder == NOBODY && (heir_recorded || !rival_served) ->
        if
#ifndef FAULT_OLD_PROMISE_IGNORED
        :: heir_recorded -> book(HEIR)
#else
        :: false
#endif
        :: else -> book(RIVAL); start_using(RIVAL); rival_served = true
        fi;
        heir_recorded = false }
    :: d_step { uses[RIVAL] -> uses[RIVAL] = false; book(NOBODY) }
    :: d_step { crashes < 2 ->
        crashes++; standing = 0; step = 0; on_offer = false; holder = record;
        for (c : 0 .. 1) {
            linked[c] = false; present[c] = false;
            do
            :: inbox[c]?_
            :: empty(inbox[c]) -> break
            od
        }
        c = 0 }
    :: timeout -> assert(holder == NOBODY && rival_served); break
    od
}
