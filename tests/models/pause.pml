/* A worker that waits for a slot at the core that it has left, beside that core's spare thread. The
 * core is offered, and another thread may find the worker a slot elsewhere.
 *
 * Checked: the worker goes on, and the offer is taken. A lost wake-up is an invalid end state.
 *
 *   worker   runtime/place/elastic.c: pause_at accept_offer
 *   spare    runtime/schedule/wait.c: sleep_as_spare
 *            runtime/place/elastic.c: elastic_check_notices
 *   giver    manager/protocol/shared_page.c: shared_page_notify shared_page_announce_offer
 *   release  runtime/schedule/worker.c: worker_release
 *
 * Left out: an offer that cannot be taken while its claim changes, and is looked at again
 * afterwards. */
/* planted: FAULT_NO_SECOND_LOOK */
/* planted: FAULT_OFFER_NOT_PASSED_ON */

bool awake, paused_on, offered, taken;
bit paused, futex_word;
bool sleeps; /* in the kernel, on `paused` */

inline release()
{
    awake = true;
    if
    :: paused_on -> paused = 0; sleeps = false
    :: else
    fi
}

active proctype worker()
{
    paused_on = true;
    do
    :: awake -> break
    :: else ->
        paused = 1;
        if
        :: atomic { offered -> offered = false; taken = true; awake = true }
        :: !offered ->
            if
#ifndef FAULT_NO_SECOND_LOOK
            :: awake
#endif
            :: else -> sleeps = paused; !sleeps
            fi
        fi
    od;
    paused_on = false;
    paused = 0;
#ifndef FAULT_OFFER_NOT_PASSED_ON
    if
    :: offered -> futex_word = 1
    :: else
    fi
#endif
}

active proctype spare()
{
end:
    futex_word == 1;
    if
    :: atomic { offered -> offered = false; taken = true }
        release()
    :: !offered
    fi
}

active proctype other_slot()
{
    if
    :: release()
    :: skip
    fi
}

active proctype giver()
{
    bit was_paused;
    offered = true;
    d_step { was_paused = paused; paused = 0 }
    if
    :: was_paused -> sleeps = false
    :: else -> futex_word = 1
    fi;
    taken
}
