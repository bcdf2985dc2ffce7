/* Requests travel to the manager as text, so this avoids the cost of snprintf(). */
#include "constraints/normal_form.h"

struct output {
    char *text;
    size_t size, length; /* the length goes on counting past the size */
};

struct unit {
    const char *name;
    uint64_t size;
};

static void put(struct output *out, const char *text)
{
    for (; *text != '\0'; text++, out->length++)
        if (out->length < out->size)
            out->text[out->length] = *text;
}

static void put_number(struct output *out, uint64_t number)
{
    char digits[sizeof "18446744073709551615"] = "";
    char *first = digits + sizeof digits - 1;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    put(out, first);
}

static void put_range(struct output *out, const char *opening, unsigned min, unsigned max)
{
    put(out, opening);
    put_number(out, min);
    if (max == CLAIM_ALL) {
        put(out, ",all");
    } else if (max != min) {
        put(out, ",");
        put_number(out, max);
    }
    put(out, ")");
}

/* In the first unit that divides it. The last has size 1. */
static void put_quantity(struct output *out, const char *opening, uint64_t amount,
                         const struct unit *unit)
{
    while (amount % unit->size != 0)
        unit++;
    put(out, opening);
    put_number(out, amount / unit->size);
    put(out, unit->name);
    put(out, ")");
}

static void put_curve(struct output *out, const struct demand *demand)
{
    for (size_t i = 0; i < demand->curve_count; i++) {
        put(out, i == 0 ? " && curve(" : ",");
        put_number(out, demand->curve[i]);
    }
    put(out, ")");
}

static void put_demand(struct output *out, const struct demand *demand)
{
    static const struct unit sizes[] = {
        {"TiB", UINT64_C(1) << 40},
        {"GiB", 1 << 30},
        {"GB", 1000000000},
        {"MiB", 1 << 20},
        {"MB", 1000000},
        {"KiB", 1 << 10},
        {"B", 1},
    };
    static const struct unit times[] = {
        {"s", 1000000000}, {"ms", 1000000}, {"us", 1000}, {"ns", 1}};

    put_range(out, "cores(", demand->min_cores, demand->max_cores);
    if (demand->min_places > 1 || demand->max_places != CLAIM_ALL)
        put_range(out, " && places(", demand->min_places, demand->max_places);
    if (demand->curve != NULL)
        put_curve(out, demand);
    if (demand->memory_per_core > 0)
        put_quantity(out, " && memory(", demand->memory_per_core, sizes);
    if (demand->kind != CLAIM_ANY_KIND)
        put(out,
            demand->kind == CLAIM_PERFORMANCE ? " && kind(performance)" : " && kind(efficiency)");
    if (demand->elasticity != PLAIN)
        put(out, demand->elasticity == ELASTIC ? " && elastic" : " && background");
    if (demand->exclusive)
        put(out, " && exclusive");
    if (demand->wait_ns == WAIT_FOREVER)
        put(out, " && wait(forever)");
    else if (demand->wait_ns != WAIT_UNSTATED)
        put_quantity(out, " && wait(", (uint64_t)demand->wait_ns, times);
}

size_t claim_constraint_print(const claim_constraint *constraint, char *text, size_t size)
{
    struct output out = {text, text != NULL ? size : 0, 0};
    unsigned count = constraint != NULL ? constraint_alternatives(constraint) : 0;
    for (unsigned i = 0; i < count; i++) {
        struct demand demand = constraint_demand(constraint, i);
        put(&out, i > 0 ? " || " : "");
        put_demand(&out, &demand);
    }
    if (text != NULL && size > 0)
        text[out.length < size ? out.length : size - 1] = '\0';
    return out.length;
}
