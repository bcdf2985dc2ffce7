#include "runtime/team/fork_join.h"

#include "base/error.h"
#include "base/sanitizer.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"
#include "runtime/team/collective.h"
#include "runtime/team/delivery.h"
#include "runtime/team/numbering.h"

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

/* Members that wait for this one fail as soon as it has ended. Report its own failure first, so
 * that the team gives the cause. */
static void report_before_ending(struct scope *scope, struct team *team)
{
    if (atomic_load_explicit(&scope->failure, memory_order_relaxed) == NULL)
        return;
    claim_status status = CLAIM_OK;
    const char *why = NULL;
    if (scope != team->finish) {
        status = scope_take_failure(scope);
        scope_fail(team->finish, status, claim_error());
    }
    scope_peek_failure(team->finish, &status, &why);
    first_failure_keep(&team->failure.of_member, status, why);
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
    report_before_ending(self->scope, member->team);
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
                       const struct worker *self, const struct team_roster *across)
{
    return team != NULL && team->version == atomic_load(&local->version) &&
           team->root_slot == self->slot && team->root_place == worker_place(self) &&
           team->across == across && (across == NULL || !across->is_new) && !team->partial &&
           !team_has_failure(&team->failure);
}

static bool keeps_all_slots(const struct team *team)
{
    for (unsigned rank = 0; rank < team->count; rank++)
        if (team->members[rank].slot != NULL && !atomic_load(&team->members[rank].slot->in_team))
            return false;
    return true;
}

struct team *team_prepare(struct local_claim *local, struct team_roster *across)
{
    struct worker *self = this_worker;
    worker_yield(self);
    const bool elastic = atomic_load(&local->elasticity) != PLAIN;
    if (!elastic && is_current(local->team, local, self, across))
        return local->team;

    pthread_mutex_lock(&local->lock);
    if (elastic)
        elastic_team_starts(local);
    if (!elastic || !is_current(local->team, local, self, across) ||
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
    if (local->team == NULL && elastic)
        elastic_team_ends(local);
    return local->team;
}

static void set_work(struct team *team, const struct closure *closure, struct scope *finish)
{
    if (team->fn != closure->fn || team->arg != closure->arg || team->size != closure->size ||
        team->finish != finish) {
        team->fn = closure->fn;
        team->arg = closure->arg;
        team->size = closure->size;
        team->finish = finish;
    }
}

static void fork_members(struct worker *self, struct team *team)
{
    if (!team->has_ranks)
        team_take_ranks(team);
    struct team_member *root = &team->members[team->root];
    start_children(root, team->finish, 0);
    act_as(self, root);
}

static claim_status run_members(struct local_claim *local, struct team *team,
                                const struct closure *closure)
{
    struct worker *self = this_worker;
    const struct team_roster *across = team->across;
    struct scope *finish = finish_open(self);
    if (finish == NULL) {
        if (across != NULL)
            team_fail_to_start(across->claim_id, across->serial, CLAIM_NO_MEMORY, claim_error());
        return CLAIM_NO_MEMORY;
    }
    if (across != NULL)
        delivery_open(local->inbox, team);
    set_work(team, closure, finish);
    finish->team = local;
    if (across == NULL || !across->renumbers || team_renumber(team) == CLAIM_OK)
        fork_members(self, team);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    if (across != NULL)
        delivery_close(local->inbox);
    return status;
}

claim_status team_run(struct local_claim *local, struct team *team, const struct closure *closure)
{
    const claim_status status = run_members(local, team, closure);
    if (atomic_load(&local->runs_elastic_team))
        elastic_team_ends(local);
    return status;
}
