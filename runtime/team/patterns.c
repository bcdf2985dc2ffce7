/* Broadcast, scan, gather and all-to-all, by letters. Broadcasts and gathers follow a binomial tree
 * in which ranks count from the root; the empty letters against the flow are those of mail.h. */
#include "base/element.h"
#include "runtime/team/mail.h"

#include <claims/collective.h>
#include <stdlib.h>

enum { TAG_DOWN, TAG_UP, TAGS_OF_A_TREE };

struct rank_tree {
    const struct team_call *call;
    unsigned root, size, tag;
    unsigned own;   /* counted from the root */
    unsigned reach; /* the children are at the powers of two below this; the parent as far back */
};

static struct rank_tree tree_from(const struct team_call *call, unsigned root, unsigned tag)
{
    const unsigned size = call->member->team->public_count;
    struct rank_tree tree = {
        call, root, size, tag, (call->member->public_rank + size - root) % size, 1};
    while (tree.reach < size && (tree.own & tree.reach) == 0)
        tree.reach *= 2;
    return tree;
}

static unsigned rank_in(const struct rank_tree *tree, unsigned position)
{
    return (position + tree->root) % tree->size;
}

/* How many members the subtree at `position` has. */
static size_t subtree(const struct rank_tree *tree, unsigned position, unsigned reach)
{
    return tree->size - position < reach ? tree->size - position : reach;
}

static claim_status spread(const struct rank_tree *tree, void *bytes, size_t size)
{
    const struct team_call *call = tree->call;
    const unsigned down = tree->tag + TAG_DOWN, up = tree->tag + TAG_UP;
    claim_status status = CLAIM_OK;
    if (tree->own != 0) {
        const unsigned parent = rank_in(tree, tree->own - tree->reach);
        status = mail_send_copy(call, parent, up, NULL, 0);
        if (status == CLAIM_OK)
            status = mail_receive_into(call, parent, down, bytes, size);
    }
    for (unsigned step = tree->reach / 2; step > 0 && status == CLAIM_OK; step /= 2)
        if (tree->own + step < tree->size)
            status = mail_lend(call, rank_in(tree, tree->own + step), down, bytes, size);
    for (unsigned step = tree->reach / 2; step > 0 && status == CLAIM_OK; step /= 2)
        if (tree->own + step < tree->size)
            status = mail_receive_into(call, rank_in(tree, tree->own + step), up, NULL, 0);
    mail_await_lent();
    return status;
}

static claim_status collect_children(const struct rank_tree *tree, char *bytes, size_t size)
{
    claim_status status = CLAIM_OK;
    for (unsigned step = 1; step < subtree(tree, tree->own, tree->reach) && status == CLAIM_OK;
         step *= 2) {
        const unsigned child = rank_in(tree, tree->own + step);
        status = mail_send_copy(tree->call, child, tree->tag + TAG_DOWN, NULL, 0);
        if (status == CLAIM_OK)
            status = mail_receive_into(tree->call, child, tree->tag + TAG_UP, bytes + step * size,
                                       subtree(tree, tree->own + step, step) * size);
    }
    return status;
}

static claim_status collect(const struct rank_tree *tree, const void *own, size_t size, char *all)
{
    struct letter *letter = letter_create(subtree(tree, tree->own, tree->reach) * size);
    if (letter == NULL)
        return call_fail(tree->call, CLAIM_NO_MEMORY);
    if (size > 0)
        memcpy(letter->bytes, own, size);
    claim_status status = collect_children(tree, letter->bytes, size);
    if (status == CLAIM_OK && tree->own != 0) {
        const unsigned parent = rank_in(tree, tree->own - tree->reach);
        status = mail_send(tree->call, parent, tree->tag + TAG_UP, letter);
        return status != CLAIM_OK
                   ? status
                   : mail_receive_into(tree->call, parent, tree->tag + TAG_DOWN, NULL, 0);
    }
    if (status == CLAIM_OK && size > 0 && all != NULL) { /* only the root must have room */
        const size_t before = tree->root * size;
        memcpy(all + before, letter->bytes, letter->size - before);
        memcpy(all, letter->bytes + letter->size - before, before);
    }
    free(letter);
    return status;
}

/* As call_fail(), in a form that shows analysers that the result is a failure. */
static claim_status refuse(const struct team_call *call, claim_status status)
{
    const claim_status first = call_fail(call, status);
    return first != CLAIM_OK ? first : status;
}

/* `has_buffers` says that none of those that the caller needs is NULL. */
static claim_status begin(struct team_call *call, const char *name, size_t size, unsigned root,
                          bool has_buffers)
{
    const claim_status status = call_begin(call, name, call_purpose(name, size, root));
    if (status != CLAIM_OK)
        return status;
    const unsigned members = call->member->team->public_count;
    if (root >= members)
        return refuse(
            call, FAIL(CLAIM_INVALID, "%s was given root %u in a team of %u", name, root, members));
    if (size > PTRDIFF_MAX / members)
        return refuse(call, FAIL(CLAIM_INVALID, "%s cannot send %zu bytes", name, size));
    if (size > 0 && !has_buffers)
        return refuse(call, FAIL(CLAIM_INVALID, "%s was given a buffer that is NULL", name));
    return CLAIM_OK;
}

claim_status claim_team_broadcast(void *bytes, size_t size, unsigned root)
{
    struct team_call call;
    const claim_status status = begin(&call, "claim_team_broadcast", size, root, bytes != NULL);
    if (status != CLAIM_OK)
        return status;
    const struct rank_tree tree = tree_from(&call, root, 0);
    return spread(&tree, bytes, size);
}

