#include "flow.h"

#include "effects.h"

#include <string.h>

/* Beyond these, a call counts as unknown and its callee is analysed by itself. */
enum { DEEPEST_CALL = 12, MOST_STEPS = 100000 };

/* Nested loops multiply the steps. Beyond this, the function is given up. */
enum { MOST_STEPS_IN_LOOPS = 50 * MOST_STEPS };

enum { MOST_PARTS = 64 };

struct pending_jump {
    const char *label;
    struct flow_state state;
};

struct call_frame {
    struct c_value result; /* its address */
    bool is_activity;
    struct flow_state returned, *broken, *continued, *switched;
    struct c_value switched_on;
    bool is_matched, has_default;
    const struct c_variable *counter;
    LIST(struct pending_jump) jumps;
};

struct analysis {
    struct id_table ids;
    struct flow_state now;
    struct call_frame *frame;
    const struct site *outermost;
    unsigned depth;
    size_t steps;
};

static struct c_value run(struct analysis *a, const struct node *node);

static struct c_value unknown_value(struct analysis *a)
{
    return new_symbol(&a->ids, FOREIGN);
}

static unsigned last_id(const struct analysis *a)
{
    return (unsigned)a->ids.kinds.count - 1;
}

static struct c_value address_of(struct analysis *a, struct c_variable *variable)
{
    if (variable->id == 0)
        variable->id = new_symbol(&a->ids, STATIC).id;
    return (struct c_value){SYMBOL, .id = variable->id, .object = variable->id};
}

/* Run a condition. The present state is where it holds, and the result where it does not. */
static struct flow_state branch(struct analysis *a, const struct node *node)
{
    struct flow_state otherwise;
    if (node->kind == N_NOT) {
        otherwise = branch(a, node->kids.at[0]);
        const struct flow_state swapped = a->now;
        a->now = otherwise;
        return swapped;
    }
    if (node->kind == N_AND) {
        otherwise = branch(a, node->kids.at[0]);
        struct flow_state second = branch(a, node->kids.at[1]);
        (void)state_join(&otherwise, &second);
        return otherwise;
    }
    if (node->kind == N_OR) {
        otherwise = branch(a, node->kids.at[0]);
        struct flow_state first = a->now;
        a->now = otherwise;
        otherwise = branch(a, node->kids.at[1]);
        (void)state_join(&a->now, &first);
        return otherwise;
    }
    const bool compares =
        node->kind == N_BINARY && node->sign[1] == '=' && strchr("=!", *node->sign);
    struct c_value left = run(a, compares ? node->kids.at[0] : node);
    struct c_value right = compares ? run(a, node->kids.at[1]) : constant_value(0);
    if (left.kind == CONSTANT) {
        const struct c_value constant = left;
        left = right.kind == CONSTANT ? constant_value(left.number != right.number) : right;
        right = right.kind == CONSTANT ? constant_value(0) : constant;
    }
    otherwise = state_copy(&a->now);
    struct flow_state *equal = *node->sign == '=' ? &a->now : &otherwise;
    if (right.kind == CONSTANT)
        state_assume(equal, left, right.number == 0);
    if (right.kind == CONSTANT && right.number == 0)
        state_assume(equal == &otherwise ? &a->now : &otherwise, left, false);
    return otherwise;
}

static struct c_value run_choice(struct analysis *a, const struct node *node)
{
    const bool is_choice = node->kind == N_CHOICE;
    struct flow_state other = branch(a, is_choice ? node->kids.at[0] : node);
    const struct c_value first = is_choice ? run(a, node->kids.at[1]) : constant_value(1);
    struct flow_state taken = a->now;
    a->now = other;
    struct c_value result = is_choice ? run(a, node->kids.at[2]) : constant_value(0);
    if (!is_reached(&a->now)) {
        result = first;
    } else if (is_reached(&taken) && node->shape.class != NOTHING && !values_equal(first, result)) {
        state_lose(&taken, first);
        state_lose(&a->now, result);
        result = unknown_value(a);
    }
    (void)state_join(&a->now, &taken);
    return result;
}

static bool fits(double number, struct c_shape shape)
{
    if (shape.class == REAL)
        return shape.size > 4 ||
               (number > -1e30 && number < 1e30 && (double)(float)number == number);
    const double limit = shape.size >= 4 ? 0x1p31 : shape.is_bool ? 2 : 0x1p7;
    return number < limit && number >= (shape.is_signed ? -limit : 0) &&
           number == (double)(long)number;
}

