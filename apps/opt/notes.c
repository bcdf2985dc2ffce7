#include "notes.h"

#include "scanner.h"

#include <string.h>

enum { MOST_TERMS = 200, LONGEST_RULE_NAME = 40 };

struct note_parser {
    struct note_scanner in;
    struct notes *notes;
    name_list parameters; /* of the procedure being read */
    struct clause *clause;
    unsigned terms; /* of its condition */
    bool has_either;
    LIST(const struct clause *) clauses;
};

int name_index(const name_list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->at[i], name) == 0)
            return (int)i;
    return -1;
}

struct procedure *notes_procedure(const struct notes *notes, const char *name)
{
    LIST_FOREACH (procedure, notes->procedures)
        if (strcmp(procedure->name, name) == 0)
            return procedure;
    return NULL;
}

static const char *identifier(struct note_parser *p, const char *what)
{
    const char *name = input_name(&p->in, what);
    if (strchr(name, '-') != NULL)
        input_fail(&p->in, p->in.previous, "'%s' is no name in C", name);
    return name;
}

static void add_name(struct note_parser *p, name_list *names, const char *what, size_t most)
{
    const char *name = identifier(p, what);
    if (name_index(names, name) >= 0)
        input_fail(&p->in, p->in.previous, "'%s' is listed twice", name);
    if (names->count == most)
        input_fail(&p->in, p->in.previous, "this list may have at most %zu names", most);
    APPEND(p->in.arena, *names, name);
}

static int parameter(struct note_parser *p)
{
    const char *name = input_name(&p->in, "a parameter");
    const int index = name_index(&p->parameters, name);
    if (index < 0)
        input_fail(&p->in, p->in.previous, "this procedure has no parameter '%s'", name);
    return index;
}

static const struct property *seen_property(const struct note_parser *p)
{
    LIST_FOREACH (property, p->notes->properties)
        if (input_sees(&p->in, property->name))
            return property;
    return NULL;
}

static struct setting property_of(struct note_parser *p)
{
    const struct property *property = seen_property(p);
    const char *name = input_name(&p->in, "a property");
    if (property == NULL)
        input_fail(&p->in, p->in.previous, "no property '%s' is declared before this line", name);
    struct setting setting = {.property = (size_t)(property - p->notes->properties.at)};
    input_require(&p->in, "[");
    setting.parameter = input_accept(&p->in, "here") ? HERE : parameter(p);
    input_require(&p->in, "]");
    return setting;
}

static void read_value(struct note_parser *p, struct setting *setting)
{
    const struct property *property = &p->notes->properties.at[setting->property];
    const char *name = input_name(&p->in, "a value of the property");
    const int index = name_index(&property->values, name);
    if (index < 0)
        input_fail(&p->in, p->in.previous, "the property %s has no value '%s'", property->name,
                   name);
    setting->value = (size_t)index;
}

static struct setting assignment(struct note_parser *p)
{
    struct setting setting = property_of(p);
    input_require(&p->in, "=");
    read_value(p, &setting);
    return setting;
}

static struct operand operand(struct note_parser *p)
{
    if (p->in.token == TOKEN_NUMBER)
        return (struct operand){NO_PARAMETER, input_number(&p->in)};
    const char *name = input_name(&p->in, "a parameter, a constant or a number");
    const int index = name_index(&p->parameters, name);
    if (index >= 0)
        return (struct operand){index, 0};
    LIST_FOREACH (constant, p->notes->constants)
        if (strcmp(constant->name, name) == 0)
            return (struct operand){NO_PARAMETER, constant->number};
    input_fail(&p->in, p->in.previous, "'%s' is no parameter, constant or property", name);
}

static void read_comparison(struct note_parser *p, struct condition *term)
{
    static const struct {
        const char *sign;
        enum condition_kind kind;
    } SIGNS[] = {{"==", IF_EQUAL},   {"!=", IF_UNEQUAL}, {"<", IF_LESS},
                 {"<=", IF_AT_MOST}, {">", IF_LESS},     {">=", IF_AT_MOST}};
    const struct operand first = operand(p);
    for (size_t i = 0; i < sizeof SIGNS / sizeof *SIGNS; i++)
        if (input_accept(&p->in, SIGNS[i].sign)) {
            const struct operand second = operand(p);
            const bool swapped = SIGNS[i].sign[0] == '>';
            *term = (struct condition){SIGNS[i].kind, .a = swapped ? second : first,
                                       .b = swapped ? first : second};
            return;
        }
    input_expected(&p->in, "one of == != < <= > >=");
}

static bool read_test(struct note_parser *p, const char *word, enum condition_kind kind,
                      struct condition *term)
{
    if (name_index(&p->parameters, word) >= 0 || !input_accept(&p->in, word))
        return false;
    term->kind = kind;
    input_require(&p->in, "(");
    term->a.parameter = parameter(p);
    if (kind == IF_EQUAL) {
        input_require(&p->in, ",");
        term->b.parameter = parameter(p);
    }
    input_require(&p->in, ")");
    return true;
}

