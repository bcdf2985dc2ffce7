#include "state.h"

#include <stdlib.h>
#include <string.h>

/* States are copied at every branch, so they live on the heap and not in the arena. */
#define PUSH(list, item)                                                                           \
    ((list).at = reallocate((list).at, ((list).count + 1) * sizeof *(list).at),                    \
     (list).at[(list).count++] = (item))

struct c_value new_symbol(struct id_table *ids, enum memory_kind kind)
{
    const unsigned id = (unsigned)ids->kinds.count;
    APPEND(&ids->program->arena, ids->kinds, kind);
    return (struct c_value){SYMBOL, .id = id, .object = id, .region = id};
}

static bool equal_but_for_offset(struct c_value a, struct c_value b)
{
    return a.kind == b.kind && a.id == b.id && a.object == b.object && a.region == b.region &&
           a.is_data == b.is_data && a.number == b.number && a.function == b.function;
}

bool values_equal(struct c_value a, struct c_value b)
{
    return equal_but_for_offset(a, b) && a.offset == b.offset && a.offset != ANY_OFFSET;
}

static void *duplicate(const void *items, size_t size)
{
    return size == 0 ? NULL : memcpy(reallocate(NULL, size), items, size);
}

struct flow_state state_copy(const struct flow_state *state)
{
    struct flow_state copy = *state;
    copy.cells.at = duplicate(copy.cells.at, copy.cells.count * sizeof *copy.cells.at);
    copy.objects.at = duplicate(copy.objects.at, copy.objects.count * sizeof *copy.objects.at);
    return copy;
}

void state_end(struct flow_state *state)
{
    free(state->cells.at);
    free(state->objects.at);
    *state = (struct flow_state){0};
}

struct tracked *state_object(const struct flow_state *state, unsigned id)
{
    LIST_FOREACH (object, state->objects)
        if (object->id == id)
            return object;
    return NULL;
}

static void forget_properties(struct tracked *object)
{
    for (size_t i = 0; i < MOST_PROPERTIES; i++)
        object->properties[i] = UNSURE;
}

struct tracked *state_track(struct flow_state *state, unsigned id)
{
    struct tracked *known = state_object(state, id);
    if (known != NULL)
        return known;
    struct tracked object = {id, .life = UNSURE, .is_shared = id != ACTIVITY};
    forget_properties(&object);
    PUSH(state->objects, object);
    return &state->objects.at[state->objects.count - 1];
}

void object_abandon(const struct tracked *object)
{
    if (object->watched_region != 0 && object->life != 0 && object->life != DEAD)
        object->created->is_refuted = true;
}

static void doubt(struct tracked *object)
{
    object->life = UNSURE;
    object->is_shared = object->id != ACTIVITY;
    object->watch_failed = true;
    forget_properties(object);
}

static enum memory_kind kind_of(const struct flow_state *state, unsigned id)
{
    return state->ids->kinds.at[id];
}

void state_lose_contents(struct flow_state *state, struct c_value address)
{
    LIST_FOREACH (cell, state->cells)
        if (cell->id == address.id)
            state_lose(state, cell->value);
}

void state_lose(struct flow_state *state, struct c_value value)
{
    if (value.kind == CONTENTS)
        state_lose_contents(state, value);
    if (value.kind != SYMBOL)
        return;
    LIST_FOREACH (object, state->objects) {
        if (object->id == value.object) {
            object->is_shared = true;
            object_abandon(object);
        }
        if ((object->status == value.id && !object->succeeded) ||
            (object->id == value.object && object->is_reusable))
            doubt(object);
    }
    if (kind_of(state, value.id) == PRIVATE_LOCAL) {
        state->ids->kinds.at[value.id] = SHARED_LOCAL;
        APPEND(&state->ids->program->arena, state->ids->escapes, value.id);
        state_lose_contents(state, value);
    }
}

static struct memory_cell *cell_like(const struct flow_state *state, const struct memory_cell *like)
{
    LIST_FOREACH (cell, state->cells)
        if (cell->id == like->id && cell->offset == like->offset && cell->size == like->size &&
            cell->class == like->class)
            return cell;
    return NULL;
}

/* Drop the cells on which the other state does not agree. */
static bool keep_common_cells(struct flow_state *state, const struct flow_state *other)
{
    bool changed = false;
    for (size_t i = state->cells.count; i-- > 0;) {
        struct memory_cell *cell = &state->cells.at[i];
        const struct memory_cell *twin = cell_like(other, cell);
        if (twin == NULL || !equal_but_for_offset(cell->value, twin->value)) {
            state_lose(state, cell->value);
            *cell = state->cells.at[--state->cells.count];
            changed = true;
        } else if (cell->value.offset != twin->value.offset && cell->value.offset != ANY_OFFSET) {
            cell->value.offset = ANY_OFFSET;
            changed = true;
        }
    }
    return changed;
}