static struct c_value convert(struct analysis *a, struct c_value value, struct c_shape from,
                              struct c_shape to)
{
    const bool is_kept =
        from.class == to.class && to.size >= from.size && to.is_bool <= from.is_bool;
    /* After a change of sign it is still zero or not, but may equal the original no longer. */
    if (value.kind == SYMBOL && to.class == INTEGER && from.is_signed != to.is_signed &&
        (from.is_signed || to.size == from.size))
        value.number = value.number * 32 + (double)(to.size + to.is_signed);
    if (value.kind == CONSTANT ? fits(value.number, to) : is_kept)
        return value;
    if (to.class != NOTHING)
        state_lose(&a->now, value);
    return unknown_value(a);
}

static struct c_value fold(struct analysis *a, const struct node *node, struct c_value left,
                           struct c_value right)
{
    if (left.kind == CONSTANT && right.kind == CONSTANT && node->shape.class == INTEGER) {
        const double x = left.number, y = right.number;
        const struct {
            const char *sign;
            double result;
        } results[] = {{"+", x + y}, {"-", x - y}, {"*", x * y},   {"==", x == y}, {"!=", x != y},
                       {"<", x < y}, {">", x > y}, {"<=", x <= y}, {">=", x >= y}};
        for (size_t i = 0; i < sizeof results / sizeof *results; i++)
            if (strcmp(node->sign, results[i].sign) == 0 && fits(results[i].result, node->shape))
                return constant_value(results[i].result);
    }
    state_lose(&a->now, left);
    state_lose(&a->now, right);
    return unknown_value(a);
}

static struct c_value displace(struct analysis *a, struct c_value pointer, struct c_value index,
                               double scale)
{
    if (pointer.kind != SYMBOL)
        return unknown_value(a);
    const double sum = (double)pointer.offset + index.number * scale;
    const bool is_known =
        index.kind == CONSTANT && pointer.offset != ANY_OFFSET && sum > -0x1p50 && sum < 0x1p50;
    pointer.offset = is_known ? (long)sum : ANY_OFFSET;
    return pointer;
}

/* Run `pass` until the state at its start holds for every round, and keep the last round's reports.
 * The present state is then the one at the start. */
static void repeat(struct analysis *a, void (*pass)(struct analysis *, void *), void *arg)
{
    const size_t findings = a->ids.program->findings.count;
    const unsigned mark = last_id(a);
    struct flow_state start = state_copy(&a->now);
    for (bool changed = true; changed && a->steps < MOST_STEPS_IN_LOOPS;) {
        const size_t escapes = a->ids.escapes.count;
        a->ids.program->findings.count = findings;
        pass(a, arg);
        changed = state_join(&start, &a->now);
        for (size_t i = escapes; i < a->ids.escapes.count; i++)
            changed |= a->ids.escapes.at[i] <= mark;
        a->now = state_copy(&start);
    }
    state_end(&start);
}

struct loop_pass {
    const struct node *node;
    struct flow_state after;
};

static void run_round(struct analysis *a, void *arg)
{
    struct loop_pass *loop = arg;
    struct node *const *kids = loop->node->kids.at;
    struct call_frame *frame = a->frame;
    const struct call_frame outer = *frame;
    struct flow_state continued = {0};
    state_end(&loop->after);
    loop->after = branch(a, kids[0]);
    frame->broken = &loop->after;
    frame->continued = &continued;
    frame->counter = loop->node->variable;
    (void)run(a, kids[1]);
    frame->broken = outer.broken;
    frame->continued = outer.continued;
    frame->counter = outer.counter;
    (void)state_join(&a->now, &continued);
    (void)run(a, kids[2]);
    struct flow_state ended = branch(a, kids[3]);
    (void)state_join(&loop->after, &ended);
}

static void run_loop(struct analysis *a, const struct node *node)
{
    struct loop_pass loop = {.node = node};
    repeat(a, run_round, &loop);
    state_end(&a->now);
    a->now = loop.after;
}

