/* A finish on host 0, whose activities hop among three hosts.
 *
 * Messages overtake each other, and any number of threads on a host handle them at once. The finish
 * must end, only after every activity has, and with any failure among them. No proxy may be used
 * after it has ended, or be left over.
 *
 *   work     runtime/place/remote_spawn.c: remote_send send_spawn
 *            runtime/place/send.c: message_parent message_count_in
 *   spawn    runtime/place/remote_spawn.c: on_spawn start create_proxy
 *   join     runtime/place/remote_spawn.c: join_finish
 *            runtime/schedule/scope.c: scope_add_unless_ended
 *   release  runtime/place/remote_spawn.c: send_release on_release
 *   leave    runtime/schedule/wake.c: scope_leave
 *            runtime/place/remote_spawn.c: proxy_ended
 *
 * Left out: remote spawns that are not hops, whose proxies nobody can join, and those that are
 * refused.
 *
 * The faults: a sender that does not count what it sends; a first sender that is released at once;
 * a joiner that revives a proxy which has ended but is still listed; a joiner that releases its
 * sender before it has a count; a proxy that keeps its failure to itself. */
/* planted: FAULT_UNCOUNTED_SEND */
/* planted: FAULT_EARLY_RELEASE */
/* planted: FAULT_REVIVE */
/* planted: FAULT_RELEASE_FIRST */
/* planted: FAULT_LOST_FAILURE */

#define HOSTS 3
#define HOPS 3
#define FINISH 0 /* the scope on host 0; hop n may found scope n */
#define NONE 255

byte pending[HOPS + 1];
bool failed[HOPS + 1];
byte listed_on[HOPS + 1]; /* the host whose bucket has this proxy, or 0 */
byte first_sender[HOPS + 1]; /* the scope that a proxy releases */

byte hops;      /* sent so far */
byte unfinished; /* activities, those on their way included */
bool any_failure;

/* Give up a count of `scope`. The last one ends a proxy, whose release gives up a count of its
 * first sender's scope in turn. Other processes run between the steps, which is the message's
 * delay. */
inline leave(scope, failure) {
    do
    :: d_step {
           assert(pending[scope] > 0);
           failed[scope] = failed[scope] || failure;
           pending[scope]--;
           last = pending[scope] == 0 && scope != FINISH
       }
       if
       :: atomic { !last -> break }
       :: d_step {
              last;
              assert(pending[scope] == 0);
              listed_on[scope] = 0;
#ifdef FAULT_LOST_FAILURE
              failure = false;
#else
              failure = failed[scope];
#endif
              failed[scope] = false;
              other = first_sender[scope];
              first_sender[scope] = 0;
              scope = other;
              other = 0
          }
       fi
    od
}

proctype release(byte scope) {
    bool failure, last;
    byte other;
    leave(scope, failure)
}

/* An activity, which holds a count of `scope` on `host`. */
inline work() {
    do
    :: atomic {
           hops < HOPS;
           hops++;
           unfinished++;
#ifndef FAULT_UNCOUNTED_SEND
           pending[scope]++;
#endif
           if
           :: run spawn(hops, scope, (host + 1) % HOSTS)
           :: hops > 1 -> run spawn(hops, scope, (host + 2) % HOSTS) /* the first is symmetric */
           fi
       }
    :: atomic {
           if
           :: !any_failure && hops == HOPS -> any_failure = true; failure = true
           :: true
           fi;
           unfinished--;
           break
       }
    od;
    leave(scope, failure)
}

/* join_finish(), under the bucket's lock: `scope` gets a count, or is NONE. */
inline join() {
    scope = (host == 0 -> FINISH : NONE);
    for (other : 1 .. HOPS) {
        if
#ifdef FAULT_REVIVE
        :: host != 0 && listed_on[other] == host -> scope = other
#else
        :: host != 0 && listed_on[other] == host && pending[other] > 0 -> scope = other
#endif
        :: else
        fi
    }
    other = 0;
    if
    :: scope != NONE -> assert(scope != FINISH || pending[FINISH] > 0); pending[scope]++
    :: else
    fi
}

proctype spawn(byte hop, sender, host) {
    bool failure, last;
    byte scope, other;
#ifdef FAULT_RELEASE_FIRST
    if
    :: host == 0 -> run release(sender); sender = NONE
    :: else
    fi;
#endif
    atomic {
        d_step { join() }
        if
        :: scope != NONE && sender != NONE -> run release(sender); sender = 0
        :: else
        fi
    }
    /* The lock is let go in between, so a host may come to have two proxies. */
    atomic {
        if
        :: scope == NONE ->
           scope = hop;
           pending[scope] = 1;
           listed_on[scope] = host;
           first_sender[scope] = sender;
#ifdef FAULT_EARLY_RELEASE
           run release(sender);
#endif
           sender = 0
        :: else
        fi;
        hop = 0
    }
    work()
}

init {
    bool failure, last;
    byte host, scope, other;
    d_step { pending[FINISH] = 1; unfinished = 1 }
    work();
    atomic {
        pending[FINISH] == 0;
        assert(unfinished == 0 && failed[FINISH] == any_failure);
        for (other : 1 .. HOPS) {
            assert(pending[other] == 0 && listed_on[other] == 0)
        }
    }
}
