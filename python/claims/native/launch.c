#include "launch.h"

#include <stdalign.h>
#include <string.h>

/* Long runs of single elements are cut at multiples of a cache line and a vector. */
enum { VECTOR_UNIT = 64, LONG_RUN = 4096 };

/* A caller with no claim looks for an interrupt this often. */
enum { SERIAL_PIECES = 64 };

static bool is_contiguous(const struct argument *argument, const struct kernel_operand *operand)
{
    int64_t bytes = argument->item_size;
    for (int64_t dim = argument->dims - 1; dim >= 0; bytes *= operand->shape[dim--])
        if (operand->shape[dim] > 1 && operand->strides[dim] != bytes)
            return false;
    return true;
}

static void call_entry(struct kernel_launch *launch, const struct kernel_operand *operands)
{
    /* Relaxed: the flag only saves work. */
    if (atomic_load_explicit(&launch->failed, memory_order_relaxed))
        return;
    bool strided = false;
    for (size_t i = 0; i < launch->count; i++)
        strided |= launch->arguments[i].role != ROLE_FIRST &&
                   !is_contiguous(&launch->arguments[i], &operands[i]);
    kernel_entry *entry = launch_hooks.find(launch, launch->key + strided);
    void *result = NULL;
    const struct raised *raised = NULL;
    if (entry != NULL && !entry_failed(entry(&result, &raised, operands)))
        return;
    if (!atomic_exchange(&launch->failed, true) && entry != NULL)
        launch_hooks.report(launch, raised);
}

static const struct argument *first_with(const struct kernel_launch *launch,
                                         enum argument_role role)
{
    for (size_t i = 0; i < launch->count; i++)
        if (launch->arguments[i].role == role)
            return &launch->arguments[i];
    return NULL;
}

static bool is_distributed(const struct argument *argument)
{
    return argument->role == ROLE_DISTRIBUTED || argument->role == ROLE_HALO;
}

static const struct array_ref *ref_of(const struct argument *argument)
{
    return argument->operand.data;
}

/* Then a piece could read what its neighbour is writing. */
static bool may_write_a_halo(const struct kernel_launch *launch)
{
    const struct argument *all = launch->arguments, *end = all + launch->count;
    for (const struct argument *read = all; read < end; read++)
        for (const struct argument *own = all; read->role == ROLE_HALO && own < end; own++)
            if (own->role == ROLE_DISTRIBUTED &&
                ref_of(own)->view.array.id == ref_of(read)->view.array.id)
                return true;
    return false;
}

const char *launch_objection(const struct kernel_launch *launch)
{
    const struct argument *plain = first_with(launch, ROLE_PLAIN);
    const bool distributed =
        first_with(launch, ROLE_DISTRIBUTED) != NULL || first_with(launch, ROLE_HALO) != NULL;
    if (may_write_a_halo(launch))
        return "an array that is named in halo= is only read, so it cannot be another argument too";
    if (plain == NULL)
        return distributed ? NULL : "a kernel needs an array to cut into pieces";
    if (distributed)
        return "a kernel cuts either distributed arrays or NumPy arrays; name the others in whole=";
    for (size_t i = 0; i < launch->count; i++)
        if (launch->arguments[i].role == ROLE_PLAIN &&
            launch->arguments[i].operand.shape[0] != plain->operand.shape[0])
            return "the arrays differ in length; name those that must not be cut in whole=";
    return NULL;
}

struct plain_loop {
    struct kernel_launch *launch;
    size_t rows, unit;
};

static void run_plain_piece(size_t begin, size_t end, void *arg)
{
    const struct plain_loop *loop = arg;
    const int64_t first = (int64_t)(begin * loop->unit);
    const int64_t last = (int64_t)(end * loop->unit < loop->rows ? end * loop->unit : loop->rows);
    struct kernel_operand operands[MOST_PARAMETERS];
    for (size_t i = 0; i < loop->launch->count; i++) {
        const struct argument *argument = &loop->launch->arguments[i];
        operands[i] = argument->operand;
        if (argument->role == ROLE_FIRST) {
            operands[i] = (struct kernel_operand){.value = {first}};
        } else if (argument->role == ROLE_PLAIN) {
            operands[i].data = (char *)operands[i].data + first * operands[i].strides[0];
            operands[i].shape[0] = last - first;
        }
    }
    call_entry(loop->launch, operands);
}

static claim_status run_plain(struct kernel_launch *launch, const struct argument *lead)
{
    const size_t rows = (size_t)lead->operand.shape[0];
    struct plain_loop loop = {launch, rows, lead->dims == 1 && rows >= LONG_RUN ? VECTOR_UNIT : 1};
    const size_t units = (rows + loop.unit - 1) / loop.unit;
    if (launch->origin.id != 0)
        return claim_for(0, units, run_plain_piece, &loop);
    const size_t step = units / SERIAL_PIECES + 1;
    for (size_t begin = 0; begin < units; begin += step) {
        if (claim_interrupted())
            return CLAIM_INTERRUPTED;
        run_plain_piece(begin, begin + step, &loop);
    }
    return CLAIM_OK;
}

