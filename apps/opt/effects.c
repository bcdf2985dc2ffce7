#include "effects.h"

#include <string.h>

static void report(struct flow_state *state, struct finding finding)
{
    struct c_program *program = state->ids->program;
    APPEND(&program->arena, program->findings, finding);
}

static struct c_value argument(const struct annotated_call *call, int parameter)
{
    return parameter == HERE ? (struct c_value){SYMBOL, .id = ACTIVITY, .object = ACTIVITY}
                             : call->arguments[parameter];
}

static const struct node *argument_node(const struct annotated_call *call, size_t parameter)
{
    return call->node->kids.at[parameter + 1];
}

/* A pointer to a later field or element may name another object than its base does. */
static bool is_interior(const struct annotated_call *call, int parameter)
{
    return parameter >= 0 && argument_node(call, (size_t)parameter)->shape.class == POINTER &&
           !call->arguments[parameter].is_data && call->arguments[parameter].offset != 0;
}

static const struct tracked *named_object(const struct flow_state *state,
                                          const struct annotated_call *call, int parameter)
{
    return is_interior(call, parameter) ? NULL
                                        : state_object(state, argument(call, parameter).object);
}

static bool has_clause(const struct annotated_call *call, enum clause_kind kind, int parameter)
{
    LIST_FOREACH (clause, call->callee->procedure->clauses) {
        if ((*clause)->kind == kind && (*clause)->parameter == parameter)
            return true;
        LIST_FOREACH (passed, (*clause)->passed)
            if (kind == CALLS && passed->parameter == parameter)
                return true;
    }
    return false;
}

/* Whether two expressions without effects compute the same. */
static bool same_expression(const struct node *a, const struct node *b)
{
    bool same = a->kind == b->kind && a->kind != N_OPAQUE && a->number == b->number &&
                a->variable == b->variable && a->function == b->function &&
                strcmp(a->sign, b->sign) == 0 && a->shape.class == b->shape.class &&
                a->shape.size == b->shape.size && a->shape.is_signed == b->shape.is_signed &&
                a->shape.is_bool == b->shape.is_bool && a->kids.count == b->kids.count;
    for (size_t i = 0; same && i < a->kids.count; i++)
        same = same_expression(a->kids.at[i], b->kids.at[i]);
    return same;
}

static bool compares(const struct annotated_call *call, const struct condition *condition)
{
    const int first = condition->a.parameter, second = condition->b.parameter;
    const struct c_value a =
        first < 0 ? constant_value(condition->a.number) : argument(call, first);
    const struct c_value b =
        second < 0 ? constant_value(condition->b.number) : argument(call, second);
    if (condition->kind == IF_EQUAL)
        return values_equal(a, b) || (first >= 0 && second >= 0 && call->node->site->is_pure &&
                                      same_expression(argument_node(call, (size_t)first),
                                                      argument_node(call, (size_t)second)));
    if (a.kind != CONSTANT || b.kind != CONSTANT)
        return false;
    return condition->kind == IF_UNEQUAL ? a.number != b.number
           : condition->kind == IF_LESS  ? a.number < b.number
                                         : a.number <= b.number;
}

/* True only if it is known to hold. The language has no negation, so that is enough. */
static bool holds(const struct flow_state *state, const struct annotated_call *call,
                  const struct condition *condition)
{
    if (condition == NULL)
        return true;
    switch (condition->kind) {
    case IF_BOTH:
        return holds(state, call, condition->left) && holds(state, call, condition->right);
    case IF_EITHER:
        return holds(state, call, condition->left) || holds(state, call, condition->right);
    case IF_IS:
    case IF_MAY_BE: {
        const struct setting setting = condition->setting;
        const struct tracked *object = named_object(state, call, setting.parameter);
        const unsigned set = object == NULL ? 0 : object->properties[setting.property];
        return (condition->kind == IF_IS ? set : set & 1u << setting.value) == 1u << setting.value;
    }
    case IF_PRIVATE: {
        const struct tracked *object = named_object(state, call, condition->a.parameter);
        return object != NULL && !object->is_shared && object->life == LIVE;
    }
    case IF_COUNTER: {
        const struct node *node = argument_node(call, (size_t)condition->a.parameter);
        while (node->kind == N_CAST)
            node = node->kids.at[0];
        return call->counter != NULL && node->kind == N_LOAD &&
               node->kids.at[0]->variable == call->counter;
    }
    case IF_HOLDS_POINTER:
        LIST_FOREACH (cell, state->cells)
            if (cell->id == argument(call, condition->a.parameter).id && cell->class == POINTER &&
                cell->value.kind == SYMBOL && state->ids->kinds.at[cell->value.id] != FOREIGN)
                return true;
        return false;
    default:
        return compares(call, condition);
    }
}

