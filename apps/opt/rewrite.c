/* Only a call's name is changed, so its arguments keep their comments and are evaluated once.
 * Where the replacement is more than another name, a function is written before the caller. */
#include "rewrite.h"

#include "cursor.h"

#include <ctype.h>
#include <string.h>

struct rewriter {
    struct c_program *program;
    struct arena *arena;
    edit_list edits;
    name_list codes; /* that have been written */
};

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static const char *joined(struct arena *arena, const name_list *names, const char *separator)
{
    const char *text = "";
    LIST_FOREACH (name, *names)
        text = arena_print(arena, "%s%s%s", text, name == names->at ? "" : separator, *name);
    return text;
}

/* `f` if the replacement is f(all parameters in order); otherwise NULL. */
static const char *new_name(struct rewriter *r, const struct clause *rule)
{
    const char *code = rule->variants.at[0];
    const size_t length = name_length(code);
    const char *wanted = arena_print(r->arena, "(%s)", joined(r->arena, &rule->parameters, ","));
    for (const char *at = code + length; *at != '\0'; at++)
        if (!isspace((unsigned char)*at) && *at != *wanted++)
            return NULL;
    return *wanted == '\0' && length > 0 ? arena_text(r->arena, code, length) : NULL;
}

static const char *declare(struct rewriter *r, CXType type, const char *name)
{
    const char *pointer = type_is_array(type) ? "*" : "";
    if (type_is_array(type))
        type = clang_getArrayElementType(type);
    const char *text = string_of(r->arena, clang_getTypeSpelling(type));
    if (strpbrk(text, "([") != NULL)
        return arena_print(r->arena, "__typeof__(%s) %s%s", text, pointer, name);
    return arena_print(r->arena, "%s%s%s%s", text, strchr(text, '\0')[-1] == '*' ? "" : " ",
                       pointer, name);
}

/* The pieces of C from which functions with the callee's parameters are put together. */
struct signature {
    CXType result;
    bool is_void;
    const char *names, *parameters, *fields, *members, *unused;
};

static struct signature signature_of(struct rewriter *r, const struct site *site)
{
    const CXType type = clang_getCursorType(clang_getCursorReferenced(site->cursor));
    const name_list *names = &site->rule->parameters;
    name_list declared = {0};
    struct signature signature = {clang_getResultType(type), .fields = "", .members = "",
                                  .unused = ""};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->at[i];
        APPEND(r->arena, declared, declare(r, clang_getArgType(type, (unsigned)i), name));
        signature.fields = arena_print(r->arena, "%s    %s;\n", signature.fields, declared.at[i]);
        signature.members =
            arena_print(r->arena, "%s%scall->%s", signature.members, i > 0 ? ", " : "", name);
        signature.unused =
            arena_print(r->arena, "%s%s(void)%s;", signature.unused, i > 0 ? " " : "    ", name);
    }
    signature.is_void = clang_getCanonicalType(signature.result).kind == CXType_Void;
    signature.names = joined(r->arena, names, ", ");
    signature.parameters = names->count == 0 ? "void" : joined(r->arena, &declared, ", ");
    return signature;
}

static const char *define(struct rewriter *r, const struct signature *signature, const char *name,
                          const char *expression)
{
    return arena_print(r->arena, "static %s(%s)\n{\n%s\n    %s%s;\n}\n\n",
                       declare(r, signature->result, name), signature->parameters,
                       signature->unused, signature->is_void ? "" : "return ", expression);
}

