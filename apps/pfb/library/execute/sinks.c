#include "sinks.h"

#include <stdlib.h>
#include <string.h>

struct node_ranks {
    unsigned epoch[PFB_MAX_FIELDS + 1], level[PFB_MAX_FIELDS + 1]; /* when a node is ready */
    bool last_segment[PFB_MAX_FIELDS + 1];
};

static struct block_sink sink_for(const struct node_ranks *ranks, const unsigned *inputs,
                                  unsigned count)
{
    struct block_sink sink = {.input = inputs[0]};
    for (unsigned i = 0; i < count; i++) {
        sink.epoch = (unsigned)larger(sink.epoch, ranks->epoch[inputs[i]]);
        sink.level = (unsigned)larger(sink.level, ranks->level[inputs[i]]);
        sink.last_segment |= ranks->last_segment[inputs[i]];
    }
    return sink;
}

static void rank_nodes(const struct field_graph *graph, unsigned walked, struct node_ranks *ranks)
{
    for (unsigned id = 1; id <= graph->node_count; id++) {
        const struct field_node *node = &graph->nodes[id];
        const struct block_sink last = sink_for(ranks, node->inputs, input_count(node));
        const bool across_steps = has_axis(node->axes, PFB_T);
        ranks->epoch[id] = last.epoch + across_steps;
        ranks->level[id] = across_steps ? 0 : last.level + is_fold(node);
        ranks->last_segment[id] = last.last_segment || (node->axes & walked) != 0;
    }
}

static void add_sink(struct pass_plan *plan, struct block_sink sink, bool *needed)
{
    if (plan->sink_count < MAX_SINKS)
        plan->sinks[plan->sink_count] = sink;
    plan->sink_count++;
    needed[sink.input] = true;
}

/* A fold within a step keeps its result for one step only, so it is repeated in each epoch that
 * needs it. A fold along the walked axis is the exception: it has a single step, and must see each
 * segment only once. */
static void add_epoch(const struct field_graph *graph, uint32_t outputs,
                      const struct node_ranks *ranks, unsigned epoch, bool *folded,
                      struct pass_plan *plan)
{
    bool needed[PFB_MAX_FIELDS + 1] = {0};
    for (unsigned i = 0; i < graph->output_count; i++) {
        struct block_sink sink = sink_for(ranks, &graph->outputs[i].node, 1);
        sink.output = i;
        if ((outputs >> i & 1) && sink.epoch == epoch)
            add_sink(plan, sink, needed);
    }
    for (unsigned id = graph->node_count; id > 0; id--) {
        const struct field_node *node = &graph->nodes[id];
        const bool runs = has_axis(node->axes, PFB_T)
                              ? plan->live[id] && ranks->epoch[id] == epoch + 1
                              : needed[id] && !(folded[id] && (node->axes & plan->walked));
        for (unsigned i = 0; runs && i < input_count(node); i++)
            needed[node->inputs[i]] = true;
        if (runs && is_fold(node)) {
            struct block_sink sink = sink_for(ranks, node->inputs, input_count(node));
            sink.fold = id;
            sink.epoch = epoch;
            sink.repeated = folded[id];
            add_sink(plan, sink, needed);
            folded[id] = true;
        }
    }
}

static int compare_sinks(const void *left, const void *right, void *graph)
{
    const struct block_sink *a = left, *b = right;
    if (a->epoch != b->epoch)
        return a->epoch < b->epoch ? -1 : 1;
    if (a->level != b->level)
        return a->level < b->level ? -1 : 1;
    if (a->last_segment != b->last_segment)
        return a->last_segment ? 1 : -1;
    return memcmp(shape_of(graph, a->input), shape_of(graph, b->input), PFB_AXES * sizeof(size_t));
}

unsigned plan_sweep_end(const struct field_graph *graph, const struct pass_plan *plan,
                        unsigned first)
{
    unsigned end = first + 1;
    while (end < plan->sink_count &&
           compare_sinks(&plan->sinks[first], &plan->sinks[end], (void *)graph) == 0)
        end++;
    return end;
}

bool plan_list_sinks(struct field_graph *graph, uint32_t outputs, struct pass_plan *plan)
{
    struct node_ranks ranks = {0};
    bool folded[PFB_MAX_FIELDS + 1] = {0};
    rank_nodes(graph, plan->walked, &ranks);
    size_t last_epoch = 0;
    for (unsigned id = 1; id <= graph->node_count; id++)
        last_epoch = larger(last_epoch, ranks.epoch[id]);
    for (unsigned epoch = 0; epoch <= last_epoch; epoch++)
        add_epoch(graph, outputs, &ranks, epoch, folded, plan);
    if (plan->sink_count > MAX_SINKS)
        return false;
    qsort_r(plan->sinks, plan->sink_count, sizeof *plan->sinks, compare_sinks, graph);
    return true;
}