/* Whether the program can still find that the last call on the object failed. */
static bool may_have_failed(const struct flow_state *state, const struct tracked *object)
{
    LIST_FOREACH (cell, state->cells)
        if (object->status != 0 && cell->value.id == object->status)
            return !object->succeeded;
    return false;
}

static bool join_object(const struct flow_state *state, struct tracked *object,
                        const struct tracked *other)
{
    const struct tracked before = *object;
    const bool is_pending = may_have_failed(state, object) || may_have_failed(state, other);
    object->life |= other->life;
    for (size_t i = 0; i < MOST_PROPERTIES; i++)
        object->properties[i] |= other->properties[i];
    object->is_shared |= other->is_shared;
    object->is_reusable |= other->is_reusable;
    object->watch_failed |= other->watch_failed;
    object->succeeded &= other->succeeded;
    if (object->status != other->status) {
        object->status = 0;
        if (is_pending)
            doubt(object);
    }
    return object->life != before.life || object->is_shared != before.is_shared ||
           object->watch_failed != before.watch_failed || object->status != before.status ||
           object->succeeded != before.succeeded ||
           memcmp(object->properties, before.properties, sizeof before.properties) != 0;
}

bool state_join(struct flow_state *state, struct flow_state *other)
{
    if (!is_reached(other))
        return false;
    if (!is_reached(state)) {
        *state = *other;
        *other = (struct flow_state){0};
        return true;
    }
    bool changed = keep_common_cells(state, other);
    (void)keep_common_cells(other, state);
    LIST_FOREACH (object, other->objects)
        if (state_object(state, object->id) == NULL)
            object_abandon(object);
    for (size_t i = state->objects.count; i-- > 0;) {
        struct tracked *object = &state->objects.at[i];
        const struct tracked *twin = state_object(other, object->id);
        changed |= twin == NULL || join_object(state, object, twin);
        if (twin == NULL) {
            object_abandon(object);
            *object = state->objects.at[--state->objects.count];
        }
    }
    state_end(other);
    return changed;
}

static bool overlaps(const struct memory_cell *cell, struct c_value address, long size)
{
    return cell->id == address.id &&
           (address.offset == ANY_OFFSET || size < 0 ||
            (cell->offset < address.offset + size && address.offset < cell->offset + cell->size));
}

static bool lies_within(const struct memory_cell *cell, struct c_value address, long size)
{
    return cell->id == address.id && address.offset != ANY_OFFSET &&
           cell->offset >= address.offset && cell->offset + cell->size <= address.offset + size;
}

struct c_value state_load(struct flow_state *state, struct c_value address, struct c_shape shape)
{
    if (address.kind != SYMBOL)
        return new_symbol(state->ids, FOREIGN);
    if (shape.class == RECORD && address.offset != ANY_OFFSET)
        return (struct c_value){CONTENTS, .id = address.id, .offset = address.offset};
    struct memory_cell wanted = {address.id, address.offset, shape.size, .class = shape.class};
    const struct memory_cell *exact = cell_like(state, &wanted);
    if (exact != NULL)
        return exact->value;
    bool is_free = address.offset != ANY_OFFSET && shape.size > 0;
    LIST_FOREACH (cell, state->cells) {
        if (!overlaps(cell, address, shape.size))
            continue;
        struct c_value inside = cell->value;
        if (cell->class == HANDLE && address.offset != ANY_OFFSET && cell->size > shape.size) {
            /* A handle inside a handle names the whole object, and a pointer its elements. */
            inside.region = shape.class == HANDLE ? 0 : inside.region;
            inside.is_data |= shape.class == POINTER;
            inside.offset = ANY_OFFSET;
            if (shape.class == HANDLE || shape.class == POINTER)
                return inside;
        }
        if (!cell->value.is_data || (shape.class != INTEGER && shape.class != REAL))
            state_lose(state, cell->value);
        is_free = false;
    }
    wanted.value = new_symbol(state->ids, FOREIGN);
    if (is_free)
        PUSH(state->cells, wanted);
    return wanted.value;
}

