/* Recursive doubling among the hosts. What they swap are the sums of blocks of members
 * (doubling.h), and a host adds two sums only if they are siblings. So the result is that of a
 * single host, however the members are spread, and a message has only the largest whole blocks of
 * the hosts that it speaks for.
 *
 * While the values are many, two hosts that meet each keep half of them, and in the end swap their
 * results in the reverse order. So a value travels about twice. */
#include "runtime/team/host_reduce.h"

#include <stdlib.h>

enum { LEAST_BYTES_TO_HALVE = 16 << 10, STACK_LETTER_BYTES = 256, MOST_ROUNDS = 32 };
enum { MOST_SPARE_BYTES = 16 << 20 };

/* A letter lists blocks. Their sums follow in it, or else are lent in a letter each. */
enum { TAG_BLOCKS, TAG_RESULT, TAG_FIRST_LENT };

struct value_range {
    size_t first, count;
};

struct host_reducer {
    const struct team_call *call;
    const struct reduction *reduction;
    struct partial_sums *sums; /* each points to the first value of `range` */
    struct value_range range;  /* what this host still reduces */
    struct letter *letters;    /* which sums may point into */
};

static size_t bytes_of(const struct host_reducer *reducer, size_t count)
{
    return count * reducer->reduction->size;
}

static bool make_room(struct partial_sums *sums)
{
    if (sums->count < sums->capacity)
        return true;
    const size_t capacity = 2 * sums->capacity + 4;
    struct partial_sum *larger = realloc(sums->list, capacity * sizeof *larger);
    if (larger != NULL)
        *sums = (struct partial_sums){larger, sums->count, capacity};
    return larger != NULL;
}

/* The list stays in the order of ranks, and has no siblings. With `commutes`, the sums stay where
 * they are, which saves copying the result. */
static claim_status add_sum(const struct host_reducer *reducer, struct partial_sum sum,
                            bool commutes)
{
    struct partial_sums *sums = reducer->sums;
    if (!make_room(sums))
        return call_fail(reducer->call, FAIL_NO_MEMORY("an all-reduce"));
    struct partial_sum *list = sums->list;
    size_t before = sums->count;
    while (before > 0 && list[before - 1].block.begin > sum.block.begin)
        before--;
    size_t after = before;
    for (;; sum.block.length *= 2) {
        if (before > 0 && blocks_are_siblings(list[before - 1].block, sum.block)) {
            reducer->reduction->combine(list[--before].values, sum.values, reducer->range.count);
            sum = list[before];
        } else if (after < sums->count && blocks_are_siblings(sum.block, list[after].block)) {
            char *left = sum.values, *right = list[after++].values;
            sum.values = commutes ? right : left;
            reducer->reduction->combine(sum.values, commutes ? left : right, reducer->range.count);
        } else {
            break;
        }
    }
    if (after < sums->count)
        memmove(list + before + 1, list + after, (sums->count - after) * sizeof *list);
    list[before] = sum;
    sums->count += before + 1 - after;
    return CLAIM_OK;
}

static claim_status add_own_sums(const struct host_reducer *reducer)
{
    const struct team *team = reducer->call->member->team;
    const struct team_member *first = team->members;
    claim_status status = CLAIM_OK;
    for (unsigned i = 0; i < team->block_count && status == CLAIM_OK; i++) {
        status = add_sum(reducer, (struct partial_sum){team->blocks[i], first->values}, false);
        first += block_leaves(team->public_shape, team->blocks[i]);
    }
    return status;
}

