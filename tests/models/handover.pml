/* A core that changes hands between two clients, directly or through the manager, for any reason.
 * Either client dies at any step or loses its connection, the manager is killed at any step, and a
 * rival of another user wants the core. A client that takes no step is stopped.
 *
 * Checked: the core never has two users, each user is in the record, and once all has come to rest
 * the core is free and the rival has had it.
 *
 *   client        manager/client/release.c: release_core pass release_wake
 *                 manager/client/lease.c: announce_releases lease_flush lease_accept
 *                 manager/client/link_socket.c: socket_link_connect
 *                 manager/protocol/shared_page.c: shared_page_wipe
 *                 manager/protocol/handover_word.h: handover_take handover_release handover_pass
 *   collect       manager/ledger/handover.c: handover_collect end_arrangement collect_releases
 *   decide        manager/ledger/handover.c: handover_arrange handover_offer_core
 *                 manager/ledger/handover.c: handover_withdraw_offer
 *   serve         manager/ledger/handover.c: handover_stop_listening
 *                 manager/ledger/queue.c: enter_grant
 *   greet         manager/ledger/greeting.c: on_hello may_keep on_ready
 *   recover       manager/ledger/recovery.c: manager_recover
 *                 manager/ledger/record.c: record_write */
/* planted: FAULT_NEXT_NOT_RECORDED */
/* planted: FAULT_NEXT_ERASED_FIRST */
/* planted: FAULT_HOLDER_OVERWRITTEN */
/* planted: FAULT_USED_TICKET_WITHDRAWN */
/* planted: FAULT_WAKE_LEFT_TO_GIVER */
/* planted: FAULT_UNHEARD_NOT_COLLECTED */
/* planted: FAULT_MESSAGE_OVERTAKES_MARK */
/* planted: FAULT_GREETING_WIPES_RELEASE */

#define NOBODY 2

mtype = { kept, awaited, offered, taken, arranged, released, holds, holds_not, request, ring, death };

chan inbox[2] = [2] of { mtype };
bool linked[2] = true, greeting[2], answer;

/* The two shared pages. */
mtype word[2] = kept;
byte ticket[2];
bool marked[2], unheard, woken[2];

/* The record, and the manager's own memory. `lender` is a next holder that was recovered. */
byte slot[2] = { 0, NOBODY };
byte recorded_next = NOBODY;
byte holder = 0, lender = NOBODY, next = NOBODY;
bool present[2] = true, on_offer, asking, rival_asking;

bool uses[2] = { 1, 0 };
bool dead[2], rival_served, is_killed;

/* So that runs end. A move is a request, an offer, a withdrawal or an arrangement. */
byte moves_left = 2, mishaps_left = 2;

#define is_recorded(c) (slot[0] == c || slot[1] == c || recorded_next == c)
#define may_act (!(linked[me] && greeting[me]))

inline start_using()
{
    assert(!uses[1 - me] && is_recorded(me));
    uses[me] = true
}

inline set_word(c, state)
{
    word[c] = state; ticket[c] = 0
}

active [2] proctype client()
{
    byte me = _pid, got;
    bool waiting, owes_wake, untold;
    {
end:    do
        :: d_step { !linked[me] && empty(inbox[me]) ->
            if
#ifdef FAULT_GREETING_WIPES_RELEASE
            :: true -> set_word(me, kept)
#else
            :: word[me] == awaited || word[me] == offered -> set_word(me, kept)
#endif
            :: else
            fi;
            answer = answer && me != 0; waiting = false;
            linked[me] = true; greeting[me] = true; inbox[me]!(uses[me] -> holds : holds_not) }
        :: d_step { me == 0 && linked[me] && !greeting[me] && !waiting && !uses[me] &&
                    moves_left > 0 && nfull(inbox[me]) ->
            moves_left--; waiting = true; inbox[me]!request }
        :: d_step { waiting && answer && may_act -> answer = false; waiting = false; start_using() }
        :: d_step { woken[me] && !waiting && may_act ->
            woken[me] = false;
            if
            :: word[me] == offered -> word[me] = taken; start_using()
            :: else
            fi }
        :: d_step { uses[me] && may_act ->
            uses[me] = false; got = (word[me] == arranged -> ticket[me] : 0);
            set_word(me, released) };
            d_step {
                if
                :: got && word[1 - me] == awaited && ticket[1 - me] == got ->
                    set_word(1 - me, offered); owes_wake = true
                :: else
                fi;
                got = 0 };
            d_step { marked[me] = true; untold = untold || !(me == 0 && unheard) }
        :: d_step { owes_wake -> owes_wake = false; woken[1 - me] = true }
        :: d_step { untold && !owes_wake && may_act && nfull(inbox[me]) ->
            untold = false;
            if
            :: linked[me] -> inbox[me]!ring
            :: else
            fi }
        od
    } unless { d_step { dead[me] -> got = 0; waiting = false; owes_wake = false; untold = false } }
}