static void note_write(struct flow_state *state, struct c_value target)
{
    const struct notes *notes = state->ids->program->notes;
    const struct tracked *written = state_object(state, target.object);
    const bool may_be_any = written == NULL || written->is_shared;
    LIST_FOREACH (object, state->objects) {
        object->watch_failed |= object->watched_region != target.region;
        if (object == written || (may_be_any && object->is_shared))
            for (size_t i = 0; i < notes->properties.count; i++)
                if (notes->properties.at[i].until_written)
                    object->properties[i] = UNSURE;
    }
}

static bool may_alias(const struct flow_state *state, unsigned a, unsigned b)
{
    const enum memory_kind first = kind_of(state, a), second = kind_of(state, b);
    return a != b && first != PRIVATE_LOCAL && second != PRIVATE_LOCAL &&
           (first == FOREIGN || second == FOREIGN);
}

void state_write(struct flow_state *state, struct c_value target, long size)
{
    if (target.kind != SYMBOL)
        target = new_symbol(state->ids, FOREIGN);
    if (kind_of(state, target.id) == FOREIGN)
        note_write(state, target);
    for (size_t i = state->cells.count; i-- > 0;) {
        struct memory_cell *cell = &state->cells.at[i];
        if (!overlaps(cell, target, size) && !may_alias(state, cell->id, target.id))
            continue;
        if (!lies_within(cell, target, size)) /* so it may still be there */
            state_lose(state, cell->value);
        *cell = state->cells.at[--state->cells.count];
    }
}

void state_store(struct flow_state *state, struct c_value address, struct c_shape shape,
                 struct c_value value)
{
    const bool is_placed = address.kind == SYMBOL && address.offset != ANY_OFFSET && shape.size > 0;
    if (!is_placed || kind_of(state, address.id) != PRIVATE_LOCAL)
        state_lose(state, value);
    struct tracked *overwritten = address.is_data ? NULL : state_object(state, address.id);
    if (overwritten != NULL && overwritten->is_reusable)
        doubt(overwritten);
    else if (overwritten != NULL)
        forget_properties(overwritten);
    struct flow_state stored = {0};
    if (value.kind == CONTENTS) {
        LIST_FOREACH (cell, state->cells)
            if (lies_within(cell, value, shape.size))
                PUSH(stored.cells, *cell);
    } else if (shape.class != RECORD && shape.class != NOTHING) {
        PUSH(stored.cells, ((struct memory_cell){0, 0, shape.size, shape.class, value}));
    }
    state_write(state, address, shape.size);
    for (size_t i = 0; is_placed && i < stored.cells.count; i++) {
        struct memory_cell cell = stored.cells.at[i];
        cell.id = address.id;
        cell.offset += address.offset - (value.kind == CONTENTS ? value.offset : 0);
        PUSH(state->cells, cell);
    }
    state_end(&stored);
}

void state_forget_shared(struct flow_state *state)
{
    /* Losing one cell's pointer can make the variables of others shared. */
    for (size_t before = SIZE_MAX; before != state->cells.count;) {
        before = state->cells.count;
        state_write(state, new_symbol(state->ids, FOREIGN), -1);
    }
    LIST_FOREACH (object, state->objects)
        if (object->is_shared && (object->life != DEAD || kind_of(state, object->id) != FOREIGN))
            doubt(object);
}

void state_forget_shared_numbers(struct flow_state *state)
{
    for (size_t i = state->cells.count; i-- > 0;) {
        struct memory_cell *cell = &state->cells.at[i];
        if (kind_of(state, cell->id) != PRIVATE_LOCAL &&
            (cell->class == INTEGER || cell->class == REAL))
            *cell = state->cells.at[--state->cells.count];
    }
}

void state_drop_locals(struct flow_state *state, unsigned mark)
{
    for (size_t i = state->cells.count; i-- > 0;) {
        const unsigned id = state->cells.at[i].id;
        if (id > mark &&
            (kind_of(state, id) == PRIVATE_LOCAL || kind_of(state, id) == SHARED_LOCAL))
            state->cells.at[i] = state->cells.at[--state->cells.count];
    }
}

void state_assume(struct flow_state *state, struct c_value value, bool is_zero)
{
    bool is_possible = value.kind != CONSTANT || (value.number == 0) == is_zero;
    LIST_FOREACH (object, state->objects) {
        if (value.kind != SYMBOL)
            break;
        if (object->id == value.id && is_zero) /* a null pointer is no object */
            object->life = 0;
        if (object->status != value.id)
            continue;
        if (is_zero)
            object->succeeded = true;
        else if (object->succeeded)
            is_possible = false;
        else if (object->status_created)
            object->life = 0;
        else
            doubt(object);
    }
    if (!is_possible)
        state_end(state);
}