static const char *define_selection(struct rewriter *r, const struct site *site,
                                    const struct signature *s, const char *name)
{
    struct arena *arena = r->arena;
    const struct clause *rule = site->rule;
    const char *original = arena_print(arena, "%s(%s)", site->name, s->names);
    const char *text = "#include <claims/select.h>\n\n", *cases = "", *variants = "";
    for (size_t i = 0; i < rule->variants.count; i++) {
        const bool keeps = strcmp(rule->variants.at[i], "keep") == 0;
        const char *variant = arena_print(arena, "%s_%zu", name, i);
        text = arena_print(arena, "%s%s", text,
                           define(r, s, variant, keeps ? original : rule->variants.at[i]));
        cases = arena_print(arena, "%s    if (variant == %zu)\n        %s%s(%s);\n", cases, i,
                            s->is_void ? "" : "*call->opt_result = ", variant, s->members);
        variants =
            arena_print(arena, "%s        {\"%zu\", %s_run, %zu, NULL},\n", variants, i, name, i);
    }
    const char *result = s->is_void ? "char opt_result" : declare(r, s->result, "opt_result");
    text = arena_print(arena,
                       "%sstruct %s_call {\n    %s;\n%s};\n\n"
                       "static claim_status %s_run(void *arg, size_t variant)\n{\n"
                       "    const struct %s_call *call = arg;\n%s    return CLAIM_OK;\n}\n\n",
                       text, name,
                       s->is_void ? "char *opt_result" : declare(r, s->result, "*opt_result"),
                       s->fields, name, name, cases);
    /* A selection that is refused, as after a wrong pin, runs the first variant. */
    return arena_print(
        arena,
        "%sstatic %s(%s)\n{\n    static const claim_variant opt_variants[] = {\n%s    };\n"
        "    static claim_selector opt_selector = {\n"
        "        .name = \"%s.%u\", .variants = opt_variants, .count = %zu, .every = %u};\n"
        "    %s;\n    struct %s_call opt_call = {&opt_result, %s};\n"
        "    if (claim_select_on(&opt_selector, (uint64_t)(%s), &opt_call) != CLAIM_OK)\n"
        "        (void)%s_run(&opt_call, 0);\n%s}\n\n",
        text, declare(r, s->result, name), s->parameters, variants, rule->name, site->at.line,
        rule->variants.count, rule->every, result, name, s->names,
        rule->key != NULL ? rule->key : "0", name, s->is_void ? "" : "    return opt_result;\n");
}

/* An insertion goes after those that were made at the same point before. */
static void add_edit(struct rewriter *r, struct text_edit edit)
{
    APPEND(r->arena, r->edits, edit);
    struct text_edit *at = &r->edits.at[r->edits.count - 1];
    for (; at > r->edits.at && at[-1].begin > edit.begin; at--)
        at[0] = at[-1];
    *at = edit;
}

/* Put C before the caller and the comment on it. #line keeps the numbers of the lines after. */
static void insert_before_caller(struct rewriter *r, const struct site *site, const char *code)
{
    const char *text = r->program->text;
    const struct position caller = cursor_begin(site->caller->cursor);
    const cursor_list all =
        cursor_children(r->arena, clang_getTranslationUnitCursor(r->program->unit));
    size_t earliest = 0, begin = caller.offset;
    LIST_FOREACH (cursor, all) {
        const struct position end = cursor_end(*cursor);
        if (clang_File_isEqual(end.file, r->program->file) && end.offset <= caller.offset)
            earliest = end.offset;
    }
    const CXSourceRange comment = clang_Cursor_getCommentRange(site->caller->cursor);
    const struct position commented = position_of(clang_getRangeStart(comment));
    if (clang_File_isEqual(commented.file, r->program->file) && commented.offset >= earliest &&
        commented.offset < begin)
        begin = commented.offset;
    unsigned line;
    clang_getPresumedLocation(
        clang_getLocationForOffset(r->program->unit, r->program->file, (unsigned)begin), NULL,
        &line, NULL);
    const bool starts_line = begin == 0 || text[begin - 1] == '\n';
    add_edit(r, (struct text_edit){
                    begin, begin,
                    arena_print(r->arena, "%s/* Written by claims-opt for %s. */\n%s#line %u\n",
                                starts_line ? "" : "\n", site->rule->name, code, line),
                    .rule = site->rule->name});
}

static const char *helper_code(struct rewriter *r, const struct clause *rule)
{
    if (rule->code.name == NULL || name_index(&r->codes, rule->code.name) >= 0 ||
        strstr(r->program->text, rule->code.text) != NULL)
        return "";
    APPEND(r->arena, r->codes, rule->code.name);
    return arena_print(r->arena, "%s\n\n", rule->code.text);
}

/* The program may have a macro with a parameter's name, as in #define lda 100. */
static const char *without_macros(struct rewriter *r, const struct clause *rule, const char *code)
{
    const cursor_list all =
        cursor_children(r->arena, clang_getTranslationUnitCursor(r->program->unit));
    LIST_FOREACH (cursor, all) {
        if (cursor->kind != CXCursor_MacroDefinition)
            continue;
        const char *name = string_of(r->arena, clang_getCursorSpelling(*cursor));
        if (name_index(&rule->parameters, name) >= 0)
            code = arena_print(
                r->arena, "#pragma push_macro(\"%s\")\n#undef %s\n%s#pragma pop_macro(\"%s\")\n",
                name, name, code, name);
    }
    return code;
}

