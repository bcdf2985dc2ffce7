/* What is known at one point of a program: the contents of memory, and the library's objects.
 *
 * Every value that is not a constant has an id, and equal ids mean equal values. A local variable
 * or an object is private while the analysis sees every reference to it. Whatever drops a
 * reference that the program still has must call state_lose(), which makes its target shared. */
#pragma once

#include "program.h"

enum value_kind { CONSTANT, SYMBOL, ROUTINE, CONTENTS /* of the record at `id` and `offset` */ };

struct c_value {
    enum value_kind kind;
    bool is_data; /* it leads to an object's elements, and is not its handle */
    unsigned id;
    unsigned object; /* that it is, or is a part of */
    unsigned region; /* the id of the handle that bounds what it reaches; 0 if none does */
    long offset;
    double number;
    struct function *function;
};

struct memory_cell {
    unsigned id;
    long offset, size;
    enum shape_class class;
    struct c_value value;
};

/* Sets of values have a bit for each. An object whose creation failed has the empty life. */
enum { LIVE = 1, DEAD = 2, UNSURE = 1 << MOST_VALUES };

/* The id of the running activity, which has properties as an object does. */
enum { ACTIVITY = 1 };

struct tracked {
    unsigned id, owner;
    uint16_t life, properties[MOST_PROPERTIES];
    bool is_shared;
    bool is_reusable; /* it was destroyed in memory where the program may make another */
    const char *leak; /* what to say if the last reference goes while it lives */
    struct site *created, *changed;

    /* The result of the last call that changed it, which may yet turn out to be a failure. */
    unsigned status;
    bool status_created, succeeded;

    /* The rule at `created` holds if only this region is written until the object is destroyed. */
    unsigned watched_region;
    bool watch_failed;
};

enum memory_kind { FOREIGN, PRIVATE_LOCAL, SHARED_LOCAL, STATIC };

/* What holds on all paths. */
struct id_table {
    struct c_program *program;
    LIST(enum memory_kind) kinds; /* by id */
    LIST(unsigned) escapes;       /* the locals that became shared, in order */
};

/* All zeroes is a point that is never reached. */
struct flow_state {
    struct id_table *ids;
    LIST(struct memory_cell) cells;
    LIST(struct tracked) objects;
};

static inline bool is_reached(const struct flow_state *state)
{
    return state->ids != NULL;
}

static inline struct c_value constant_value(double number)
{
    return (struct c_value){CONSTANT, .number = number};
}

struct c_value new_symbol(struct id_table *ids, enum memory_kind kind);
bool values_equal(struct c_value a, struct c_value b);

struct flow_state state_copy(const struct flow_state *state);
void state_end(struct flow_state *state);

/* Keep what both know, and end `other`. Returns whether `state` now knows less. */
bool state_join(struct flow_state *state, struct flow_state *other);

struct c_value state_load(struct flow_state *state, struct c_value address, struct c_shape shape);
void state_store(struct flow_state *state, struct c_value address, struct c_shape shape,
                 struct c_value value);

/* Something unknown is written to `size` bytes there, or to any if that is negative. */
void state_write(struct flow_state *state, struct c_value target, long size);

void state_lose(struct flow_state *state, struct c_value value);
void state_lose_contents(struct flow_state *state, struct c_value address);

/* Code that the analysis cannot see has run. */
void state_forget_shared(struct flow_state *state);

/* A library may change numbers in its globals, and behind pointers that it kept or finds. */
void state_forget_shared_numbers(struct flow_state *state);

/* The locals with ids above `mark` have gone. */
void state_drop_locals(struct flow_state *state, unsigned mark);

/* The program has found that `value` is, or is not, zero. */
void state_assume(struct flow_state *state, struct c_value value, bool is_zero);

/* NULL if nothing is known of it. The pointer is good until the next state_track(). */
struct tracked *state_object(const struct flow_state *state, unsigned id);
struct tracked *state_track(struct flow_state *state, unsigned id);

/* The object will not be seen again, so a rule that waits for its end does not hold. */
void object_abandon(const struct tracked *object);
