/* What an annotated call does to the state, and which of its reports and rules hold there. */
#pragma once

#include "state.h"

struct annotated_call {
    const struct node *node;
    const struct function *callee;
    const struct c_value *arguments;
    size_t count;
    const struct c_variable *counter; /* of the innermost loop */
    const struct site *outermost;     /* the call that led here, or NULL */
};

/* Reports and rules, on the state before the call. Returns the rule that holds, or NULL. */
const struct clause *call_judge(struct flow_state *state, const struct annotated_call *call);

/* All effects but `calls`. Returns the result. */
struct c_value call_apply(struct flow_state *state, const struct annotated_call *call,
                          const struct clause *rule);

/* The call uses this value, which must not have been destroyed. */
void call_use(struct flow_state *state, const struct annotated_call *call, struct c_value value);

/* Report the objects with ids above `mark` that nothing refers to any longer. */
void report_leaks(struct flow_state *state, unsigned mark, struct position at);

/* Report the properties with which an activity must not end. */
void report_unfinished(struct flow_state *state, struct position at);
