#include "dist/move/notice.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

bool notices_mark(struct array_store *store)
{
    for (size_t i = 0; i < batch_count(&store->batch); i++) {
        struct move_notice *notice = batch_nth(&store->batch, i)->notice;
        if (notice != NULL && !notice->is_due) {
            notice->is_due = true;
            LIST_INSERT_HEAD(&store->due_notices, notice, link);
        }
    }
    return !LIST_EMPTY(&store->due_notices);
}

/* A closure runs on a copy, since it may destroy its array. */
void notices_deliver(struct array_store *store, claim_t claim)
{
    while (store_lock(store, claim) == CLAIM_OK) {
        struct move_notice *due = LIST_FIRST(&store->due_notices);
        if (due == NULL) {
            store_unlock(store);
            return;
        }
        LIST_REMOVE(due, link);
        due->is_due = false;
        struct move_notice copy = *due;
        store_unlock(store);
        copy.fn(copy.size > 0 ? copy.bytes : copy.pointer);
    }
}

claim_status notice_set(struct array *array, claim_fn *fn, const void *arg, size_t size)
{
    struct move_notice *notice = fn != NULL ? malloc(sizeof *notice) : NULL;
    if (fn != NULL && notice == NULL)
        return FAIL_NO_MEMORY("the notice of a move");
    if (notice != NULL) {
        *notice = (struct move_notice){.fn = fn, .pointer = (void *)arg, .size = size};
        if (size > 0)
            memcpy(notice->bytes, arg, size);
    }
    store_drop_notice(array);
    array->notice = notice;
    return CLAIM_OK;
}
