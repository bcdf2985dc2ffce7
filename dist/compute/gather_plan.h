/* What one place does in each fetch of a gather plan, for the present blocks of two arrays. */
#pragma once

#include "dist/storage/array.h"
#include "runtime/team/mail.h"

/* Elements of a part that lie side by side. */
struct element_run {
    ptrdiff_t offset;
    size_t length;
};

/* A place that this one sends to, or receives from, or both. It may be this place itself. */
struct gather_peer {
    claim_place place;
    struct element_run *runs; /* to send */
    size_t run_count, sent;
    size_t first_slot, received;
};

struct place_plan {
    struct place_note note; /* in the record of the plan's indices */
    uint64_t indices_serial, source_serial;
    size_t rows;
    size_t *starts;
    uint32_t *slots;
    char *values;
    struct element_run own; /* copied straight to the first slots */
    struct gather_peer *peers;
    unsigned peer_count;
};

/* All members call it, with both arrays pinned. `out` is NULL but for the first member of a place
 * that has a part of either. */
claim_status place_plan_create(const struct team_call *call, const struct array *indices,
                               const struct array *source, struct place_plan **out);

/* From a plan's note. */
void place_plan_free(struct place_note *note);
