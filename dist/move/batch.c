#include "dist/move/batch.h"

#include "base/error.h"
#include "base/handle.h"
#include "dist/move/halo.h"
#include "dist/move/move.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static size_t summons_size(size_t arrays)
{
    return sizeof(struct summons) + arrays * sizeof(claim_array);
}

claim_status roundup_reserve(struct roundup *roundup, size_t arrays)
{
    if (arrays <= roundup->capacity)
        return CLAIM_OK;
    struct summons *summons = calloc(1, summons_size(2 * arrays));
    if (summons == NULL)
        return FAIL_NO_MEMORY("an array");
    free(roundup->summons);
    *roundup = (struct roundup){summons, 2 * arrays};
    return CLAIM_OK;
}

void roundup_add(struct roundup *roundup, const struct array *array)
{
    roundup->summons->arrays[roundup->summons->count++] = array_handle(array);
}

void roundup_clear(struct roundup *roundup)
{
    if (roundup->summons != NULL)
        roundup->summons->count = 0;
}

size_t roundup_count(const struct roundup *roundup)
{
    return roundup->summons != NULL ? roundup->summons->count : 0;
}

struct array *roundup_nth(const struct roundup *roundup, size_t index)
{
    return array_find(roundup->summons->arrays[index]);
}

static void set_holder(struct array *array, unsigned host)
{
    array->holders[host / 64] |= UINT64_C(1) << host % 64;
}

void roundup_list_holders(const struct roundup *roundup, struct holders *list)
{
    list->count = 0;
    for (unsigned word = 0; word * 64 < host_count(); word++) {
        uint64_t bits = word == 0;
        for (size_t i = 0; i < roundup_count(roundup); i++)
            bits |= roundup_nth(roundup, i)->holders[word];
        for (; bits != 0; bits &= bits - 1)
            list->hosts[list->count++] = word * 64 + (unsigned)__builtin_ctzll(bits);
    }
}

/* Each step can be taken twice. */
static claim_status take_step(struct array *array, enum step step)
{
    if (step == STEP_THAW_OR_LEAVE)
        step = host_self() == 0 || placement_is_present(&array->now) ? STEP_THAW : STEP_END;
    switch (step) {
    case STEP_FREEZE:
        return array_freeze(array) ? CLAIM_OK : FAIL(CLAIM_BUSY, "an array is in use");
    case STEP_EXCHANGE:
        return halo_send_all(array);
    case STEP_FREEZE_FOR_GOOD:
        array_freeze_for_good(array);
        break;
    case STEP_COMMIT:
        move_commit(array);
        break;
    case STEP_ABORT:
        move_abort(array);
        break;
    case STEP_END:
        if (host_self() != 0)
            array_end(array);
        break;
    default:
        array_thaw(array);
    }
    return CLAIM_OK;
}

static claim_status answer_summons(void *arg)
{
    const struct summons *summons = arg;
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < summons->count && status == CLAIM_OK; i++) {
        struct array *array = handle_find(HANDLE_ARRAY, summons->arrays[i].id);
        if (array != NULL)
            status = take_step(array, summons->step);
    }
    return status;
}

static bool has_halos(const struct roundup *roundup)
{
    for (size_t i = 0; i < roundup_count(roundup); i++)
        if (pattern_has_halo(&roundup_nth(roundup, i)->now.layout->pattern))
            return true;
    return false;
}

static void keep_only_present_holders(struct array *array)
{
    memset(array->holders, 0, sizeof array->holders);
    for (unsigned i = 0; i < array->now.host_count; i++)
        set_holder(array, array->now.hosts[i]);
}

