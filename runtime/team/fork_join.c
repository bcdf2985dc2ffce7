#include "runtime/team/fork_join.h"

#include "base/error.h"
#include "runtime/place/elastic.h"
#include "runtime/schedule/finish.h"
#include "runtime/schedule/queues.h"
#include "runtime/team/collective.h"

#include <stdlib.h>

enum { FAN_OUT = 4, STACK_CLOSURE_BYTES = 256 };

static unsigned tree_position(const struct member *member)
{
    const struct team *team = member->team;
    return member->rank + (member->rank < team->root ? team->count : 0) - team->root;
}

static struct member *member_at(const struct team *team, unsigned position)
{
    const unsigned rank = position + team->root;
    return &team->members[rank < team->count ? rank : rank - team->count];
}

static struct scope *parent_scope(const struct member *member)
{
    const unsigned parent = (tree_position(member) - 1) / FAN_OUT;
    return parent == 0 ? member->team->finish : &member_at(member->team, parent)->message.scope;
}

static void start(struct member *member)
{
    struct seat *seat = member->seat;
    if (seat == NULL) {
        member->message.scope.parent = parent_scope(member);
        crew_post(&member->message);
        return;
    }
    seat->member = &member->message;
    /* Either we see the seat vacant, or whoever vacates it sees the member. */
    atomic_fetch_add(&seat->members_sent, 1);
    if (atomic_load(&seat->state) == SEAT_VACANT)
        crew_call_seat(seat);
}

/* `scope` is fresh, and `held` is the caller's own count of it. */
static void start_children(const struct member *member, struct scope *scope, uint32_t held)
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

/* Those who wait for a member fail as soon as it has ended, and must not be the first to. */
static void report_before_ending(struct scope *scope, struct scope *finish)
{
    if (atomic_load_explicit(&scope->failure, memory_order_relaxed) == NULL || scope == finish)
        return;
    const claim_status status = scope_take_failure(scope);
    scope_fail(finish, status, claim_error());
}

static void act_as(struct worker *self, struct member *member)
{
    struct member *outer = self->member;
    if (atomic_load_explicit(&member->worker, memory_order_relaxed) != self)
        atomic_store(&member->worker, self);
    member->base = self->scope;
    self->member = member;
    run_closure(self, member->team);
    self->member = outer;
    report_before_ending(self->scope, member->team->finish);
    collective_member_ends(member);
}

static void member_main(void *arg)
{
    struct member *member = arg;
    member->message.scope.parent = parent_scope(member);
    start_children(member, &member->message.scope, 1);
    act_as(this_worker, member);
}

static bool is_current(const struct team *team, const struct group *group,
                       const struct worker *self)
{
    return team != NULL && team->version == atomic_load(&group->version) &&
           team->root_seat == self->seat && team->root_place == worker_place(self) &&
           !team->partial && !atomic_load(&team->broken);
}

static bool keeps_all_seats(const struct team *team)
{
    for (unsigned rank = 0; rank < team->count; rank++)
        if (team->members[rank].seat != NULL && !atomic_load(&team->members[rank].seat->in_team))
            return false;
    return true;
}

static struct team *muster(struct group *group, const struct worker *self, bool elastic,
                           struct span *span)
{
    const bool reusable = span == NULL && !elastic;
    if (reusable && is_current(group->team, group, self))
        return group->team;

    pthread_mutex_lock(&group->lock);
    if (elastic)
        elastic_team_starts(group);
    if (reusable || span != NULL || !is_current(group->team, group, self) ||
        !keeps_all_seats(group->team)) {
        team_free(group->team);
        group->team = team_create(group, self, span);
        for (unsigned rank = 0; group->team != NULL && rank < group->team->count; rank++) {
            struct member *member = &group->team->members[rank];
            member->message.fn = member_main;
            member->message.arg = member;
        }
    }
    pthread_mutex_unlock(&group->lock);
    return group->team;
}

static claim_status run_team(struct worker *self, struct group *group, struct team *team,
                             const struct closure *closure)
{
    const claim_status numbered = team->span != NULL ? team_number_members(team) : CLAIM_OK;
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
    finish->team = group;
    struct member *root = &team->members[team->root];
    start_children(root, finish, 0);
    act_as(self, root);
    const claim_status status = finish_close(self, finish);
    finish->team = NULL;
    return status;
}

claim_status team_run_here(struct group *group, const struct closure *closure, struct span *span)
{
    struct worker *self = this_worker;
    if (span != NULL)
        span_await_lower_hosts(span);
    schedule_yield(self);
    const bool elastic = atomic_load(&group->elasticity) != PLAIN;
    struct team *team = muster(group, self, elastic, span);
    if (span != NULL)
        span_pass_on(span);
    const claim_status status =
        team != NULL ? run_team(self, group, team, closure) : CLAIM_NO_MEMORY;
    if (elastic)
        elastic_team_ends(group);
    return status;
}