static bool has_case(const struct node *node, double number)
{
    if (node->kind == N_CASE)
        return node->kids.count > 0 && node->kids.at[0]->number == number;
    LIST_FOREACH (kid, node->kids)
        if (node->kind != N_SWITCH && has_case(*kid, number))
            return true;
    return false;
}

static bool may_enter_case(const struct call_frame *frame, const struct node *node)
{
    if (frame->switched_on.kind == CONSTANT && node->kids.count > 0)
        return has_case(node, frame->switched_on.number);
    return !frame->is_matched;
}

static void run_switch(struct analysis *a, const struct node *node)
{
    const struct c_value value = run(a, node->kids.at[0]);
    if (is_reached(&a->now))
        state_lose(&a->now, value);
    struct call_frame *frame = a->frame;
    const struct call_frame outer = *frame;
    struct flow_state before = a->now, after = {0};
    a->now = (struct flow_state){0};
    frame->switched = &before;
    frame->broken = &after;
    frame->has_default = false;
    frame->switched_on = value;
    frame->is_matched = value.kind == CONSTANT && has_case(node->kids.at[1], value.number);
    (void)run(a, node->kids.at[1]);
    if (!frame->has_default && !frame->is_matched)
        (void)state_join(&after, &before);
    state_end(&before);
    (void)state_join(&a->now, &after);
    frame->switched = outer.switched;
    frame->broken = outer.broken;
    frame->has_default = outer.has_default;
    frame->switched_on = outer.switched_on;
    frame->is_matched = outer.is_matched;
}

static void arrive(struct analysis *a, const struct flow_state *from)
{
    struct flow_state copy = state_copy(from);
    (void)state_join(&a->now, &copy);
}

static struct flow_state *jumps_to(struct analysis *a, const char *label)
{
    LIST_FOREACH (jump, a->frame->jumps)
        if (strcmp(jump->label, label) == 0)
            return &jump->state;
    APPEND(&a->ids.program->arena, a->frame->jumps, (struct pending_jump){.label = label});
    return &a->frame->jumps.at[a->frame->jumps.count - 1].state;
}

static void leave_scope(struct analysis *a, unsigned mark, struct position at)
{
    state_drop_locals(&a->now, mark);
    report_leaks(&a->now, mark, at);
}

static void run_block(struct analysis *a, const struct node *node)
{
    const unsigned mark = last_id(a);
    LIST_FOREACH (local, node->locals)
        (*local)->id = new_symbol(&a->ids, PRIVATE_LOCAL).id;
    LIST_FOREACH (kid, node->kids)
        (void)run(a, *kid);
    leave_scope(a, mark, node->at);
}

static void leave_function(struct analysis *a, struct position at)
{
    leave_scope(a, a->frame->result.id, at);
    if (a->frame->is_activity && is_reached(&a->now))
        report_unfinished(&a->now, at);
    (void)state_join(&a->frame->returned, &a->now);
}

static void run_return(struct analysis *a, const struct node *node)
{
    LIST_FOREACH (kid, node->kids) {
        const struct c_value value = run(a, *kid);
        if (is_reached(&a->now))
            state_store(&a->now, a->frame->result, (*kid)->shape, value);
    }
    leave_function(a, node->at);
}

/* Without arguments, the parameters are unknown. Returns the address of the result. */
static struct c_value enter(struct analysis *a, struct function *function,
                            const struct c_value *arguments, bool is_activity)
{
    struct call_frame *outer = a->frame;
    struct call_frame frame = {new_symbol(&a->ids, PRIVATE_LOCAL), .is_activity = is_activity};
    for (size_t i = 0; i < function->parameters.count; i++) {
        const struct node *parameter = function->parameters.at[i];
        const struct c_value address = new_symbol(&a->ids, PRIVATE_LOCAL);
        parameter->variable->id = address.id;
        state_store(&a->now, address, parameter->shape,
                    arguments != NULL ? arguments[i] : unknown_value(a));
    }
    a->frame = &frame;
    a->depth++;
    function->is_running = true;
    (void)run(a, function->body);
    leave_function(a, function->body->at);
    function->is_running = false;
    a->depth--;
    a->frame = outer;
    LIST_FOREACH (jump, frame.jumps)
        state_end(&jump->state);
    a->now = frame.returned;
    return frame.result;
}