claim_status claim_team_gather(const void *own, size_t size, void *all, unsigned root)
{
    struct team_call call;
    const struct team_member *member = running_member(this_worker);
    const bool has_room = all != NULL || (member != NULL && member->public_rank != root);
    const claim_status status =
        begin(&call, "claim_team_gather", size, root, own != NULL && has_room);
    if (status != CLAIM_OK)
        return status;
    const struct rank_tree tree = tree_from(&call, root, 0);
    return collect(&tree, own, size, all);
}

claim_status claim_team_all_gather(const void *own, size_t size, void *all)
{
    struct team_call call;
    claim_status status =
        begin(&call, "claim_team_all_gather", size, 0, own != NULL && all != NULL);
    if (status != CLAIM_OK)
        return status;
    const struct rank_tree up = tree_from(&call, 0, 0), down = tree_from(&call, 0, TAGS_OF_A_TREE);
    status = collect(&up, own, size, all);
    return status == CLAIM_OK ? spread(&down, all, size * down.size) : status;
}

/* In round r, ranks that differ in bit r swap the totals of their blocks of 2^r ranks. */
static claim_status scan(const struct team_call *call, element_combiner *combine, void *values,
                         size_t count, size_t bytes, char *total, char *theirs)
{
    const unsigned own = call->member->public_rank, size = call->member->team->public_count;
    memcpy(total, values, bytes);
    for (unsigned bit = 1; bit < size; bit *= 2) {
        if ((own ^ bit) >= size)
            continue;
        claim_status status = mail_send_copy(call, own ^ bit, 0, total, bytes);
        if (status == CLAIM_OK)
            status = mail_receive_into(call, own ^ bit, 0, theirs, bytes);
        if (status != CLAIM_OK)
            return status;
        combine(total, theirs, count);
        if (own & bit)
            combine(values, theirs, count);
    }
    return CLAIM_OK;
}

claim_status claim_team_scan(void *values, size_t count, claim_type type, claim_op op)
{
    static const char name[] = "claim_team_scan";
    struct team_call call;
    claim_status status = call_begin(&call, name, call_purpose(name, count, type * 16U + op));
    if (status != CLAIM_OK)
        return status;
    element_combiner *combine = element_combiner_for(type, op);
    if (combine == NULL)
        return call_fail(&call, CLAIM_INVALID);
    if (count == 0)
        return CLAIM_OK;
    if (values == NULL)
        return call_fail(&call, FAIL(CLAIM_INVALID, "%s was given no values", name));
    char *room = calloc(count, 2 * element_size(type));
    if (room == NULL)
        return call_fail(&call, FAIL_NO_MEMORY("a scan"));
    const size_t bytes = count * element_size(type);
    status = scan(&call, combine, values, count, bytes, room, room + bytes);
    free(room);
    return status;
}

claim_status claim_team_all_to_all(const void *from, size_t size, void *into)
{
    struct team_call call;
    claim_status status =
        begin(&call, "claim_team_all_to_all", size, 0, from != NULL && into != NULL);
    if (status != CLAIM_OK || size == 0)
        return status;
    const unsigned own = call.member->public_rank, members = call.member->team->public_count;
    for (unsigned step = 1; step < members && status == CLAIM_OK; step++) {
        const unsigned to = (own + step) % members;
        status = mail_send_copy(&call, to, 0, (const char *)from + to * size, size);
    }
    memmove((char *)into + own * size, (const char *)from + own * size, size);
    for (unsigned step = 1; step < members && status == CLAIM_OK; step++) {
        const unsigned sender = (own + members - step) % members;
        status = mail_receive_into(&call, sender, 0, (char *)into + sender * size, size);
    }
    return status;
}

static claim_status receive_all(const struct team_call *call, char **into, size_t *into_sizes)
{
    size_t filled = 0;
    for (unsigned rank = 0; rank < call->member->team->public_count; rank++) {
        struct letter *letter = NULL;
        const claim_status status = mail_receive(call, rank, 0, &letter);
        if (letter == NULL)
            return status;
        char *larger = realloc(*into, filled + letter->size + 1);
        if (larger != NULL) {
            memcpy(larger + filled, letter->bytes, letter->size);
            filled += into_sizes[rank] = letter->size;
            *into = larger;
        }
        free(letter);
        if (larger == NULL)
            return call_fail(call, FAIL_NO_MEMORY("the result of an all-to-all"));
    }
    return CLAIM_OK;
}

claim_status claim_team_all_to_all_varying(const void *from, const size_t *sizes, void **into,
                                           size_t *into_sizes)
{
    struct team_call call;
    claim_status status = begin(&call, "claim_team_all_to_all_varying", 1, 0,
                                sizes != NULL && into != NULL && into_sizes != NULL);
    const char *next = from;
    for (unsigned rank = 0; status == CLAIM_OK && rank < call.member->team->public_count; rank++) {
        if (sizes[rank] > 0 && from == NULL)
            return call_fail(&call,
                             FAIL(CLAIM_INVALID, "an all-to-all was given sizes but no bytes"));
        status = mail_send_copy(&call, rank, 0, next, sizes[rank]);
        if (sizes[rank] > 0)
            next += sizes[rank];
    }
    char *received = NULL;
    if (status == CLAIM_OK)
        status = receive_all(&call, &received, into_sizes);
    if (status == CLAIM_OK)
        *into = received;
    else
        free(received);
    return status;
}
