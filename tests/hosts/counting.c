/* Usage: counting CORES
 *
 * Under mpirun, with so many cores at each rank. Prints what rank 0 sends and receives for each
 * kind of operation, as lines of a name, messages and bytes. */
#include "net/job.h"
#include "runtime/hosts.h"

#include <claims.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 4, FLOOD = 20000, ELEMENTS = 1000 };

static const struct transport *real;
static struct transport counted;
static _Atomic unsigned long messages, bytes;
static _Atomic unsigned long sent_congested, arrived;
static claim_constraint *all, *all_again, *half;
static claim_array array;

static void count_send(unsigned host, const void *head, size_t size, uint32_t number,
                       struct payload body)
{
    messages++;
    bytes += size + body.size;
    sent_congested += real->sent->begun - real->sent->ended > LINK_MOST_UNDER_WAY;
    real->send(host, head, size, number, body);
}

/* The polling thread keeps the real transport, so packets that arrive are counted here. */
static const struct net_hooks *real_hooks;
static struct net_hooks counted_hooks;

static void count_packet(packet_handler *handler, struct packet *packet)
{
    messages++;
    real_hooks->handle(handler, packet);
}

static void start_counting(void)
{
    counted = *(real = link_transport);
    counted.send = count_send;
    link_transport = &counted;
    counted_hooks = *(real_hooks = net_hooks);
    counted_hooks.handle = count_packet;
    net_hooks = &counted_hooks;
}

/* The least of some rounds, since a manager may have news of the round before. */
static void measure(const char *name, void (*operation)(void))
{
    unsigned long least_messages = ULONG_MAX;
    unsigned long least_bytes = ULONG_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        messages = bytes = 0;
        operation();
        least_messages = messages < least_messages ? messages : least_messages;
        least_bytes = bytes < least_bytes ? bytes : least_bytes;
    }
    printf("%s %lu %lu\n", name, least_messages, least_bytes);
}

static void reinvade_unchanged(void)
{
    for (int i = 0; i < 15; i++, usleep(10000))
        claim_check(claim_reinvade_with(claim_current(), all, NULL, NULL));
}

static void ask_all_hosts_twice(void)
{
    claim_check(claim_reinvade(claim_current(), all_again));
    claim_check(claim_reinvade_with(claim_current(), all, NULL, NULL));
}

static void shrink_and_grow(void)
{
    const unsigned places = claim_places(claim_current());
    claim_check(claim_reinvade_with(claim_current(), half, NULL, NULL));
    if (claim_places(claim_current()) != places / 2)
        claim_fail(CLAIM_FAILED, "the claim did not leave half of its hosts");
    claim_check(claim_reinvade_with(claim_current(), all, NULL, NULL));
    if (claim_places(claim_current()) != places)
        claim_fail(CLAIM_FAILED, "the claim did not come back");
}

static void add_up(void *times)
{
    for (int i = 0; i < *(int *)times; i++) {
        double one = 1;
        claim_check(claim_all_reduce(&one, 1, CLAIM_F64, CLAIM_SUM));
        if (one != claim_cores(claim_current()))
            claim_fail(CLAIM_FAILED, "a team lacks members");
    }
}

static void empty_team(void)
{
    claim_check(claim_team(add_up, &(int){0}, sizeof(int)));
}

static void summing_team(void)
{
    claim_check(claim_team(add_up, &(int){1}, sizeof(int)));
}

static void add_up_many(void *unused)
{
    (void)unused;
    enum { COUNT = 1 << 14 };
    double *values = calloc(COUNT, sizeof *values);
    values[COUNT - 1] = 1;
    claim_check(claim_all_reduce(values, COUNT, CLAIM_F64, CLAIM_SUM));
    if (values[COUNT - 1] != claim_team_size())
        claim_fail(CLAIM_FAILED, "a large sum is wrong");
    free(values);
}

static void team_summing_many(void)
{
    claim_check(claim_team(add_up_many, NULL, 0));
}

static void set_to_one(const claim_part *parts, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < parts->size; i++)
        ((double *)parts->data)[i] = 1;
}

static void loop_and_reduce(void)
{
    double sum = 0;
    claim_check(claim_array_for(1, &array, set_to_one, NULL, 0));
    claim_check(claim_array_reduce(array, CLAIM_SUM, &sum));
    if (sum != ELEMENTS)
        claim_fail(CLAIM_FAILED, "a part was not visited once");
}

static void arrive(void *arg)
{
    (void)arg;
    arrived++;
}

static void read_arrivals(void *count)
{
    *(unsigned long *)count = arrived;
}

/* Prints how many activities ran, and how many were sent although too much was on its way. */
static void flood(void)
{
    static char load[2000];
    const claim_place place = claim_nth_place(claim_current(), 1);
    claim_scope scope;
    sent_congested = 0;
    claim_finish_begin(&scope);
    for (int i = 0; i < FLOOD; i++)
        claim_at_async(place, arrive, load, sizeof load);
    claim_check(claim_finish_end(&scope));
    unsigned long count = 0;
    claim_check(claim_at(place, read_arrivals, &count, sizeof count));
    printf("flood %lu %lu\n", count, (unsigned long)sent_congested);
}

static int app(int argc, char **argv)
{
    const unsigned cores = host_count() * (argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1);
    all = claim_pe_quantity(1, cores);
    all_again = claim_pe_quantity(2, cores + 1);
    half = claim_pe_quantity(1, cores / 2);
    claim_check(claim_reinvade_with(claim_current(), all, NULL, NULL));
    if (claim_cores(claim_current()) != cores)
        claim_fail(CLAIM_FAILED, "the claim lacks cores");
    start_counting();
    measure("unchanged", reinvade_unchanged);
    measure("offers", ask_all_hosts_twice);
    measure("change", shrink_and_grow);
    measure("team", empty_team);
    measure("sum", summing_team);
    measure("large-sum", team_summing_many);
    const claim_array_spec spec = {.type = CLAIM_F64, .dims = 1, .shape = {ELEMENTS}};
    claim_check(claim_array_create(claim_current(), &spec, &array));
    measure("visits", loop_and_reduce);
    claim_check(claim_array_destroy(array));
    flood();
    link_transport = real;
    claim_constraint_free(all);
    claim_constraint_free(all_again);
    claim_constraint_free(half);
    return 0;
}

int main(int argc, char **argv)
{
    return claim_main(argc, argv, app);
}
