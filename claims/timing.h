/* The time constants of claims/, in nanoseconds. All are for claims across hosts. */
#pragma once

enum {
    /* Retries are spread over this, so that two jobs that want the same hosts fall out of step. */
    RETRY_WITHIN_NS = 40000000,

    /* A request first waits in the managers' queues after this long, which is after one retry.
     * Queueing makes other claims shrink, and a brief shortage should not. */
    QUEUE_AFTER_NS = 50000000,

    /* A host tells of new room at most this often, since each time the job asks all its hosts. */
    ROOM_NEWS_NS = 100000000,

    /* A request stays in one host's queue this long, in which other claims can hear of it
     * and reinvade. */
    QUEUE_FOR_NS = 250000000,

    /* A program that waits longer for its first claim says so, or it would seem to hang. */
    WAIT_MESSAGE_NS = 1000000000,
};