/* In the closure of a distributed loop, `value` holds the halo that pieces include, and a whole
 * array's `data` is null: its elements follow the last argument, one array after another. */

static size_t padded(size_t bytes)
{
    return (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

static size_t head_bytes(const struct kernel_launch *launch)
{
    return padded(offsetof(struct kernel_launch, arguments) +
                  launch->count * sizeof(struct argument));
}

static size_t whole_bytes(const struct argument *argument)
{
    int64_t bytes = argument->item_size;
    for (int64_t dim = 0; dim < argument->dims; dim++)
        bytes *= argument->operand.shape[dim];
    return argument->role == ROLE_WHOLE ? padded((size_t)bytes) : 0;
}

static struct kernel_operand with_halo(const claim_part *part, const struct argument *argument)
{
    struct kernel_operand operand = {.data = part->data};
    for (int64_t dim = 0; dim < argument->dims; dim++) {
        const int64_t halo = argument->operand.value[dim];
        operand.shape[dim] = (int64_t)part->count[dim] + 2 * halo;
        operand.strides[dim] = part->stride[dim] * argument->item_size;
        operand.data = (char *)operand.data - halo * operand.strides[dim];
    }
    return operand;
}

static void run_distributed_piece(const claim_part *parts, void *arg)
{
    struct kernel_launch *launch = arg;
    const claim_part *next_part = parts;
    char *next_whole = (char *)arg + head_bytes(launch);
    struct kernel_operand operands[MOST_PARAMETERS];
    for (size_t i = 0; i < launch->count; i++) {
        const struct argument *argument = &launch->arguments[i];
        operands[i] = argument->operand;
        if (is_distributed(argument)) {
            operands[i] = with_halo(next_part++, argument);
        } else if (argument->role == ROLE_FIRST) {
            for (int64_t dim = 0; dim < CLAIM_MAX_DIMS; dim++)
                operands[i].value[dim] = (int64_t)parts->first[dim];
        } else if (argument->role == ROLE_WHOLE) {
            operands[i].data = next_whole;
            next_whole += whole_bytes(argument);
        }
    }
    call_entry(launch, operands);
}

/* Copy the elements to `into` in C order, and make the strides say so. */
static void pack_whole(struct argument *argument, char *into)
{
    struct kernel_operand *operand = &argument->operand;
    const struct kernel_operand from = *operand;
    int64_t bytes = argument->item_size;
    for (int64_t dim = argument->dims - 1; dim >= 0; bytes *= operand->shape[dim--])
        operand->strides[dim] = bytes;
    operand->data = NULL;
    const int64_t run = is_contiguous(argument, &from) ? bytes : argument->item_size;
    for (int64_t done = 0; done < bytes; done += run) {
        int64_t offset = 0;
        for (int64_t dim = 0; dim < argument->dims; dim++)
            offset += done / operand->strides[dim] % from.shape[dim] * from.strides[dim];
        memcpy(into + done, (const char *)from.data + offset, (size_t)run);
    }
}

static claim_status run_distributed(struct kernel_launch *launch)
{
    claim_view views[MOST_PARAMETERS];
    size_t view_count = 0, size = head_bytes(launch);
    for (size_t i = 0; i < launch->count; i++)
        size += whole_bytes(&launch->arguments[i]);
    char *closure = malloc(size);
    if (closure == NULL)
        return CLAIM_NO_MEMORY;
    char *next_whole = closure + head_bytes(launch);
    for (size_t i = 0; i < launch->count; i++) {
        struct argument *argument = &launch->arguments[i];
        if (argument->role == ROLE_WHOLE) {
            pack_whole(argument, next_whole);
            next_whole += whole_bytes(argument);
        } else if (is_distributed(argument)) {
            const struct array_ref *ref = ref_of(argument);
            views[view_count++] = ref->view;
            for (size_t dim = 0; dim < CLAIM_MAX_DIMS; dim++)
                argument->operand.value[dim] =
                    argument->role == ROLE_HALO ? (int64_t)ref->halo[dim] : 0;
        }
    }
    memcpy(closure, launch, (size_t)((char *)&launch->arguments[launch->count] - (char *)launch));
    const claim_status status =
        claim_view_for(view_count, views, run_distributed_piece, closure, size);
    free(closure);
    return status;
}

claim_status launch_run(struct kernel_launch *launch)
{
    launch->origin = claim_here();
    atomic_init(&launch->failed, false);
    const struct argument *plain = first_with(launch, ROLE_PLAIN);
    return plain != NULL ? run_plain(launch, plain) : run_distributed(launch);
}
