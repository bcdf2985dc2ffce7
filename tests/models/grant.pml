/* Grant, recall and recovery of one core, between two clients, of which the first may die, and a
 * manager that is killed at any step, twice. A client that takes no step is stopped.
 *
 * Checked: the core never has two users, and it is free once all has come to rest.
 *
 *   client              manager/client/link_socket.c: watch socket_link_connect socket_link_call
 *                       manager/client/link_socket.c: read_answers
 *                       manager/client/messages.c: client_write_greeting take_grant
 *                       manager/client/lease.c: lease_accept lease_give_back lease_close
 *   read_message        manager/ledger/greeting.c: on_hello on_resume on_ready
 *                       manager/ledger/lease_messages.c: on_open on_request on_close
 *                       manager/ledger/handover.c: collect_releases
 *   manager             manager/ledger/ledger.c: ledger_book ledger_release
 *                       manager/ledger/record.c: record_write
 *                       manager/ledger/recovery.c: manager_recover
 *                       manager/ledger/holders.c: manager_forget
 *   publish             manager/ledger/queue.c: grant
 *                       manager/ledger/notices.c: offer_free_cores
 *   withdraw_or_recall  manager/ledger/notices.c: mark_recalls
 *                       manager/ledger/handover.c: handover_withdraw_offer
 *
 * That a client takes no offer while it waits for an answer is up to the runtime:
 *                       runtime/place/elastic.c: is_movable */
/* planted: FAULT_PUBLISH_BEFORE_RECORD */
/* planted: FAULT_GRANT_WITH_RECALL */
/* planted: FAULT_WITHDRAW_TAKEN_OFFER */
/* planted: FAULT_STALE_OFFER */
/* planted: FAULT_STALE_ANSWER */
/* planted: FAULT_RELEASE_NOT_REPEATED */

#define NOBODY 2

mtype = { hello_holding, hello_empty, hello_bare, request, give_back, close };

/* A connection. What the manager has not read dies with it; an answer may still be read. */
chan inbox[2] = [3] of { mtype };
bool linked[2], answer[2], greeting[2];
bool accountable[2]; /* a manager may have something in its name, so it seeks each successor */

/* The shared page, the record, and the manager's own memory. */
bool offered[2], recalled[2];
byte record = NOBODY;
byte holder = NOBODY;
bool present[2]; /* with a lease */
bool asking[2], on_offer;

bool uses[2], dead[2];
byte crashes;

inline start_using(me)
{
    assert(!uses[1 - me]);
    uses[me] = true
}

inline let_go(how)
{
    uses[me] = false; recalled[me] = false;
    if
    :: linked[me] -> inbox[me]!how
    :: else
    fi
}

/* The client's lock makes each of its steps atomic, and keeps them from a greeting. */
active [2] proctype client()
{
    byte me = _pid, requests;
    bool waiting, leased;
end:
    do
    :: d_step {
#ifdef FAULT_RELEASE_NOT_REPEATED
        !linked[me] && (leased || waiting || requests < 2) ->
#else
        !linked[me] && (accountable[me] || waiting || requests < 2) ->
#endif
#ifndef FAULT_STALE_OFFER
        offered[me] = false;
#endif
#ifndef FAULT_STALE_ANSWER
        answer[me] = false;
#endif
        recalled[me] = false; waiting = false; linked[me] = true; greeting[me] = true;
        if
        :: uses[me] -> inbox[me]!hello_holding
        :: !uses[me] && leased -> inbox[me]!hello_empty
        :: else -> inbox[me]!hello_bare
        fi }
    :: d_step { linked[me] && !greeting[me] && !waiting && !uses[me] && requests < 2 && nfull(inbox[me]) ->
        requests++; waiting = true; accountable[me] = true; inbox[me]!request }
    :: d_step { answer[me] && !(linked[me] && greeting[me]) ->
        answer[me] = false; waiting = false; leased = true; start_using(me) }
    :: d_step { offered[me] && leased && !waiting && !(linked[me] && greeting[me]) ->
        offered[me] = false; start_using(me) }
    :: d_step { uses[me] && !(linked[me] && greeting[me]) && nfull(inbox[me]) ->
        let_go(give_back) }
    :: d_step { leased && !waiting && !(linked[me] && greeting[me]) && nfull(inbox[me]) ->
        leased = false; let_go(close) }
    :: atomic { me == 0 -> uses[me] = false; dead[me] = true; break }
    od
}

inline release()
{
    holder = NOBODY; record = NOBODY; on_offer = false
}

inline read_message(c)
{
    inbox[c]?message;
    if
    :: message == hello_holding ->
        assert(holder == c);
        present[c] = true
    :: message == request ->
        asking[c] = true;
        if
        :: holder == c && offered[c] -> offered[c] = false; release()
        :: else
        fi
    :: else ->
        if
        :: holder == c ->
#ifdef FAULT_STALE_OFFER
            offered[c] = offered[c] && greeting[c]; /* neither side wipes it at a greeting */
#else
            offered[c] = false;
#endif
            release()
        :: else
        fi;
        present[c] = message == hello_empty || message == give_back
    fi;
    if
    :: greeting[c] -> greeting[c] = false; accountable[c] = present[c]
    :: else
    fi;
    message = 0
}

inline publish(c)
{
    if
    :: asking[c] -> asking[c] = false; present[c] = true; answer[c] = true
    :: else -> offered[c] = true; on_offer = true
    fi
}

inline withdraw_or_recall(c)
{
    if
#ifdef FAULT_WITHDRAW_TAKEN_OFFER
    :: on_offer -> offered[c] = false; release()
#else
    :: on_offer && offered[c] -> offered[c] = false; release()
#endif
    :: else ->
        recalled[c] = true;
#ifdef FAULT_GRANT_WITH_RECALL
        release()
#endif
    fi
}

/* `granting` is between the two halves of a grant. Offers are counted, so that runs end. */
bool granting;
byte offers;

active proctype manager()
{
    mtype message;
    byte c;
end:
    do
    :: d_step { !granting && nempty(inbox[0]) && !dead[0] -> read_message(0) }
    :: d_step { !granting && nempty(inbox[1]) && !dead[1] -> read_message(1) }
    :: d_step { !granting && holder != NOBODY && dead[holder] -> release() }
    :: atomic { !granting && holder == NOBODY &&
                (asking[0] || asking[1] || (offers < 2 && (present[0] || present[1]))) ->
        if
        :: asking[0] -> holder = 0
        :: asking[1] -> holder = 1
        :: offers < 2 && present[0] && !asking[0] -> holder = 0; offers++
        :: offers < 2 && present[1] && !asking[1] -> holder = 1; offers++
        fi;
        granting = true;
#ifdef FAULT_PUBLISH_BEFORE_RECORD
        publish(holder)
#else
        record = holder
#endif
        }
    :: d_step { granting ->
        granting = false;
#ifdef FAULT_PUBLISH_BEFORE_RECORD
        record = holder;
#else
        publish(holder);
#endif
        if
        :: dead[holder] -> present[holder] = false; asking[holder] = false
        :: else
        fi }
    :: d_step { !granting && holder != NOBODY && present[holder] && !recalled[holder] &&
                asking[1 - holder] ->
        withdraw_or_recall(holder) }
    :: d_step { crashes < 2 ->
        crashes++; granting = false; on_offer = false; holder = record;
        for (c : 0 .. 1) {
            linked[c] = false; present[c] = false; asking[c] = false;
            do
            :: inbox[c]?_
            :: empty(inbox[c]) -> break
            od
        }
        c = 0 }
    :: timeout -> assert(holder == NOBODY); break
    od
}
