/* The ways in which one core leaves a client without a plain message: a parting that is sent late
 * and perhaps twice, a quiet commit on the shared page, and exec. A rival wants
 * the core, and the manager is killed at any step, up to twice.
 *
 * Checked: the core never has two users, and the rival has had it once all has come to rest.
 *
 *   program           manager/client/link_socket.c: socket_link_connect send_outbox
 *                     manager/client/link_socket.c: socket_link_defer socket_link_flush
 *                     manager/client/lease.c: end_change commit_quietly lease_flush
 *   manager           manager/ledger/manager.c: manager_receive on_parting
 *                     manager/ledger/quiet_commit.c: manager_allow_quiet_commit
 *                     manager/ledger/holders.c: has_gone
 *                     manager/ledger/recovery.c: manager_recover
 *   bar_quiet_commit  manager/ledger/quiet_commit.c: manager_bar_quiet_commit */
/* planted: FAULT_COPY_NOT_SKIPPED */
/* planted: FAULT_REQUEST_OVERTAKES_PARTING */
/* planted: FAULT_QUIET_COMMIT_NOT_BARRED */

mtype = { hello, request, parting, barred, allowed, done, nobody, client, rival };

/* The connection. A parting carries its serial, and a greeting whether the core is held. */
chan inbox = [4] of { mtype, byte };
bool linked, answer;

/* The shared page, the record, and the manager's own memory. */
mtype quiet = barred, record = nobody, holder = nobody;
bool asking, rival_asking;
byte last_parting, crashes, most_crashes;

bool uses, will_exec, dead, rival_served;

active proctype program()
{
    byte requests, serial, unsent, copy; /* `copy` is with a flush, which holds no lock */
    bool waiting;
    if
    :: skip
    :: will_exec = true
    fi;
end:
    do
    :: d_step { !linked ->
        quiet = barred; unsent = 0; copy = 0; answer = false; waiting = false; linked = true;
        inbox!hello, uses }
    :: d_step { linked && !waiting && !uses && requests < 2 && len(inbox) < 3 ->
#ifndef FAULT_REQUEST_OVERTAKES_PARTING
        if
        :: unsent -> inbox!parting, unsent; unsent = 0
        :: else
        fi;
#endif
        requests++; waiting = true; inbox!request, 0 }
    :: d_step { answer -> answer = false; waiting = false; assert(holder == client); uses = true }
    :: d_step { uses ->
        uses = false;
        if
        :: quiet == allowed -> quiet = done
        :: else -> serial++; unsent = serial
        fi }
    :: d_step { unsent && !copy -> copy = unsent }
    :: d_step { linked && copy && nfull(inbox) ->
        inbox!parting, copy;
        unsent = (unsent == copy -> 0 : unsent); copy = 0 }
    :: atomic { will_exec -> uses = false; break }
    od;
    atomic { uses = false; dead = true }
}

inline release()
{
    if
    :: holder == client -> assert(!uses); holder = nobody; record = nobody
    :: else
    fi
}

/* One exchange, before the manager acts on any message. */
inline bar_quiet_commit()
{
    if
    :: quiet == done -> release()
    :: else
    fi;
    quiet = barred
}

active proctype manager()
{
    mtype message;
    byte number;
    select (most_crashes : 0 .. 2); /* a greeting makes up for any lost release */
end:
    do
    :: d_step { nempty(inbox) ->
        inbox?message, number;
        bar_quiet_commit();
        if
        :: message == request -> asking = true
        :: message == hello && !number -> release()
#ifdef FAULT_COPY_NOT_SKIPPED
        :: message == parting -> release()
#else
        :: message == parting && number > last_parting -> last_parting = number; release()
#endif
        :: else
        fi;
        message = 0; number = 0 }
    :: d_step { !rival_served && !rival_asking ->
#ifndef FAULT_QUIET_COMMIT_NOT_BARRED
        bar_quiet_commit();
#endif
        rival_asking = true }
    :: d_step { asking && holder != rival ->
        asking = false; holder = client; record = client;
        quiet = (rival_asking -> barred : allowed); answer = true }
    :: d_step { rival_asking && holder == nobody ->
        assert(!uses); rival_asking = false; rival_served = true; holder = rival; record = rival }
    :: d_step { holder == rival -> holder = nobody; record = nobody }
    :: d_step { holder == client && dead -> release() }
    :: d_step { crashes < most_crashes ->
        crashes++; holder = record;
        linked = false; asking = false; rival_asking = false; last_parting = 0;
        do
        :: inbox?_, _
        :: empty(inbox) -> break
        od;
        skip }
    :: timeout -> assert(rival_served); break
    od
}