inline write_record()
{
    slot[0] = (lender != NOBODY -> lender : holder);
    slot[1] = (lender != NOBODY -> holder : NOBODY)
}

inline let_go(who)
{
    if
    :: holder == who -> holder = lender; lender = NOBODY; on_offer = false
    :: else -> lender = (lender == who -> NOBODY : lender)
    fi;
    write_record()
}

inline end_arrangement()
{
    if
#ifdef FAULT_USED_TICKET_WITHDRAWN
    :: d_step { next != NOBODY ->
#else
    :: d_step { next != NOBODY && word[holder] == arranged ->
#endif
        set_word(holder, kept); set_word(next, (word[next] == awaited -> kept : word[next])) }
    :: d_step { next != NOBODY && word[holder] != arranged ->
#ifdef FAULT_NEXT_ERASED_FIRST
        recorded_next = NOBODY;
#endif
        set_word(holder, kept); holder = NOBODY; write_record() };
        d_step {
            holder = next; write_record(); on_offer = true;
            if
            :: word[next] == awaited -> set_word(next, offered); woken[next] = true
#ifndef FAULT_WAKE_LEFT_TO_GIVER
            :: word[next] == offered -> woken[next] = true
#endif
            :: else
            fi }
    fi;
    d_step { recorded_next = NOBODY; next = NOBODY }
}

inline collect_releases(who)
{
    if
    :: present[who] && marked[who] && (holder == who || lender == who) && word[who] == released ->
        set_word(who, kept); let_go(who)
    :: else
    fi;
    marked[who] = marked[who] && !present[who]; unheard = unheard && who != 0
}

inline collect()
{
#ifndef FAULT_UNHEARD_NOT_COLLECTED
    if
    :: unheard -> collect_releases(0)
    :: else
    fi;
#endif
    if
#ifdef FAULT_MESSAGE_OVERTAKES_MARK
    :: sender != NOBODY && message != request -> collect_releases(sender)
#else
    :: sender != NOBODY -> collect_releases(sender)
#endif
    :: else
    fi
}

inline withdraw_offer()
{
    if
    :: word[holder] == offered -> set_word(holder, kept); let_go(holder)
    :: else -> on_offer = false
    fi
}

inline greet(who)
{
    assert(message == holds_not || holder == who || lender == who);
    marked[who] = false; present[who] = true; greeting[who] = false;
    unheard = unheard && who != 0; asking = asking && who != 0; answer = answer && who != 0;
    on_offer = on_offer && holder != who;
    if
    :: holder == who || lender == who -> set_word(who, kept)
    :: else
    fi;
    if
    :: message == holds_not -> let_go(who)
    :: else
    fi
}

inline read_message()
{
    if
    :: message == request ->
        asking = true;
        if
        :: holder == 0 && on_offer -> withdraw_offer()
        :: else
        fi
    :: message == holds || message == holds_not -> greet(sender)
    :: message == death -> present[sender] = false; asking = asking && sender != 0; let_go(sender)
    :: else
    fi;
    message = 0; sender = 0
}

/* What is due. */
inline serve()
{
    if
    :: holder == NOBODY && rival_asking ->
        assert(!uses[0] && !uses[1]); rival_asking = false; rival_served = true
    :: else
    fi;
    if
    :: asking && (holder == NOBODY || holder == 0) ->
        set_word(0, (holder == NOBODY -> kept : word[0])); holder = 0; write_record();
        asking = false; answer = true; unheard = !rival_asking && moves_left == 0
    :: else
    fi
}

/* And what the policy may choose. */
inline decide()
{
    if
    :: d_step { moves_left > 0 && on_offer -> moves_left--; withdraw_offer(); serve() }
    :: d_step { moves_left > 0 && holder == NOBODY && present[1] ->
        moves_left--; holder = 1; write_record(); on_offer = true;
        set_word(1, offered); woken[1] = true }
    :: d_step { moves_left > 0 && holder != NOBODY && lender == NOBODY && present[0] && present[1] &&
                !asking && word[holder] != offered && word[holder] != released ->
        next = 1 - holder; on_offer = false; seen = word[holder];
#ifndef FAULT_NEXT_NOT_RECORDED
        recorded_next = next;
#endif
        word[next] = awaited; ticket[next] = moves_left; issued = moves_left; moves_left-- };
        d_step {
            if
            :: word[holder] == seen -> word[holder] = arranged; ticket[holder] = issued
            :: else
            fi;
            seen = 0; issued = 0 }
    :: true
    fi
}

/* The record is then written again, one entry at a time. */
inline recover()
{
    d_step {
        is_killed = false; on_offer = false; asking = false; rival_asking = false; next = NOBODY;
        seen = 0; issued = 0; message = 0;
        for (sender : 0 .. 1) {
            linked[sender] = false; present[sender] = false;
            do
            :: inbox[sender]?_
            :: empty(inbox[sender]) -> break
            od
        }
        sender = 0;
        lender = (recorded_next != NOBODY -> recorded_next : slot[0]);
        holder = (slot[1] != NOBODY && slot[1] != lender -> slot[1] : slot[0]);
        if
        :: holder == NOBODY || holder == lender -> holder = lender; lender = NOBODY
        :: else
        fi;
#ifndef FAULT_HOLDER_OVERWRITTEN
        slot[1] = (lender != NOBODY && slot[1] == NOBODY -> holder : slot[1]);
#endif
        slot[0] = (lender != NOBODY -> lender : holder) }
}

#define has_died(c) (dead[c] && empty(inbox[c]) && (present[c] || holder == c || lender == c))

active proctype manager()
{
    mtype message, seen;
    byte sender, issued;
    do
    :: {
        d_step { write_record(); recorded_next = NOBODY };
        do
        :: decide();
end:       if
           :: d_step { nempty(inbox[0]) -> sender = 0; inbox[0]?message }
           :: d_step { nempty(inbox[1]) -> sender = 1; inbox[1]?message }
           :: d_step { has_died(0) -> sender = 0; message = death }
           :: d_step { has_died(1) -> sender = 1; message = death }
           :: d_step { !rival_served && !rival_asking -> sender = NOBODY; rival_asking = true }
           fi;
           if
           :: end_arrangement()
           :: next == NOBODY
           fi;
           d_step { collect(); read_message(); serve() }
        od
       } unless { is_killed -> recover() }
    od
}

/* The manager is killed twice, or once beside one client's trouble. */
active proctype fate()
{
    byte c;
    bool has_struck_client;
    do
    :: d_step { mishaps_left > 0 && !is_killed -> mishaps_left--; is_killed = true }
    :: atomic { mishaps_left > 0 && !has_struck_client ->
        select (c : 0 .. 1);
        if
        :: dead[c] = true; uses[c] = false; woken[c] = false
        :: linked[c] && !greeting[c] -> linked[c] = false
        fi;
        c = 0; mishaps_left--; has_struck_client = true }
    :: atomic { mishaps_left = 0; has_struck_client = true; break }
    od;
    timeout -> assert(rival_served && (holder == NOBODY || unheard))
}