static bool can_enter(const struct analysis *a, const struct function *function, size_t count)
{
    return function != NULL && function->body != NULL && !function->is_running &&
           function->parameters.count == count && a->depth < DEEPEST_CALL && a->steps < MOST_STEPS;
}

static void call_unknown(struct analysis *a, const struct c_value *arguments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        state_lose(&a->now, arguments[i]);
    state_forget_shared(&a->now);
}

struct callback_pass {
    struct function *function;
    struct c_value arguments[MOST_PARAMETERS];
};

static void run_callback(struct analysis *a, void *arg)
{
    struct callback_pass *callback = arg;
    const unsigned mark = last_id(a);
    (void)enter(a, callback->function, callback->arguments, false);
    state_drop_locals(&a->now, mark);
}

/* Fill `parts` with a piece of each handle that the call lists. */
static bool list_parts(struct analysis *a, const struct annotated_call *call, struct passed passed,
                       struct c_value parts, long part_size)
{
    const struct c_value count = call->arguments[passed.count];
    const long size = call->node->kids.at[passed.parameter + 1]->shape.pointee_size;
    if (count.kind != CONSTANT || count.number > MOST_PARTS || size <= 0 || part_size <= 0)
        return false;
    for (int i = 0; i < (int)count.number; i++) {
        const struct c_value index = constant_value(i);
        struct c_value handle =
            state_load(&a->now, displace(a, call->arguments[passed.parameter], index, (double)size),
                       (struct c_shape){HANDLE, .size = size});
        call_use(&a->now, call, handle);
        if (handle.region == 0)
            state_lose(&a->now, handle);
        handle.is_data = true;
        state_store(&a->now, displace(a, parts, index, (double)part_size),
                    (struct c_shape){HANDLE, .size = part_size}, handle);
    }
    return true;
}

static void call_back(struct analysis *a, const struct annotated_call *call,
                      const struct clause *clause)
{
    const unsigned mark = last_id(a);
    struct callback_pass callback = {.function = call->arguments[clause->parameter].function};
    bool is_known = can_enter(a, callback.function, clause->passed.count);
    for (size_t i = 0; i < clause->passed.count; i++) {
        const struct passed passed = clause->passed.at[i];
        callback.arguments[i] = call->arguments[passed.parameter];
        if (passed.count == NO_PARAMETER)
            continue;
        callback.arguments[i] = new_symbol(&a->ids, PRIVATE_LOCAL);
        const long size = is_known ? callback.function->parameters.at[i]->shape.pointee_size : 1;
        is_known &= list_parts(a, call, passed, callback.arguments[i], size);
    }
    if (is_known)
        repeat(a, run_callback, &callback);
    else
        call_unknown(a, call->arguments, call->count);
    /* The parts were in use until now, so what the callback did counts against them. */
    LIST_FOREACH (cell, a->now.cells) {
        const struct tracked *object = state_object(&a->now, cell->value.object);
        if (cell->id > mark && object != NULL && object->watch_failed)
            object_abandon(object);
    }
    state_drop_locals(&a->now, mark);
}

static bool matches(const struct procedure *procedure, size_t count)
{
    bool fitting = procedure->arity < 0 || (size_t)procedure->arity == count;
    LIST_FOREACH (clause, procedure->clauses)
        fitting &= (*clause)->parameters.count <= count;
    return fitting;
}

static struct c_value call_annotated(struct analysis *a, const struct annotated_call *call)
{
    if (!matches(call->callee->procedure, call->count)) {
        struct c_program *program = a->ids.program;
        const char *message =
            arena_print(&program->arena, "%s has %zu arguments, which does not fit its annotation",
                        call->callee->name, call->count);
        APPEND(&program->arena, program->findings,
               (struct finding){call->node->site->at, .severity = "warning", .name = "annotation",
                                .message = message});
        call_unknown(a, call->arguments, call->count);
        return unknown_value(a);
    }
    const struct clause *rule = call_judge(&a->now, call);
    LIST_FOREACH (clause, call->callee->procedure->clauses)
        if ((*clause)->kind == CALLS)
            call_back(a, call, *clause);
    return call_apply(&a->now, call, rule);
}

static bool has_call(const struct node *node)
{
    LIST_FOREACH (kid, node->kids)
        if (has_call(*kid))
            return true;
    return node->kind == N_CALL;
}