/* It is about the future, so the clause keeps it, and at the call it counts as true. */
static void read_only_written(struct note_parser *p)
{
    if (p->clause->kind == REPORT || p->clause->only_written != NO_PARAMETER)
        input_fail(&p->in, p->in.previous, "'only ... written' may stand once, and only in a rule");
    p->clause->only_written = parameter(p);
    input_require(&p->in, "written");
    input_require(&p->in, "until");
    p->clause->until_destroyed = parameter(p);
    bool is_created = false;
    LIST_FOREACH (clause, p->clauses)
        is_created |=
            (*clause)->kind == CREATES && (*clause)->parameter == p->clause->until_destroyed;
    if (!is_created)
        input_fail(&p->in, p->in.previous, "this parameter needs a 'creates' before the rule");
    input_require(&p->in, "destroyed");
}

static const struct condition *read_condition(struct note_parser *p, enum condition_kind level);

static const struct condition *read_term(struct note_parser *p)
{
    if (++p->terms > MOST_TERMS)
        input_fail(&p->in, p->in.start, "a condition may have at most %d terms", MOST_TERMS);
    if (input_accept(&p->in, "(")) {
        const struct condition *inner = read_condition(p, IF_EITHER);
        input_require(&p->in, ")");
        return inner;
    }
    if (input_accept(&p->in, "only")) {
        read_only_written(p);
        return NULL;
    }
    struct condition *term = NEW(p->in.arena, struct condition);
    if (seen_property(p) != NULL) {
        term->setting = property_of(p);
        term->kind = input_accept(&p->in, "may") ? IF_MAY_BE : IF_IS;
        if (term->kind == IF_MAY_BE && p->clause->kind != REPORT)
            input_fail(&p->in, p->in.previous, "a rule needs 'is': 'may be' proves nothing");
        input_require(&p->in, term->kind == IF_IS ? "is" : "be");
        read_value(p, &term->setting);
    } else if (!read_test(p, "same", IF_EQUAL, term) &&
               !read_test(p, "private", IF_PRIVATE, term) &&
               !read_test(p, "loop_counter", IF_COUNTER, term) &&
               !read_test(p, "holds_pointer", IF_HOLDS_POINTER, term)) {
        read_comparison(p, term);
    }
    return term;
}

static const struct condition *read_condition(struct note_parser *p, enum condition_kind level)
{
    const struct condition *left = level == IF_BOTH ? read_term(p) : read_condition(p, IF_BOTH);
    if (!input_accept(&p->in, level == IF_BOTH ? "&&" : "||"))
        return left;
    p->has_either |= level == IF_EITHER;
    struct condition *pair = NEW(p->in.arena, struct condition);
    *pair = (struct condition){level, left, .right = read_condition(p, level)};
    return pair;
}

static void read_name_and_condition(struct note_parser *p)
{
    if (input_sees(&p->in, "when"))
        input_expected(&p->in, "a name for the report or rule");
    p->clause->name = input_name(&p->in, "a name for the report or rule");
    if (strlen(p->clause->name) > LONGEST_RULE_NAME)
        input_fail(&p->in, p->in.previous, "a name may have at most %d letters", LONGEST_RULE_NAME);
    p->terms = 0;
    p->has_either = false;
    const char *start = p->in.start;
    if (input_accept(&p->in, "when"))
        p->clause->when = read_condition(p, IF_EITHER);
    if (p->has_either && p->clause->only_written != NO_PARAMETER)
        input_fail(&p->in, start, "'only ... written' cannot stand in a condition that has ||");
}

static void read_variant(struct note_parser *p)
{
    const char *start = p->in.start, *code = input_code(&p->in);
    if (*code == '\0' || code[strlen(code) - 1] == ';')
        input_fail(&p->in, start, "write one expression of C here, without a semicolon");
    APPEND(p->in.arena, p->clause->variants, code);
}

static void read_select(struct note_parser *p)
{
    struct clause *clause = p->clause;
    const char *start = p->in.previous;
    clause->kind = SELECT;
    if (input_accept(&p->in, "on"))
        clause->key = input_code(&p->in);
    if (input_accept(&p->in, "every")) {
        const double calls = input_number(&p->in);
        if (!(calls >= 1 && calls <= 1e9) || calls != (unsigned)calls)
            input_fail(&p->in, p->in.previous, "'every' takes a whole number from 1 to 1000000000");
        clause->every = (unsigned)calls;
    }
    while (input_sees(&p->in, "{"))
        read_variant(p);
    if (clause->variants.count < 2 || clause->variants.count > MOST_VARIANTS)
        input_fail(&p->in, start, "'select' needs 2 to %d variants, each in { }", MOST_VARIANTS);
}

