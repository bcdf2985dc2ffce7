#include "runtime/team/fork_join.h"

#include "base/error.h"
#include "base/sanitizer.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"
#include "runtime/team/collective.h"
#include "runtime/team/mail.h"

#include <stdlib.h>

enum { FAN_OUT = 4, STACK_CLOSURE_BYTES = 256 };

static unsigned tree_position(const struct team_member *member)
{
    const struct team *team = member->team;
    return member->rank + (member->rank < team->root ? team->count : 0) - team->root;
}

static struct team_member *member_at(const struct team *team, unsigned position)
{
    const unsigned rank = position + team->root;
    return &team->members[rank < team->count ? rank : rank - team->count];
}

static struct scope *parent_scope(const struct team_member *member)
{
    const unsigned parent = (tree_position(member) - 1) / FAN_OUT;
    return parent == 0 ? member->team->finish : &member_at(member->team, parent)->message.scope;
}

static void start(struct team_member *member)
{
    struct core_slot *slot = member->slot;
    if (slot == NULL) {
        member->message.scope.parent = parent_scope(member);
        scheduler_enqueue(&member->message);
        return;
    }
    slot->member = &member->message;
    note_release(&slot->members_sent);
    /* Either we see the slot vacant, or whoever vacates it sees the member. */
    atomic_fetch_add(&slot->members_sent, 1);
    if (atomic_load(&slot->state) == SLOT_VACANT)
        scheduler_wake_slot(slot);
    struct worker *holder = atomic_load(&slot->holder);
    if (holder != NULL)
        deque_ask(&holder->deque); /* a busy one looks for members only while it is fenced */
}

/* `scope` is fresh, and `held` is the caller's own count of it. */
static void start_children(const struct team_member *member, struct scope *scope, uint32_t held)
{
    const struct team *team = member->team;
    const unsigned first = tree_position(member) * FAN_OUT + 1;
    const unsigned left = first < team->count ? team->count - first : 0;
    const unsigned children = left < FAN_OUT ? left : FAN_OUT;
    atomic_store_explicit(&scope->pending, held + children, memory_order_relaxed);
    for (unsigned i = 0; i < children; i++)
        start(member_at(team, first + i));
}

static void run_closure(struct worker *self, const struct team *team)
{
    if (team->size == 0) {
        finish_call(self, team->fn, (void *)team->arg);
        return;
    }
    _Alignas(max_align_t) unsigned char small[STACK_CLOSURE_BYTES];
    void *copy = team->size <= sizeof small ? small : malloc(team->size);
    if (copy == NULL) {
        finish_report(FAIL_NO_MEMORY("a member's copy of the closure"));
        return;
    }
    finish_call(self, team->fn, memcpy(copy, team->arg, team->size));
    if (copy != small)
        free(copy);
}

/* Members that wait for this one in a barrier fail as soon as it has ended. Report its own failure
 * first, so that the finish gives the cause. */
static void report_before_ending(struct scope *scope, struct scope *finish)
{
    if (atomic_load_explicit(&scope->failure, memory_order_relaxed) == NULL || scope == finish)
        return;
    const claim_status status = scope_take_failure(scope);
    scope_fail(finish, status, claim_error());
}

static void act_as(struct worker *self, struct team_member *member)
{
    struct team_member *outer = self->member;
    if (atomic_load_explicit(&member->worker, memory_order_relaxed) != self)
        atomic_store(&member->worker, self);
    member->base = self->scope;
    self->member = member;
    const uintptr_t outer_function = self->function;
    self->function = (uintptr_t)member->team->fn;
    run_closure(self, member->team);
    self->function = outer_function;
    self->member = outer;
    report_before_ending(self->scope, member->team->finish);
    collective_member_ends(member);
}

static void member_main(void *arg)
{
    struct team_member *member = arg;
    member->message.scope.parent = parent_scope(member);
    start_children(member, &member->message.scope, 1);
    act_as(this_worker, member);
}

static bool is_current(const struct team *team, const struct local_claim *local,
                       const struct worker *self)
{
    return team != NULL && team->version == atomic_load(&local->version) &&
           team->root_slot == self->slot && team->root_place == worker_place(self) &&
           !team->partial && !atomic_load(&team->broken);
}

static bool keeps_all_slots(const struct team *team)
{
    for (unsigned rank = 0; rank < team->count; rank++)
        if (team->members[rank].slot != NULL && !atomic_load(&team->members[rank].slot->in_team))
            return false;
    return true;
}

static struct team *prepare_team(struct local_claim *local, const struct worker *self, bool elastic,
                                 struct team_hosts *across)
{
    const bool reusable = across == NULL && !elastic;
    if (reusable && is_current(local->team, local, self))
        return local->team;

    pthread_mutex_lock(&local->lock);
    if (elastic)
        elastic_team_starts(local);
    if (reusable || across != NULL || !is_current(local->team, local, self) ||
        !keeps_all_slots(local->team)) {
        team_free(local->team);
        local->team = team_create(local, self, across);
        for (unsigned rank = 0; local->team != NULL && rank < local->team->count; rank++) {
            struct team_member *member = &local->team->members[rank];
            member->message.fn = member_main;
            member->message.arg = member;
        }
    }
    pthread_mutex_unlock(&local->lock);
    return local->team;
}

static claim_status run_team(struct worker *self, struct local_claim *local, struct team *team,
                             const struct closure *closure)
{
    const claim_status numbered = team->across != NULL ? team_number_members(team) : CLAIM_OK;
    if (numbered != CLAIM_OK)
        return numbered;
    struct scope *finish = finish_open(self);
    if (finish == NULL)
        return CLAIM_NO_MEMORY;
    if (team->fn != closure->fn || team->arg != closure->arg || team->size != closure->size ||
        team->finish != finish) {
        team->fn = closure->fn;
        team->arg = closure->arg;
        team->size = closure->size;
        team->finish = finish;
    }
    finish->team = local;
    struct team_member *root = &team->members[team->root];
    if (team->across != NULL)
        mail_open(team);
    start_children(root, finish, 0);
    act_as(self, root);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    if (team->across != NULL)
        mail_close(team);
    return status;
}

claim_status team_run_here(struct local_claim *local, const struct closure *closure,
                           struct team_hosts *across)
{
    struct worker *self = this_worker;
    if (across != NULL)
        team_hosts_await_lower_hosts(across);
    worker_yield(self);
    const bool elastic = atomic_load(&local->elasticity) != PLAIN;
    struct team *team = prepare_team(local, self, elastic, across);
    if (across != NULL)
        team_hosts_pass_on(across);
    const claim_status status =
        team != NULL ? run_team(self, local, team, closure) : CLAIM_NO_MEMORY;
    if (elastic)
        elastic_team_ends(local);
    return status;
}