static void run_in_order(struct analysis *a, const struct node *node, bool is_backwards,
                         struct c_value *values, size_t room)
{
    for (size_t step = 0; step < node->kids.count; step++) {
        const size_t i = is_backwards ? node->kids.count - 1 - step : step;
        const struct c_value value = run(a, node->kids.at[i]);
        if (i < room)
            values[i] = value;
        else if (is_reached(&a->now))
            state_lose(&a->now, value);
    }
}

/* C leaves the order of arguments open, and compilers differ. So where several have calls, only
 * what holds both forwards and backwards is kept. */
static void run_arguments(struct analysis *a, const struct node *node, struct c_value *values,
                          size_t room)
{
    size_t calling = 0;
    for (size_t i = 0; i < node->kids.count; i++)
        calling += has_call(node->kids.at[i]);
    if (calling < 2 || a->steps >= MOST_STEPS_IN_LOOPS) {
        run_in_order(a, node, false, values, room);
        return;
    }
    const unsigned mark = last_id(a);
    struct c_value *twins = arena_take(&a->ids.program->arena, node->kids.count * sizeof *twins);
    struct flow_state before = state_copy(&a->now);
    run_in_order(a, node, true, twins, node->kids.count);
    struct flow_state backwards = a->now;
    a->now = before;
    run_in_order(a, node, false, values, room);
    (void)state_join(&a->now, &backwards);
    for (size_t i = 0; is_reached(&a->now) && i < room && i < node->kids.count; i++) {
        const bool is_new_part = values[i].kind == SYMBOL && values[i].id > mark &&
                                 twins[i].id > mark && values[i].object == twins[i].object;
        if (is_new_part || values_equal(values[i], twins[i]))
            continue;
        state_lose(&a->now, values[i]);
        state_lose(&a->now, twins[i]);
        values[i] = unknown_value(a);
    }
}

static struct c_value run_call(struct analysis *a, const struct node *node)
{
    struct c_value values[MOST_PARAMETERS + 1] = {0}, *arguments = values + 1;
    run_arguments(a, node, values, MOST_PARAMETERS + 1);
    if (!is_reached(&a->now))
        return values[0];
    const bool is_whole = node->kids.count <= MOST_PARAMETERS + 1;
    const size_t count = is_whole ? node->kids.count - 1 : MOST_PARAMETERS;
    struct function *callee = values[0].function;
    struct c_value result = unknown_value(a);
    if (is_whole && node->site != NULL && callee != NULL && callee->procedure != NULL) {
        result = call_annotated(a, &(struct annotated_call){node, callee, arguments, count,
                                                            a->frame->counter, a->outermost});
    } else if (is_whole && can_enter(a, callee, count)) {
        const struct site *outermost = a->outermost;
        a->outermost = outermost != NULL ? outermost : node->site;
        const struct c_value address = enter(a, callee, arguments, false);
        a->outermost = outermost;
        if (is_reached(&a->now) && node->shape.class != NOTHING)
            result = state_load(&a->now, address, node->shape);
        if (node->shape.class != RECORD)
            state_drop_locals(&a->now, address.id - 1);
    } else {
        if (callee != NULL)
            callee->has_unknown_callers = true;
        call_unknown(a, arguments, count);
    }
    if (callee != NULL && callee->never_returns)
        state_end(&a->now);
    return result;
}

/* The operator is not known, so any operand but the first may be skipped, as by &&. */
static struct c_value run_opaque(struct analysis *a, const struct node *node)
{
    for (size_t i = 0; i < node->kids.count; i++) {
        struct flow_state skipped = i > 0 ? state_copy(&a->now) : (struct flow_state){0};
        const struct c_value value = run(a, node->kids.at[i]);
        if (is_reached(&a->now))
            state_lose(&a->now, value);
        (void)state_join(&a->now, &skipped);
    }
    if (node->kind == N_ANYTHING && is_reached(&a->now))
        state_forget_shared(&a->now);
    return unknown_value(a);
}