static void read_rule(struct note_parser *p)
{
    struct clause *clause = p->clause;
    clause->kind = REMOVE;
    read_name_and_condition(p);
    if (input_accept(&p->in, "replace")) {
        clause->kind = REPLACE;
        read_variant(p);
    } else if (input_accept(&p->in, "select")) {
        read_select(p);
    } else if (!input_accept(&p->in, "remove")) {
        input_expected(&p->in, "&&, ||, 'replace', 'remove' or 'select'");
    }
    if (input_accept(&p->in, "finally")) {
        if (clause->only_written == NO_PARAMETER)
            input_fail(&p->in, p->in.previous, "'finally' needs 'only ... until ... destroyed'");
        clause->finally = identifier(p, "the function that replaces the destroying call");
    }
    if (!input_accept(&p->in, "using"))
        return;
    const char *name = identifier(p, "the name of a code block");
    LIST_FOREACH (code, p->notes->codes)
        if (strcmp(code->name, name) == 0)
            clause->code = *code;
    if (clause->code.name == NULL)
        input_fail(&p->in, p->in.previous, "no code block '%s' stands before this line", name);
}

static void read_calls(struct note_parser *p)
{
    p->clause->parameter = parameter(p);
    input_require(&p->in, "(");
    while (!input_accept(&p->in, ")")) {
        if (p->clause->passed.count == MOST_PARAMETERS)
            input_fail(&p->in, p->in.start, "at most %d arguments may be passed", MOST_PARAMETERS);
        if (p->clause->passed.count > 0)
            input_require(&p->in, ",");
        const bool parts = name_index(&p->parameters, "parts") < 0 && input_accept(&p->in, "parts");
        if (parts)
            input_require(&p->in, "of");
        struct passed passed = {parameter(p), NO_PARAMETER};
        if (parts) {
            input_require(&p->in, "[");
            passed.count = parameter(p);
            input_require(&p->in, "]");
        }
        APPEND(p->in.arena, p->clause->passed, passed);
    }
}

static struct clause *begin_clause(struct note_parser *p, enum clause_kind kind)
{
    p->clause = NEW(p->in.arena, struct clause);
    *p->clause = (struct clause){kind,
                                 NO_PARAMETER,
                                 NO_PARAMETER,
                                 .parameters = p->parameters,
                                 .only_written = NO_PARAMETER,
                                 .until_destroyed = NO_PARAMETER};
    APPEND(p->in.arena, p->clauses, p->clause);
    return p->clause;
}

static void read_clause(struct note_parser *p)
{
    static const char *const LISTS[] = {[READS] = "reads",
                                        [WRITES] = "writes",
                                        [KEEPS] = "keeps",
                                        [IGNORES] = "ignores",
                                        [DESTROYS] = "destroys"};
    struct note_scanner *in = &p->in;
    for (enum clause_kind kind = READS; kind <= DESTROYS; kind++)
        if (input_accept(in, LISTS[kind])) {
            do
                begin_clause(p, kind)->parameter = parameter(p);
            while (input_accept(in, ","));
            return;
        }
    struct clause *clause = begin_clause(p, UNKNOWN);
    if (input_accept(in, "creates")) {
        clause->parameter = input_accept(in, "result") ? RESULT : parameter(p);
        clause->kind = CREATES;
        if (input_accept(in, "in"))
            clause->owner = parameter(p);
        if (in->token == TOKEN_STRING)
            clause->message = input_string(in, "");
    } else if (input_accept(in, "returns")) {
        clause->kind = RETURNS_PART;
        input_require(in, "part");
        input_require(in, "of");
        clause->parameter = parameter(p);
    } else if (input_accept(in, "sets")) {
        clause->kind = SETS;
        clause->setting = assignment(p);
    } else if (input_accept(in, "synchronises") || input_accept(in, "synchronizes")) {
        clause->kind = SYNCHRONISES;
    } else if (input_accept(in, "calls")) {
        clause->kind = CALLS;
        read_calls(p);
    } else if (input_accept(in, "starts")) {
        clause->kind = STARTS;
        clause->parameter = parameter(p);
        if (input_accept(in, "with") && (clause->setting = assignment(p)).parameter != HERE)
            input_fail(in, in->previous, "'starts ... with' can set a property of 'here' only");
    } else if (input_sees(in, "error") || input_sees(in, "warning") || input_sees(in, "advice")) {
        clause->kind = REPORT;
        clause->severity = input_name(in, "");
        read_name_and_condition(p);
        clause->message = input_string(in, "&&, || or the report's message in quotes");
    } else if (input_sees(in, "rule") || input_sees(in, "inexact")) {
        clause->inexact = input_accept(in, "inexact");
        input_require(in, "rule");
        read_rule(p);
    } else if (!input_accept(in, "unknown")) {
        input_expected(in, "an effect such as 'reads', a report, a rule or }");
    }
}