/* `given` is a part of the reducer's range. It may be lent only if the reducer gives it up. */
static claim_status send_sums(const struct host_reducer *reducer, unsigned to,
                              struct value_range given, bool lends)
{
    const struct partial_sum *list = reducer->sums->list;
    const size_t bytes = bytes_of(reducer, given.count);
    const size_t offset = bytes_of(reducer, given.first - reducer->range.first);
    const size_t count = bytes > 0 ? reducer->sums->count : 0;
    const size_t size = count * (sizeof list->block + (lends ? 0 : bytes));
    if (count == 0)
        return mail_send_copy(reducer->call, to, TAG_BLOCKS, NULL, 0);
    char small[STACK_LETTER_BYTES];
    struct letter *letter = size > sizeof small ? letter_create(size) : NULL;
    if (size > sizeof small && letter == NULL)
        return call_fail(reducer->call, CLAIM_NO_MEMORY);
    char *text = letter != NULL ? letter->bytes : small;
    for (size_t i = 0; i < count; i++) {
        memcpy(text + i * sizeof list->block, &list[i].block, sizeof list->block);
        if (!lends)
            memcpy(text + count * sizeof list->block + i * bytes, list[i].values + offset, bytes);
    }
    claim_status status = letter != NULL
                              ? mail_send(reducer->call, to, TAG_BLOCKS, letter)
                              : mail_send_copy(reducer->call, to, TAG_BLOCKS, small, size);
    for (unsigned i = 0; i < count && lends && status == CLAIM_OK; i++)
        status = mail_lend(reducer->call, to, TAG_FIRST_LENT + i, list[i].values + offset, bytes);
    return status;
}

static void keep_letter(struct host_reducer *reducer, struct letter *letter)
{
    letter->next = reducer->letters;
    reducer->letters = letter;
}

/* Into the team's spare letter if that will do, since fresh pages cost more than the transfer. */
static claim_status receive_lent(struct host_reducer *reducer, unsigned from, unsigned index,
                                 char **values)
{
    const size_t bytes = bytes_of(reducer, reducer->range.count);
    struct letter **spare = &reducer->call->member->team->spare_letter;
    struct letter *room = *spare;
    if (room != NULL && room->size >= bytes)
        *spare = NULL;
    else if ((room = letter_create(bytes)) == NULL)
        return call_fail(reducer->call, CLAIM_NO_MEMORY);
    keep_letter(reducer, room);
    *values = room->bytes;
    return mail_receive_into(reducer->call, from, TAG_FIRST_LENT + index, room->bytes, bytes);
}

/* The largest that is not too large becomes the spare one. */
static void drop_letters(struct letter *letter, struct letter **spare)
{
    for (struct letter *next; letter != NULL; letter = next) {
        next = letter->next;
        if (letter->size <= MOST_SPARE_BYTES && (*spare == NULL || letter->size > (*spare)->size)) {
            free(*spare);
            *spare = letter;
        } else {
            free(letter);
        }
    }
}

static claim_status receive_sums(struct host_reducer *reducer, unsigned from, bool are_lent)
{
    const size_t bytes = bytes_of(reducer, reducer->range.count);
    if (bytes == 0)
        return mail_receive_into(reducer->call, from, TAG_BLOCKS, NULL, 0);
    struct letter *letter = NULL;
    claim_status status = mail_receive(reducer->call, from, TAG_BLOCKS, &letter);
    if (letter == NULL)
        return status;
    keep_letter(reducer, letter);
    const struct tree_block *blocks = (const struct tree_block *)letter->bytes;
    const size_t count = letter->size / (sizeof *blocks + (are_lent ? 0 : bytes));
    for (unsigned i = 0; i < count && status == CLAIM_OK; i++) {
        struct partial_sum sum = {blocks[i], NULL};
        if (are_lent)
            status = receive_lent(reducer, from, i, &sum.values);
        else
            sum.values = letter->bytes + count * sizeof *blocks + i * bytes;
        if (status == CLAIM_OK)
            status = add_sum(reducer, sum, are_lent && reducer->reduction->commutes);
    }
    return status;
}

static bool is_large(const struct host_reducer *reducer)
{
    return bytes_of(reducer, reducer->range.count) >= LEAST_BYTES_TO_HALVE;
}

/* The partner has the same range, and keeps what is given. */
static claim_status swap_sums(struct host_reducer *reducer, unsigned partner,
                              struct value_range kept, struct value_range given)
{
    const bool lends = is_large(reducer);
    const claim_status status = send_sums(reducer, partner, given, lends);
    for (size_t i = 0; i < reducer->sums->count; i++)
        reducer->sums->list[i].values += bytes_of(reducer, kept.first - reducer->range.first);
    reducer->range = kept;
    return status == CLAIM_OK ? receive_sums(reducer, partner, lends) : status;
}