void call_use(struct flow_state *state, const struct annotated_call *call, struct c_value value)
{
    const struct tracked *object = state_object(state, value.object);
    if (object == NULL)
        return;
    /* This is judged at each use, since the program may exit before it destroys the object. */
    if (object->watched_region != 0 && (object->watch_failed || object->life & DEAD))
        object->created->is_refuted = true;
    if (object->life != DEAD)
        return;
    struct arena *arena = &state->ids->program->arena;
    const struct site *site = call->node->site;
    report(state, (struct finding){
                      site->at, object->changed->at, "error", "use-after-destroy",
                      arena_print(arena, "%s is given an object that was destroyed", site->name),
                      arena_print(arena, "%s destroyed it here", object->changed->name)});
}

const struct clause *call_judge(struct flow_state *state, const struct annotated_call *call)
{
    struct site *site = call->node->site;
    for (size_t i = 0; i < call->count; i++)
        if (!has_clause(call, IGNORES, (int)i) && !has_clause(call, CREATES, (int)i) &&
            !is_interior(call, (int)i))
            call_use(state, call, call->arguments[i]);
    const struct clause *rule = NULL;
    LIST_FOREACH (entry, call->callee->procedure->clauses) {
        const struct clause *clause = *entry;
        if (clause->kind < REPORT || !holds(state, call, clause->when))
            continue;
        if (clause->kind == REPORT) {
            struct finding finding = {site->at, .severity = clause->severity, .name = clause->name,
                                      .message = arena_print(&state->ids->program->arena, "%s: %s",
                                                             site->name, clause->message)};
            if (call->outermost != NULL) {
                finding.cause_at = call->outermost->at;
                finding.cause = "reached from this call";
            }
            report(state, finding);
        } else if (rule == NULL && (!clause->inexact || state->ids->program->allows_inexact)) {
            rule = clause;
        }
    }
    site->is_refuted |= site->is_visited && site->rule != rule;
    site->is_visited = true;
    site->rule = rule;
    return rule;
}

static void note_change(struct tracked *object, const struct annotated_call *call,
                        struct c_value result)
{
    object->changed = call->node->site;
    object->status = call->callee->returns_status ? result.id : 0;
    object->status_created = object->succeeded = false;
}

static void destroy(struct flow_state *state, const struct annotated_call *call, int parameter,
                    struct c_value result)
{
    struct site *site = call->node->site;
    const struct tracked target = *state_track(state, argument(call, parameter).object);
    struct site *creator = target.watched_region != 0 ? target.created : NULL;
    site->has_other_creator |=
        creator == NULL || (site->creator != NULL && site->creator != creator);
    if (creator != NULL) {
        /* A call that destroys other things too must stay, and so must all that it destroys. */
        if (site->creator != NULL && site->creator != creator)
            creator->is_refuted = true;
        else
            site->creator = creator;
    }
    LIST_FOREACH (object, state->objects) {
        /* An object that is younger than a watched one cannot be its source. */
        object->watch_failed |= target.created == NULL || target.id < object->id;
        if (object->id == target.id || object->owner == target.id) {
            if (object->id != target.id)
                object_abandon(object);
            object->life = is_interior(call, parameter) ? DEAD | UNSURE : DEAD;
            object->is_reusable = object->created == NULL &&
                                  argument_node(call, (size_t)parameter)->shape.class == POINTER;
            note_change(object, call, result);
        } else if (target.is_shared && (object->is_shared || object->owner != 0) &&
                   object->life != DEAD) {
            object->life |= UNSURE; /* it may be the same under another name, or its owner may */
        }
    }
}

static void set_property(struct flow_state *state, const struct annotated_call *call,
                         struct setting setting, struct c_value result)
{
    struct tracked *target = state_track(state, argument(call, setting.parameter).object);
    LIST_FOREACH (object, state->objects)
        if (target->is_shared && object->is_shared &&
            object->properties[setting.property] != 1u << setting.value)
            object->properties[setting.property] |= UNSURE;
    target->properties[setting.property] =
        (uint16_t)(is_interior(call, setting.parameter) ? UNSURE : 1u << setting.value);
    if (target->life != DEAD)
        note_change(target, call, result);
}

static struct c_value create(struct flow_state *state, const struct annotated_call *call,
                             const struct clause *clause, const struct clause *rule,
                             struct c_value result)
{
    const struct c_value made = new_symbol(state->ids, FOREIGN);
    struct tracked *object = state_track(state, made.id);
    note_change(object, call, result);
    object->life = LIVE;
    object->is_shared = false;
    object->status_created = true;
    object->created = call->node->site;
    object->leak = clause->message;
    object->owner = clause->owner >= 0 ? argument(call, clause->owner).object : 0;
    for (size_t i = 0; i < MOST_PROPERTIES; i++)
        object->properties[i] = 1;
    if (rule != NULL && rule->until_destroyed == clause->parameter) {
        object->watched_region = argument(call, rule->only_written).region;
        call->node->site->is_refuted |= object->watched_region == 0;
    }
    return made;
}

