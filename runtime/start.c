#include "runtime/start.h"

#include "net/job.h"
#include "os-shim/affinity.h"
#include "runtime/deadlock.h"
#include "runtime/dump.h"
#include "runtime/hosts.h"
#include "runtime/main_thread.h"
#include "runtime/observe/observe.h"
#include "runtime/place/anywhere.h"
#include "runtime/place/elastic.h"
#include "runtime/place/external_thread.h"
#include "runtime/schedule/hooks.h"
#include "runtime/schedule/wait.h"

/* The main thread itself may never call the library. */
__attribute__((constructor)) static void at_load(void)
{
    main_thread_watch();
}

static void mend_pins(void)
{
    worker_mend_pins();
    external_threads_mend_pins();
}

static void set_hooks(void)
{
    static const struct schedule_hooks hooks = {
        .serve = worker_serve,
        .want_more = elastic_want_more,
        .give_back = elastic_give_back,
        .may_recall = elastic_may_recall,
        .check_notices = elastic_check_notices,
        .await_slot = elastic_await_slot,
        .ask_for_work = anywhere_ask_for_work,
        .add_dependents = deadlock_add_dependents,
        .offer_dump = dump_offer,
    };
    schedule_hooks = &hooks;
    affinity_set_mender(mend_pins);
    observe_start();
}

void runtime_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_hooks);
}

claim_status runtime_join_job(void)
{
    runtime_start();
    return job_join(&worker_net_hooks);
}