static void rename_call(struct rewriter *r, const struct site *site, const char *name,
                        const struct clause *rule)
{
    add_edit(r, (struct text_edit){site->at.offset, site->at.offset + strlen(site->name), name,
                                   rule->name, site->at, rule == site->rule});
}

static void replace_call(struct rewriter *r, const struct site *site)
{
    const struct clause *rule = site->rule;
    const char *code = helper_code(r, rule),
               *name = rule->kind == REPLACE ? new_name(r, rule) : NULL;
    if (name == NULL) {
        char *made =
            arena_print(r->arena, "opt_%s_%u_%u", rule->name, site->at.line, site->at.column);
        for (char *dash = made; (dash = strchr(dash, '-')) != NULL;)
            *dash = '_';
        name = made;
        const struct signature signature = signature_of(r, site);
        code = arena_print(r->arena, "%s%s", code,
                           rule->kind == SELECT ? define_selection(r, site, &signature, name)
                           : rule->kind == REPLACE
                               ? define(r, &signature, name, rule->variants.at[0])
                               : define(r, &signature, name, signature.is_void ? "(void)0" : "0"));
    }
    if (*code != '\0')
        insert_before_caller(r, site, without_macros(r, rule, code));
    rename_call(r, site, name, rule);
}

static bool can_change(struct rewriter *r, const struct site *site)
{
    const struct clause *rule = site->rule;
    if (rule == NULL || site->is_refuted || !site->is_editable || site->caller == NULL)
        return false;
    const CXType type = clang_getCursorType(clang_getCursorReferenced(site->cursor));
    if (clang_isFunctionTypeVariadic(type) ||
        clang_getNumArgTypes(type) != (int)rule->parameters.count)
        return false;
    /* What a removed call would have returned is known only for a status. */
    const CXType result = clang_getResultType(type);
    if (rule->kind == REMOVE && result.kind != CXType_Void &&
        !type_is_named(r->program, result, &r->program->notes->statuses))
        return false;
    LIST_FOREACH (other, r->program->sites)
        if (rule->finally != NULL && (*other)->creator == site &&
            ((*other)->has_other_creator || !(*other)->is_editable || (*other)->rule != NULL))
            return false;
    return true;
}

/* A call on one line, whose arguments have no effects and no comments, can simply go. */
static bool remove_text(struct rewriter *r, const struct site *site)
{
    const char *call = r->program->text + site->at.offset;
    const size_t length = site->end - site->at.offset;
    if (!site->is_pure || strcspn(call, "\n/") < length)
        return false;
    const char *type =
        string_of(r->arena, clang_getTypeSpelling(clang_getCursorType(site->cursor)));
    const char *before = call;
    while (before > r->program->text && isspace((unsigned char)before[-1]))
        before--;
    const bool is_statement = call[length] == ';' && strchr(";{}", before[-1]) != NULL;
    if (call[length] == ';' && !is_statement && strcmp(type, "void") != 0)
        return false; /* its value may be unused, and compilers warn of that */
    add_edit(r, (struct text_edit){site->at.offset, site->end,
                                   arena_print(r->arena, "(%s)0 /* %s */",
                                               is_statement ? "void" : type, site->rule->name),
                                   site->rule->name, site->at, true});
    return true;
}

edit_list plan_edits(struct c_program *program)
{
    struct rewriter r = {program, .arena = &program->arena};
    /* In the order of the text, so that helper code comes before all its users. */
    for (size_t i = 1; i < program->sites.count; i++)
        for (struct site **at = &program->sites.at[i], *moved = *at;
             at > program->sites.at && at[-1]->at.offset > moved->at.offset; at--) {
            at[0] = at[-1];
            at[-1] = moved;
        }
    LIST_FOREACH (entry, program->sites) {
        const struct site *site = *entry;
        if (!can_change(&r, site))
            continue;
        if (site->rule->kind != REMOVE || !remove_text(&r, site))
            replace_call(&r, site);
        LIST_FOREACH (other, program->sites)
            if (site->rule->finally != NULL && (*other)->creator == site)
                rename_call(&r, *other, site->rule->finally, site->rule);
    }
    return r.edits;
}