/* Returns the arity. */
static int read_parameters(struct note_parser *p)
{
    p->parameters = (name_list){0};
    if (!input_accept(&p->in, "("))
        return -1;
    while (!input_accept(&p->in, ")")) {
        if (p->parameters.count > 0 && !input_accept(&p->in, ","))
            input_expected(&p->in, "a comma or ), as parameters have no types");
        if (input_accept(&p->in, "...")) {
            input_require(&p->in, ")");
            return -1;
        }
        add_name(p, &p->parameters, "a parameter", MOST_PARAMETERS);
    }
    return (int)p->parameters.count;
}

/* A procedure that is annotated again gains clauses. */
static void read_procedure(struct note_parser *p)
{
    const char *start = p->in.start;
    name_list names = {0};
    do
        add_name(p, &names, "the name of a function", (size_t)-1);
    while (input_accept(&p->in, ","));
    const int arity = read_parameters(p);
    p->clauses.count = 0;
    if (input_accept(&p->in, "{"))
        while (!input_accept(&p->in, "}"))
            if (!input_accept(&p->in, ";"))
                read_clause(p);
    LIST_FOREACH (name, names) {
        if (notes_procedure(p->notes, *name) == NULL)
            APPEND(p->in.arena, p->notes->procedures, (struct procedure){*name, .arity = -1});
        struct procedure *procedure = notes_procedure(p->notes, *name);
        if (arity >= 0 && procedure->arity >= 0 && arity != procedure->arity)
            input_fail(&p->in, start, "%s was annotated with %d parameters before", *name,
                       procedure->arity);
        if (arity >= 0)
            procedure->arity = arity;
        LIST_FOREACH (clause, p->clauses)
            APPEND(p->in.arena, procedure->clauses, *clause);
    }
}

static void read_property(struct note_parser *p)
{
    if (seen_property(p) != NULL)
        input_fail(&p->in, p->in.start, "a property of this name is declared already");
    if (p->notes->properties.count == MOST_PROPERTIES)
        input_fail(&p->in, p->in.start, "there may be at most %d properties", MOST_PROPERTIES);
    struct property property = {.name = identifier(p, "the name of a property")};
    input_require(&p->in, "{");
    do {
        add_name(p, &property.values, "a value", MOST_VALUES);
        if (p->in.token == TOKEN_STRING)
            property.at_end[property.values.count - 1] = input_string(&p->in, "");
    } while (input_accept(&p->in, ",") && !input_sees(&p->in, "}"));
    input_require(&p->in, "}");
    property.until_written = input_accept(&p->in, "until");
    if (property.until_written)
        input_require(&p->in, "written");
    APPEND(p->in.arena, p->notes->properties, property);
}

static void read_constant(struct note_parser *p)
{
    struct named_constant constant = {.name = identifier(p, "the name of a constant")};
    input_require(&p->in, "=");
    constant.number = input_number(&p->in);
    LIST_FOREACH (other, p->notes->constants)
        if (strcmp(other->name, constant.name) == 0 && other->number != constant.number)
            input_fail(&p->in, p->in.previous, "%s is %g already", other->name, other->number);
    APPEND(p->in.arena, p->notes->constants, constant);
}

static void read_declaration(struct note_parser *p)
{
    struct note_scanner *in = &p->in;
    if (input_accept(in, "procedure")) {
        read_procedure(p);
    } else if (input_accept(in, "property")) {
        read_property(p);
    } else if (input_accept(in, "constant")) {
        do
            read_constant(p);
        while (input_accept(in, ","));
    } else if (input_sees(in, "handle") || input_sees(in, "status")) {
        name_list *types = *input_name(in, "") == 'h' ? &p->notes->handles : &p->notes->statuses;
        do
            APPEND(in->arena, *types, identifier(p, "the name of a type"));
        while (input_accept(in, ","));
    } else if (input_accept(in, "code")) {
        struct helper_code code = {.name = identifier(p, "a name for the code block")};
        code.text = input_code(in);
        APPEND(in->arena, p->notes->codes, code);
    } else if (!input_accept(in, ";")) {
        input_expected(in, "'procedure', 'property', 'handle', 'status', 'constant' or 'code'");
    }
}

const char *notes_parse(struct notes *notes, const char *path, const char *text, size_t length)
{
    struct note_parser *const p = NEW(&notes->arena, struct note_parser);
    p->notes = notes;
    p->in =
        (struct note_scanner){&notes->arena, path, .text = arena_text(&notes->arena, text, length)};
    p->in.end = p->in.text + length;
    if (setjmp(p->in.failed) == 0)
        for (input_begin(&p->in); p->in.token != TOKEN_END;)
            read_declaration(p);
    return p->in.error;
}