static char *own_values(const struct host_reducer *reducer, struct value_range range)
{
    char *values = reducer->call->member->values;
    return range.count > 0 ? values + bytes_of(reducer, range.first) : NULL;
}

static claim_status lend_result(const struct host_reducer *reducer, unsigned to)
{
    return mail_lend(reducer->call, to, TAG_RESULT, own_values(reducer, reducer->range),
                     bytes_of(reducer, reducer->range.count));
}

static claim_status receive_result(struct host_reducer *reducer, unsigned from,
                                   struct value_range given)
{
    reducer->range.count += given.count;
    if (given.first < reducer->range.first)
        reducer->range.first = given.first;
    return mail_receive_into(reducer->call, from, TAG_RESULT, own_values(reducer, given),
                             bytes_of(reducer, given.count));
}

static claim_status reduce_by_doubling(struct host_reducer *reducer, struct doubling shape,
                                       unsigned virtual_rank)
{
    struct value_range given_up[MOST_ROUNDS];
    unsigned halvings = 0; /* they are the first rounds, as the range only shrinks */
    claim_status status = CLAIM_OK;
    for (unsigned round = 0; round < shape.rounds && status == CLAIM_OK; round++) {
        const struct value_range range = reducer->range;
        struct value_range parts[2] = {range, range};
        const unsigned side = virtual_rank >> round & 1;
        if (is_large(reducer)) {
            parts[0].count /= 2;
            parts[1].first += parts[0].count;
            parts[1].count -= parts[0].count;
            given_up[halvings++] = parts[!side];
        }
        status =
            swap_sums(reducer, FIRST_OF_HOST + doubling_index_at(shape, virtual_rank ^ 1U << round),
                      parts[side], parts[!side]);
    }
    char *result = own_values(reducer, reducer->range);
    if (status == CLAIM_OK && result != NULL && reducer->sums->list->values != result)
        memcpy(result, reducer->sums->list->values, bytes_of(reducer, reducer->range.count));
    while (halvings > 0 && status == CLAIM_OK) {
        const unsigned partner =
            FIRST_OF_HOST + doubling_index_at(shape, virtual_rank ^ 1U << --halvings);
        status = lend_result(reducer, partner);
        if (status == CLAIM_OK)
            status = receive_result(reducer, partner, given_up[halvings]);
    }
    return status;
}

static claim_status reduce(struct host_reducer *reducer)
{
    const struct team_roster *roster = reducer->call->member->team->across;
    const struct doubling shape = doubling_of(roster->host_count);
    const unsigned own = roster->own_index, virtual_rank = doubling_virtual_rank(shape, own);
    if (!doubling_is_paired(shape, own))
        return reduce_by_doubling(reducer, shape, virtual_rank);

    const struct value_range all = reducer->range, none = {0, 0};
    const unsigned partner = FIRST_OF_HOST + (own ^ 1);
    const bool acts = own % 2 == 0;
    claim_status status = swap_sums(reducer, partner, acts ? all : none, acts ? none : all);
    if (status == CLAIM_OK && acts)
        status = reduce_by_doubling(reducer, shape, virtual_rank);
    if (status != CLAIM_OK)
        return status;
    return acts ? lend_result(reducer, partner) : receive_result(reducer, partner, all);
}

claim_status reduce_across_hosts(const struct team_call *call, const struct reduction *reduction)
{
    struct host_reducer reducer = {
        call, reduction, &call->member->team->sums, {0, reduction->count}, NULL};
    reducer.sums->count = 0;
    claim_status status = reduction->count > 0 ? add_own_sums(&reducer) : CLAIM_OK;
    if (status == CLAIM_OK)
        status = reduce(&reducer);
    mail_await_lent();
    drop_letters(reducer.letters, &call->member->team->spare_letter);
    return status;
}