claim_status roundup_take(const struct roundup *roundup, enum step step)
{
    const size_t count = roundup_count(roundup);
    if (count == 0 || (step == STEP_EXCHANGE && !has_halos(roundup)))
        return CLAIM_OK;
    struct holders list;
    roundup_list_holders(roundup, &list);
    roundup->summons->step = step;
    const bool may_wait = step < STEP_THAW && step != STEP_ABORT;
    claim_status status;
    /* There is no way back from the other steps, so they wait for memory for their messages. */
    while ((status = (may_wait ? host_run_each : host_call_each)(
                list.hosts, list.count, answer_summons, roundup->summons, summons_size(count))) ==
               CLAIM_NO_MEMORY &&
           step != STEP_FREEZE)
        sched_yield();
    for (size_t i = 0; i < count && step == STEP_THAW_OR_LEAVE; i++)
        keep_only_present_holders(roundup_nth(roundup, i));
    return status;
}

/* The shares of a roll, and then a summons. */
struct allocation {
    unsigned places;
    struct place_share shares[];
};

static claim_status allocate(void *arg)
{
    struct allocation *allocation = arg;
    const struct place_list roll = {.count = allocation->places, .shares = allocation->shares};
    const struct summons *summons = (const void *)&allocation->shares[roll.count];
    claim_status status = CLAIM_OK;
    for (size_t i = 0; i < summons->count && status == CLAIM_OK; i++) {
        struct array *array = handle_find(HANDLE_ARRAY, summons->arrays[i].id);
        if (array != NULL)
            status = move_begin(array, &roll);
    }
    return status;
}

claim_status roundup_allocate(const struct roundup *roundup, const struct place_list *roll)
{
    const size_t shares = roll->count * sizeof *roll->shares;
    const size_t summons = summons_size(roundup_count(roundup));
    struct allocation *allocation = calloc(1, sizeof *allocation + shares + summons);
    if (allocation == NULL)
        return FAIL_NO_MEMORY("a move");
    allocation->places = roll->count;
    memcpy(allocation->shares, roll->shares, shares);
    memcpy(&allocation->shares[roll->count], roundup->summons, summons);
    struct holders list;
    roundup_list_holders(roundup, &list);
    const claim_status status = host_call_each(list.hosts, list.count, allocate, allocation,
                                               sizeof *allocation + shares + summons);
    free(allocation);
    return status;
}

/* The array's layout follows. */
struct introduction {
    claim_array array;
    struct array_facts facts;
};

static claim_status meet_array(void *arg)
{
    const struct introduction *introduction = arg;
    const struct layout *sent = (const void *)(introduction + 1);
    if (handle_find(HANDLE_ARRAY, introduction->array.id) != NULL)
        return CLAIM_OK;
    struct layout *layout = malloc(layout_bytes(sent));
    if (layout == NULL)
        return FAIL_NO_MEMORY("the layout of an array");
    memcpy(layout, sent, layout_bytes(sent));
    struct array *array;
    return array_begin(introduction->array, &introduction->facts, layout, &array);
}

/* After a failure only some of the hosts may have a record, but all count as holders. */
static claim_status introduce(struct array *array, const unsigned *hosts, unsigned count)
{
    const size_t size = sizeof(struct introduction) + layout_bytes(array->now.layout);
    struct introduction *introduction = malloc(size);
    if (introduction == NULL)
        return FAIL_NO_MEMORY("a message to another host");
    *introduction = (struct introduction){array_handle(array), array->facts};
    memcpy(introduction + 1, array->now.layout, layout_bytes(array->now.layout));
    for (unsigned i = 0; i < count; i++)
        set_holder(array, hosts[i]);
    const claim_status status = host_call_each(hosts, count, meet_array, introduction, size);
    free(introduction);
    return status;
}

claim_status roundup_introduce_to(struct array *array, unsigned host)
{
    return introduce(array, &host, 1);
}

claim_status roundup_introduce(struct array *array, const struct layout *layout)
{
    unsigned hosts[MOST_HOSTS];
    const unsigned count = list_hosts(layout, hosts);
    return count == 1 && hosts[0] == 0 ? CLAIM_OK : introduce(array, hosts, count);
}