static struct c_value run_operator(struct analysis *a, const struct node *node)
{
    const struct c_value first = run(a, node->kids.at[0]);
    const struct c_value second = node->kids.count > 1 ? run(a, node->kids.at[1]) : first;
    if (!is_reached(&a->now))
        return first;
    switch (node->kind) {
    case N_LOAD:
        return state_load(&a->now, first, node->shape);
    case N_OFFSET:
        return displace(a, first, second, node->number);
    case N_STORE:
        state_store(&a->now, first, node->shape, second);
        return first.offset == ANY_OFFSET ? unknown_value(a) : second; /* a bit-field may cut it */
    case N_UPDATE: {
        const struct c_value old = state_load(&a->now, first, node->shape);
        const struct c_value updated = node->shape.class == POINTER
                                           ? displace(a, old, unknown_value(a), 1)
                                           : fold(a, node, old, second);
        state_store(&a->now, first, node->shape, updated);
        return node->shape.class == POINTER ? updated : unknown_value(a);
    }
    case N_CAST:
        return convert(a, first, node->kids.at[0]->shape, node->shape);
    default:
        return fold(a, node, first, second);
    }
}

static struct c_value run_expression(struct analysis *a, const struct node *node)
{
    switch (node->kind) {
    case N_CONSTANT:
        return constant_value(node->number);
    case N_VARIABLE:
        return address_of(a, node->variable);
    case N_FUNCTION:
        return (struct c_value){ROUTINE, .function = node->function};
    case N_OPAQUE:
    case N_ANYTHING:
        return run_opaque(a, node);
    case N_NOT:
    case N_AND:
    case N_OR:
        return run_choice(a, node);
    case N_CALL:
        return run_call(a, node);
    default:
        return run_operator(a, node);
    }
}

/* Statements are walked even where they are not reached, since a label may lie inside. */
static struct c_value run(struct analysis *a, const struct node *node)
{
    struct c_value value = constant_value(0);
    a->steps++;
    switch (node->kind) {
    case N_SEQUENCE:
        LIST_FOREACH (kid, node->kids)
            value = run(a, *kid);
        break;
    case N_CHOICE:
        return run_choice(a, node);
    case N_BLOCK:
        run_block(a, node);
        break;
    case N_LOOP:
        run_loop(a, node);
        break;
    case N_SWITCH:
        run_switch(a, node);
        break;
    case N_CASE:
    case N_DEFAULT:
        a->frame->has_default |= node->kind == N_DEFAULT;
        if (may_enter_case(a->frame, node))
            arrive(a, a->frame->switched);
        break;
    case N_BREAK:
    case N_CONTINUE:
        (void)state_join(node->kind == N_BREAK ? a->frame->broken : a->frame->continued, &a->now);
        break;
    case N_RETURN:
        run_return(a, node);
        break;
    case N_GOTO:
        (void)state_join(jumps_to(a, node->label), &a->now);
        break;
    case N_LABEL:
        (void)state_join(&a->now, jumps_to(a, node->label));
        break;
    default:
        return is_reached(&a->now) ? run_expression(a, node) : value;
    }
    return value;
}

static void analyse_function(struct analysis *a, struct function *function,
                             const struct clause *starter)
{
    struct c_program *program = a->ids.program;
    const size_t findings = program->findings.count;
    a->now = (struct flow_state){.ids = &a->ids};
    a->steps = 0;
    struct tracked *activity = state_track(&a->now, ACTIVITY);
    if (starter != NULL && starter->setting.parameter == HERE)
        activity->properties[starter->setting.property] = (uint16_t)(1u << starter->setting.value);
    (void)enter(a, function, NULL, starter != NULL);
    LIST_FOREACH (object, a->now.objects)
        object_abandon(object);
    state_end(&a->now);
    if (a->steps < MOST_STEPS_IN_LOOPS)
        return;
    program->findings.count = findings;
    LIST_FOREACH (site, program->sites)
        (*site)->is_refuted = true;
}

void analyse_program(struct c_program *program)
{
    struct analysis a = {.ids.program = program};
    while (a.ids.kinds.count <= ACTIVITY)
        (void)unknown_value(&a);
    for (bool more = true; more;) {
        more = false;
        LIST_FOREACH (entry, program->functions) {
            struct function *function = *entry;
            if (function->body == NULL)
                continue;
            if (!function->is_analysed &&
                (function->has_unknown_callers || program->has_hidden_calls)) {
                function->is_analysed = more = true;
                analyse_function(&a, function, NULL);
            }
            for (; function->starters_analysed < function->starters.count; more = true)
                analyse_function(&a, function,
                                 function->starters.at[function->starters_analysed++]);
        }
    }
}
