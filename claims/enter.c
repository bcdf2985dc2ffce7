/* claim_enter and claim_leave: an infect from outside, with the caller's own code as its closure.
 */
#include "base/error.h"
#include "base/thread_key.h"
#include "net/host.h"
#include "runtime/observe/observe.h"
#include "runtime/place/send.h"
#include "runtime/place/visit.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/wake.h"

#include <claims/invade.h>
#include <claims/place.h>
#include <stdlib.h>

struct entered {
    struct visit visit;
    struct scope *finish;
    struct scope *activity; /* a message's scope, inside `finish` */
    uint32_t mark;          /* the deque's bottom at the start */
    struct observed_span span;
};

static void leave_at_thread_exit(void *entered);

static struct thread_key entered_key = {.at_exit = leave_at_thread_exit};

static claim_status end_activity(const struct entered *entered)
{
    struct worker *self = entered->visit.worker;
    if (self->slot == NULL)
        worker_obey_notices(self);
    if (activity_needs_cleanup(self, entered->activity))
        activity_clean_up(self, entered->activity);
    activity_drain(self, entered->activity, entered->mark);
    if (self->slot == NULL)
        worker_obey_notices(self);
    observe_end(&entered->span);
    self->scope = entered->finish;
    scope_leave(entered->activity);
    return finish_close(self, entered->finish);
}

static claim_status leave(struct entered *entered)
{
    thread_key_set(&entered_key, NULL);
    /* The child of a fork has another worker, and none of the activities. */
    const claim_status status =
        this_worker == entered->visit.worker ? end_activity(entered) : CLAIM_OK;
    visit_end(&entered->visit);
    free(entered);
    return status;
}

static void leave_at_thread_exit(void *entered)
{
    finish_report(leave(entered));
}

/* On success the activity has taken over the caller's entry to the place. */
static claim_status begin_activity(struct entered *entered, struct worker *self, struct place *home)
{
    claim_status status = visit_begin(&entered->visit, self, home, true);
    if (status != CLAIM_OK)
        return status;
    struct closure_message *message = closure_message_create(home, NULL, 0, NULL);
    if (message == NULL || (entered->finish = finish_open(self)) == NULL) {
        free(message);
        visit_end(&entered->visit);
        return CLAIM_NO_MEMORY;
    }
    closure_message_adopt(message, entered->finish, false);
    scope_add(entered->finish, 1);
    entered->mark = deque_bottom(&self->deque);
    self->scope = entered->activity = &message->message.scope;
    entered->span = observe_begin(SPAN_ACTIVITY, self->slot != NULL ? self->slot->core : SAME_CORE);
    return CLAIM_OK;
}

static claim_status enter_home(struct worker *self, struct place *home)
{
    struct entered *entered = malloc(sizeof *entered);
    const claim_status status = entered != NULL && thread_key_set(&entered_key, entered)
                                    ? begin_activity(entered, self, home)
                                    : FAIL_NO_MEMORY("a thread's record");
    if (status != CLAIM_OK) {
        thread_key_set(&entered_key, NULL);
        free(entered);
        place_exit(home);
    }
    return status;
}

claim_status claim_enter(claim_t claim)
{
    struct worker *self = worker_adopt();
    if (self == NULL)
        return CLAIM_NO_MEMORY;
    if (worker_place(self) != NULL)
        return FAIL(CLAIM_INVALID, "claim_enter was called inside a claim; use claim_infect there");
    const claim_place handle = claim_nth_place(claim, 0);
    if (handle.id == 0)
        return CLAIM_INVALID;
    if (handle_host(handle.id) != host_self())
        return FAIL(CLAIM_INVALID, "the claim's home is on rank %u; use claim_infect to go there",
                    handle_host(handle.id));
    struct entered *from_before_fork = thread_key_get(&entered_key);
    if (from_before_fork != NULL)
        (void)leave(from_before_fork);
    struct place *home = NULL;
    const claim_status status = place_enter_home(handle, &home);
    return status == CLAIM_OK ? enter_home(self, home) : status;
}

claim_status claim_leave(void)
{
    struct entered *entered = thread_key_get(&entered_key);
    const void *expected =
        entered != NULL && this_worker == entered->visit.worker ? entered->activity : NULL;
    if (entered == NULL || activity_id() != expected)
        return FAIL(CLAIM_INVALID, "claim_leave must be called by the code that called "
                                   "claim_enter, and not by an activity that it started");
    return leave(entered);
}