/* An argument that no clause names does what its type allows. */
static void apply_to_argument(struct flow_state *state, const struct annotated_call *call,
                              int index)
{
    const struct c_value value = call->arguments[index];
    const struct c_shape shape = argument_node(call, (size_t)index)->shape;
    if (value.kind == CONSTANT || has_clause(call, CREATES, index) ||
        has_clause(call, DESTROYS, index))
        return;
    struct tracked *object = state_object(state, value.object);
    if (object != NULL && value.region == 0)
        object_abandon(object); /* a replacement may stand for only a part of the whole */
    if (has_clause(call, CALLS, index) ||
        (has_clause(call, IGNORES, index) && !has_clause(call, WRITES, index) &&
         !has_clause(call, KEEPS, index)))
        return;
    if (shape.points_to_function)
        state_forget_shared(state);
    if (shape.class == POINTER || shape.class == RECORD)
        state_lose_contents(state, value);
    if (has_clause(call, KEEPS, index) || shape.class == INTEGER)
        state_lose(state, value);
    const bool is_writable = shape.class == POINTER && !shape.points_to_const;
    if (has_clause(call, WRITES, index) || (is_writable && !has_clause(call, READS, index)))
        state_write(state, value, -1);
}

static void lose_arguments(struct flow_state *state, const struct annotated_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        state_lose(state, call->arguments[i]);
}

static void add_starter(struct flow_state *state, struct function *function,
                        const struct clause *clause)
{
    LIST_FOREACH (known, function->starters)
        if (*known == clause)
            return;
    APPEND(&state->ids->program->arena, function->starters, clause);
}

struct c_value call_apply(struct flow_state *state, const struct annotated_call *call,
                          const struct clause *rule)
{
    const struct c_value status = new_symbol(state->ids, FOREIGN);
    struct c_value result = status;
    for (size_t i = 0; i < call->count; i++)
        apply_to_argument(state, call, (int)i);
    state_forget_shared_numbers(state);
    LIST_FOREACH (entry, call->callee->procedure->clauses) {
        const struct clause *clause = *entry;
        const struct c_value value =
            clause->parameter >= 0 ? argument(call, clause->parameter) : status;
        if (clause->kind == STARTS && value.kind == ROUTINE)
            add_starter(state, value.function, clause);
        if (clause->kind == STARTS || clause->kind == UNKNOWN)
            lose_arguments(state, call);
        if (clause->kind == STARTS || clause->kind == UNKNOWN || clause->kind == SYNCHRONISES) {
            state_forget_shared(state);
        } else if (clause->kind == DESTROYS && value.kind == SYMBOL) {
            destroy(state, call, clause->parameter, status);
        } else if (clause->kind == SETS &&
                   argument(call, clause->setting.parameter).kind == SYMBOL) {
            set_property(state, call, clause->setting, status);
        } else if (clause->kind == RETURNS_PART) {
            const bool is_named = value.kind == SYMBOL && !is_interior(call, clause->parameter);
            result.object = is_named ? value.object : result.object;
            if (is_named && call->node->shape.class == POINTER)
                result = (struct c_value){SYMBOL,       true,         value.id,
                                          value.object, value.region, .offset = ANY_OFFSET};
        } else if (clause->kind == CREATES && clause->parameter == RESULT) {
            result = create(state, call, clause, rule, status);
        } else if (clause->kind == CREATES) {
            const struct c_shape out = argument_node(call, (size_t)clause->parameter)->shape;
            state_store(
                state, value,
                (struct c_shape){out.points_to_record ? HANDLE : POINTER, .size = out.pointee_size},
                create(state, call, clause, rule, status));
        }
    }
    /* A pointer of which nothing is said may point into any argument. */
    if (call->node->shape.class == POINTER && values_equal(result, status))
        lose_arguments(state, call);
    return result;
}

void report_leaks(struct flow_state *state, unsigned mark, struct position at)
{
    LIST_FOREACH (object, state->objects) {
        bool is_leaked =
            object->id > mark && object->leak != NULL && object->life == LIVE && !object->is_shared;
        for (size_t i = 0; is_leaked && i < state->cells.count; i++)
            is_leaked = state->cells.at[i].value.object != object->id;
        if (!is_leaked)
            continue;
        report(state, (struct finding){object->created->at, at, "warning", "leak", object->leak,
                                       "the last reference to it goes here"});
        object->leak = NULL;
    }
}

void report_unfinished(struct flow_state *state, struct position at)
{
    const struct notes *notes = state->ids->program->notes;
    LIST_FOREACH (object, state->objects)
        for (size_t i = 0; i < notes->properties.count && object->changed != NULL; i++)
            for (size_t value = 0; value < MOST_VALUES; value++)
                if (object->properties[i] == 1u << value && object->life != DEAD &&
                    notes->properties.at[i].at_end[value] != NULL)
                    report(state, (struct finding){object->changed->at, at, "error", "unfinished",
                                                   notes->properties.at[i].at_end[value],
                                                   "the activity ends here"});
}
