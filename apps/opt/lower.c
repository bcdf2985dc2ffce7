#include "lower.h"

#include "cursor.h"

#include <ctype.h>
#include <string.h>

/* Longer tables of numbers are not worth remembering. */
enum { MOST_NUMBERS_LISTED = 8, DEEPEST_NESTING = 1000 };

struct lowering {
    struct c_program *program;
    struct arena *arena;
    struct function *function;
    struct node *block;
    LIST(struct c_variable *) variables;
    name_list labels, gotos;
    size_t gotos_before_loop; /* the innermost one */
    unsigned depth;
    bool failed;
};

static struct node *lower(struct lowering *l, CXCursor cursor);

static struct node *add(struct lowering *l, struct node *parent, struct node *kid)
{
    if (kid != NULL)
        APPEND(l->arena, parent->kids, kid);
    return parent;
}

static struct node *make(struct lowering *l, enum tree_kind kind, struct node *a, struct node *b)
{
    struct node *node = NEW(l->arena, struct node);
    node->kind = kind;
    return add(l, add(l, node, a), b);
}

static struct node *typed(struct lowering *l, struct node *node, CXType type)
{
    node->shape = shape_of(l->program, type);
    return node;
}

static struct node *number(struct lowering *l, double value)
{
    struct node *node = make(l, N_CONSTANT, NULL, NULL);
    node->number = value;
    return node;
}

static struct node *offset(struct lowering *l, struct node *pointer, struct node *index, long scale)
{
    struct node *node =
        make(l, N_OFFSET, pointer, scale < 0 ? make(l, N_OPAQUE, index, NULL) : index);
    node->number = (double)scale;
    return node;
}

static struct node *give_up(struct lowering *l)
{
    l->failed = true;
    return make(l, N_OPAQUE, NULL, NULL);
}

static struct function *function_of(struct c_program *program, CXCursor declaration)
{
    const char *name = string_of(&program->arena, clang_getCursorSpelling(declaration));
    LIST_FOREACH (known, program->functions)
        if (strcmp((*known)->name, name) == 0)
            return *known;
    struct function *function = NEW(&program->arena, struct function);
    const CXCursor definition = clang_getCursorDefinition(declaration);
    function->name = name;
    function->is_defined = !clang_Cursor_isNull(definition);
    function->cursor = function->is_defined ? definition : declaration;
    /* A program's own function may have the name of a library's. */
    if (!function->is_defined || !clang_File_isEqual(cursor_end(definition).file, program->file))
        function->procedure = notes_procedure(program->notes, name);
    const CXType type = clang_getCursorType(declaration);
    function->returns_status =
        type_is_named(program, clang_getResultType(type), &program->notes->statuses);
    const char *spelling = string_of(&program->arena, clang_getTypeSpelling(type));
    const char *attribute = strstr(spelling, "__attribute__((noreturn))");
    function->never_returns = attribute != NULL && strchr(attribute, '\0')[-1] == ')' &&
                              strlen(attribute) == strlen("__attribute__((noreturn))");
    const cursor_list children = cursor_children(&program->arena, declaration);
    LIST_FOREACH (child, children)
        function->never_returns |= clang_isAttribute(child->kind) &&
                                   strcmp(cursor_first_token(program, *child), "_Noreturn") == 0;
    APPEND(&program->arena, program->functions, function);
    return function;
}

static struct node *address_of(struct lowering *l, struct c_variable *variable)
{
    struct node *node = make(l, N_VARIABLE, NULL, NULL);
    node->variable = variable;
    return node;
}

static struct node *new_local(struct lowering *l, CXCursor cursor)
{
    struct c_variable *variable = NEW(l->arena, struct c_variable);
    variable->cursor = cursor;
    APPEND(l->arena, l->variables, variable);
    APPEND(l->arena, l->block->locals, variable);
    return address_of(l, variable);
}

static struct node *find_variable(struct lowering *l, CXCursor declaration)
{
    for (size_t i = l->variables.count; i-- > 0;)
        if (clang_equalCursors(l->variables.at[i]->cursor, declaration))
            return address_of(l, l->variables.at[i]);
    declaration = clang_getCanonicalCursor(declaration);
    LIST_FOREACH (known, l->program->statics)
        if (clang_equalCursors((*known)->cursor, declaration))
            return address_of(l, *known);
    struct c_variable *variable = NEW(l->arena, struct c_variable);
    *variable = (struct c_variable){declaration, .is_static = true};
    APPEND(l->arena, l->program->statics, variable);
    return address_of(l, variable);
}

/* The children that are expressions or statements, and not the types or attributes beside them. */
static cursor_list operands(struct lowering *l, CXCursor cursor)
{
    cursor_list all = cursor_children(l->arena, cursor), kept = {all.at, 0};
    LIST_FOREACH (child, all)
        if (clang_isExpression(child->kind) || clang_isStatement(child->kind))
            kept.at[kept.count++] = *child;
    return kept;
}

static struct node *lower_all(struct lowering *l, enum tree_kind kind, CXCursor cursor)
{
    struct node *node = make(l, kind, NULL, NULL);
    const cursor_list kids = operands(l, cursor);
    LIST_FOREACH (kid, kids)
        add(l, node, lower(l, *kid));
    return node;
}

static struct node *field_at(struct lowering *l, struct node *base, CXType record, CXCursor field)
{
    const char *name = string_of(l->arena, clang_getCursorSpelling(field));
    const long long bits = *name == '\0' ? -1 : clang_Type_getOffsetOf(record, name);
    const bool is_known = bits >= 0 && !clang_Cursor_isBitField(field);
    return offset(l, base, number(l, 1), is_known ? (long)(bits / CHAR_BIT) : -1);
}

static struct node *initialise(struct lowering *l, struct node *address, CXType type,
                               CXCursor value);

/* Once a designator or missing braces hide where an item goes, the rest go anywhere. */
static struct node *initialise_list(struct lowering *l, struct node *address, CXType type,
                                    CXCursor list)
{
    struct node *stores = make(l, N_SEQUENCE, NULL, NULL);
    const cursor_list items = operands(l, list), fields = type_fields(l->arena, type);
    const CXType element = clang_getArrayElementType(type);
    const enum shape_class class = shape_of(l->program, element).class;
    bool is_lost = (class == INTEGER || class == REAL) && items.count > MOST_NUMBERS_LISTED;
    for (size_t i = 0, next = 0; i < items.count; i++, next++) {
        CXCursor item = items.at[i];
        if (item.kind == CXCursor_UnexposedExpr && clang_getCursorType(item).kind == CXType_Void) {
            const cursor_list parts = cursor_children(l->arena, item);
            const CXCursor named = clang_getCursorReferenced(parts.at[0]);
            for (next = 0; next < fields.count && !clang_equalCursors(fields.at[next], named);)
                next++;
            is_lost |= parts.count != 2 || next == fields.count;
            item = parts.at[parts.count - 1];
        }
        const CXType slot = next < fields.count ? clang_getCursorType(fields.at[next]) : element;
        const CXType given = clang_getCursorType(item);
        is_lost |= slot.kind == CXType_Invalid || type_is_array(slot) != type_is_array(given) ||
                   clang_Type_getSizeOf(slot) != clang_Type_getSizeOf(given) ||
                   shape_of(l->program, slot).class != shape_of(l->program, given).class ||
                   (next < fields.count && clang_Cursor_isBitField(fields.at[next]));
        struct node *target = is_lost               ? offset(l, address, number(l, 1), -1)
                              : next < fields.count ? field_at(l, address, type, fields.at[next])
                                                    : offset(l, address, number(l, (double)next),
                                                             (long)clang_Type_getSizeOf(element));
        add(l, stores, initialise(l, target, given, item));
    }
    return stores;
}

static struct node *initialise(struct lowering *l, struct node *address, CXType type,
                               CXCursor value)
{
    if (value.kind == CXCursor_InitListExpr)
        return initialise_list(l, address, clang_getCanonicalType(type), value);
    if (type_is_array(type)) /* from a string */
        return make(l, N_OPAQUE, NULL, NULL);
    return typed(l, make(l, N_STORE, address, lower(l, value)), type);
}

static struct node *lower_address(struct lowering *l, CXCursor cursor)
{
    cursor = cursor_without_parentheses(l->arena, cursor);
    const CXType type = clang_getCursorType(cursor);
    const cursor_list kids = operands(l, cursor);
    if (cursor.kind == CXCursor_MemberRefExpr) {
        const CXType base = clang_getCanonicalType(clang_getCursorType(kids.at[0]));
        const CXCursor field = clang_getCursorReferenced(cursor);
        if (base.kind == CXType_Record)
            return field_at(l, lower_address(l, kids.at[0]), base, field);
        return field_at(l, lower(l, kids.at[0]),
                        type_is_array(base) ? clang_getArrayElementType(base)
                                            : clang_getPointeeType(base),
                        field);
    }
    if (cursor.kind == CXCursor_CompoundLiteralExpr || !cursor_is_lvalue(l->program, cursor)) {
        struct node *temporary = new_local(l, cursor);
        const bool is_literal = cursor.kind == CXCursor_CompoundLiteralExpr;
        return make(l, N_SEQUENCE,
                    initialise(l, temporary, type, is_literal ? kids.at[kids.count - 1] : cursor),
                    temporary);
    }
    if (cursor.kind == CXCursor_DeclRefExpr)
        return find_variable(l, clang_getCursorReferenced(cursor));
    struct node *base = lower(l, kids.at[0]);
    if (cursor.kind == CXCursor_UnaryOperator)
        return base;
    if (base->shape.class != POINTER)
        return give_up(l);
    return offset(l, base, lower(l, kids.at[1]), base->shape.pointee_size);
}

static bool synchronises(CXCursor lvalue)
{
    const CXType type = clang_getCanonicalType(clang_getCursorType(lvalue));
    return clang_isVolatileQualifiedType(type) || type.kind == CXType_Atomic;
}

static struct node *lower_change(struct lowering *l, enum tree_kind kind, CXCursor lvalue,
                                 struct node *operand)
{
    return make(l, synchronises(lvalue) ? N_ANYTHING : kind, lower_address(l, lvalue), operand);
}

static struct node *lower_load(struct lowering *l, CXCursor cursor)
{
    const CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    struct node *address = lower_address(l, cursor);
    /* libclang gives a parameter the type that was written, and not the pointer that it is. */
    const bool is_parameter = cursor.kind == CXCursor_DeclRefExpr &&
                              clang_getCursorReferenced(cursor).kind == CXCursor_ParmDecl;
    if (!is_parameter && (type_is_array(type) || type.kind == CXType_FunctionProto))
        return make(l, N_SEQUENCE, address, NULL);
    return make(l, synchronises(cursor) ? N_ANYTHING : N_LOAD, address, NULL);
}

static bool is_one_of(const char *sign, const char *signs)
{
    const char *found = *sign == '\0' ? NULL : strstr(signs, sign);
    return found != NULL && found[-1] == ' ' && found[strlen(sign)] == ' ';
}

static struct node *lower_binary(struct lowering *l, CXCursor cursor)
{
    const cursor_list kids = operands(l, cursor);
    /* Only an assignment takes its left side unconverted. This also holds inside macros. */
    if (cursor.kind == CXCursor_CompoundAssignOperator || cursor_is_lvalue(l->program, kids.at[0]))
        return lower_change(l, cursor.kind == CXCursor_BinaryOperator ? N_STORE : N_UPDATE,
                            kids.at[0], lower(l, kids.at[1]));
    const char *sign = text_between(l->program, cursor_end(kids.at[0]), cursor_begin(kids.at[1]));
    struct node *left = lower(l, kids.at[0]), *right = lower(l, kids.at[1]);
    if (is_one_of(sign, " && || "))
        return make(l, *sign == '&' ? N_AND : N_OR, left, right);
    if (is_one_of(sign, " + - ") && left->shape.class == POINTER && right->shape.class == INTEGER) {
        struct node *sum = offset(l, left, right, left->shape.pointee_size);
        sum->number *= *sign == '-' ? -1 : 1;
        return sum;
    }
    /* A comma may be the one between a macro's arguments, so it is not among these. */
    if (!is_one_of(sign, " + - * / % == != < > <= >= & | ^ << >> "))
        return make(l, N_OPAQUE, left, right);
    struct node *node = make(l, N_BINARY, left, right);
    memcpy(node->sign, sign, strlen(sign));
    return node;
}

static struct node *lower_unary(struct lowering *l, CXCursor cursor)
{
    const CXCursor operand = cursor_children(l->arena, cursor).at[0];
    const char *sign = cursor_first_token(l->program, cursor);
    const bool is_lvalue = cursor_is_lvalue(l->program, operand);
    const CXType type = clang_getCanonicalType(clang_getCursorType(cursor));
    const CXType operand_type = clang_getCanonicalType(clang_getCursorType(operand));
    if (strcmp(sign, "&") == 0)
        return make(l, N_SEQUENCE, is_lvalue ? lower_address(l, operand) : lower(l, operand), NULL);
    if (is_lvalue && (strncmp(sign, "__", 2) != 0 || clang_equalTypes(type, operand_type)))
        return lower_change(l, N_UPDATE, operand, number(l, 1));
    if (is_lvalue) /* __real__ and __imag__ */
        return give_up(l);
    struct node *inner = lower(l, operand);
    if (strcmp(sign, "-") == 0 && inner->kind == N_CONSTANT)
        return make(l, N_CAST, number(l, -inner->number), NULL);
    return make(l, strcmp(sign, "!") == 0 ? N_NOT : N_OPAQUE, inner, NULL);
}

static bool is_pure(const struct node *node)
{
    bool pure = node->kind < N_CALL && node->kind != N_STORE && node->kind != N_UPDATE &&
                node->kind != N_ANYTHING;
    LIST_FOREACH (kid, node->kids)
        pure = pure && is_pure(*kid);
    return pure;
}

static struct site *site_of(struct lowering *l, CXCursor call, CXCursor callee, const char *name)
{
    struct c_program *program = l->program;
    const struct position at = cursor_begin(callee), end = cursor_end(call);
    const char *text = clang_File_isEqual(at.file, program->file) ? program->text + at.offset : "";
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    /* A macro may only have added to the name, as a header does to pick a version of a call. */
    const bool is_named = length > 0 && strncmp(text, name, length) == 0;
    const bool is_editable =
        is_named && name[length] == '\0' && end.offset > at.offset &&
        clang_File_isEqual(end.file, program->file) && program->text[end.offset - 1] == ')' &&
        clang_equalLocations(clang_getCursorLocation(callee), clang_getCursorLocation(call)) &&
        cursor_end(callee).offset == at.offset + length;
    LIST_FOREACH (known, program->sites)
        if (is_editable && (*known)->is_editable && (*known)->at.offset == at.offset)
            return *known;
    struct site *site = NEW(l->arena, struct site);
    *site = (struct site){at,
                          call,
                          l->function,
                          is_named ? arena_text(l->arena, text, length) : name,
                          end.offset,
                          is_editable,
                          .is_pure = true};
    APPEND(l->arena, program->sites, site);
    return site;
}

static struct node *lower_call(struct lowering *l, CXCursor cursor)
{
    const cursor_list kids = operands(l, cursor);
    CXCursor callee = kids.at[0];
    while (callee.kind == CXCursor_UnexposedExpr && operands(l, callee).count == 1)
        callee = operands(l, callee).at[0];
    const CXCursor declaration = clang_getCursorReferenced(callee);
    if (callee.kind != CXCursor_DeclRefExpr || declaration.kind != CXCursor_FunctionDecl)
        return lower_all(l, N_CALL, cursor);
    struct node *target = make(l, N_FUNCTION, NULL, NULL), *call = make(l, N_CALL, target, NULL);
    target->function = function_of(l->program, declaration);
    if (strstr(target->function->name, "setjmp") != NULL)
        return give_up(l);
    call->site = site_of(l, cursor, callee, target->function->name);
    for (size_t i = 1; i < kids.count; i++) {
        add(l, call, lower(l, kids.at[i]));
        call->site->is_pure &= is_pure(call->kids.at[i]);
    }
    return call;
}

static struct node *lower_expression(struct lowering *l, CXCursor cursor)
{
    if (cursor_is_lvalue(l->program, cursor))
        return lower_load(l, cursor_without_parentheses(l->arena, cursor));
    double value;
    switch (cursor.kind) {
    case CXCursor_DeclRefExpr:
        if (clang_getCursorReferenced(cursor).kind == CXCursor_FunctionDecl) {
            struct node *node = make(l, N_FUNCTION, NULL, NULL);
            node->function = function_of(l->program, clang_getCursorReferenced(cursor));
            node->function->has_unknown_callers = true;
            return node;
        }
        /* fall through */
    case CXCursor_IntegerLiteral:
    case CXCursor_FloatingLiteral:
    case CXCursor_CharacterLiteral:
    case CXCursor_UnaryExpr:
        return cursor_constant(cursor, &value) ? number(l, value) : make(l, N_OPAQUE, NULL, NULL);
    case CXCursor_StringLiteral:
        return find_variable(l, cursor);
    case CXCursor_ImaginaryLiteral:
        return make(l, N_OPAQUE, NULL, NULL);
    case CXCursor_MemberRefExpr:
        return lower_load(l, cursor);
    case CXCursor_ParenExpr:
        return lower(l, cursor_without_parentheses(l->arena, cursor));
    case CXCursor_CStyleCastExpr: {
        const cursor_list kids = operands(l, cursor);
        return make(l, N_CAST, lower(l, kids.at[kids.count - 1]), NULL);
    }
    case CXCursor_UnexposedExpr: {
        /* An implicit cast has the extent of its operand. The rest are atomics, va_arg and such. */
        const cursor_list kids = operands(l, cursor);
        const bool is_cast =
            kids.count == 1 &&
            clang_equalRanges(clang_getCursorExtent(cursor), clang_getCursorExtent(kids.at[0]));
        if (kids.count > 1 &&
            clang_equalRanges(clang_getCursorExtent(kids.at[0]), clang_getCursorExtent(kids.at[1])))
            return give_up(l); /* a ?: b, of which libclang lists a several times */
        return lower_all(l, is_cast ? N_CAST : N_ANYTHING, cursor);
    }
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
        return lower_binary(l, cursor);
    case CXCursor_UnaryOperator:
        return lower_unary(l, cursor);
    case CXCursor_ConditionalOperator:
        return lower_all(l, N_CHOICE, cursor);
    case CXCursor_CallExpr:
        return lower_call(l, cursor);
    case CXCursor_StmtExpr:
        /* Its value would be lost with the block's variables. */
        return clang_getCursorType(cursor).kind == CXType_Void ? lower_all(l, N_SEQUENCE, cursor)
                                                               : give_up(l);
    default:
        return give_up(l);
    }
}

static struct node *lower_declaration(struct lowering *l, CXCursor cursor)
{
    const CXCursor value = clang_Cursor_getVarDeclInitializer(cursor);
    const CXType type = clang_getCursorType(cursor);
    if (clang_Cursor_hasVarDeclGlobalStorage(cursor)) {
        /* Only to find the functions whose addresses it takes. */
        if (!clang_Cursor_isNull(value))
            (void)initialise(l, find_variable(l, cursor), type, value);
        return NULL;
    }
    const cursor_list children = cursor_children(l->arena, cursor);
    LIST_FOREACH (child, children)
        if (clang_isAttribute(child->kind) &&
            strstr(cursor_first_token(l->program, *child), "cleanup"))
            return give_up(l);
    struct node *address = new_local(l, cursor);
    return clang_Cursor_isNull(value) ? lower_all(l, N_OPAQUE, cursor)
                                      : initialise(l, address, type, value);
}

static struct node *lower_block(struct lowering *l, CXCursor cursor);

/* libclang leaves out the clauses that a `for` lacks, so the semicolons before each are counted. */
static void lower_for(struct lowering *l, CXCursor cursor)
{
    const cursor_list kids = operands(l, cursor);
    struct node *nothing = make(l, N_SEQUENCE, NULL, NULL);
    struct node *clauses[3] = {nothing, number(l, 1), nothing};
    struct position after = cursor_begin(cursor);
    size_t slot = 0;
    for (size_t i = 0; i + 1 < kids.count; i++) {
        const char *gap = text_between(l->program, after, cursor_begin(kids.at[i]));
        l->failed |= kids.count < 4 && i == 0 && strncmp(gap, "for(", 4) != 0;
        for (; *gap != '\0'; gap++)
            slot += *gap == ';';
        slot = kids.count == 4 ? i : slot;
        clauses[slot % 3] = lower(l, kids.at[i]);
        slot += kids.at[i].kind == CXCursor_DeclStmt;
        after = cursor_end(kids.at[i]);
    }
    struct node *loop = make(l, N_LOOP, clauses[1], lower_block(l, kids.at[kids.count - 1]));
    add(l, add(l, loop, clauses[2]), number(l, 1));
    const struct node *step = clauses[2];
    if (step->kind == N_UPDATE && step->kids.at[1]->kind == N_CONSTANT &&
        step->kids.at[1]->number == 1)
        loop->variable = step->kids.at[0]->variable;
    add(l, add(l, l->block, clauses[0]), loop);
}

/* The body of a loop or a branch is a block even without braces. */
static struct node *lower_block(struct lowering *l, CXCursor cursor)
{
    struct node *outer = l->block, *block = make(l, N_BLOCK, NULL, NULL);
    block->at = cursor_end(cursor);
    block->at.column--;
    l->block = block;
    if (cursor.kind == CXCursor_ForStmt)
        lower_for(l, cursor);
    else if (cursor.kind == CXCursor_CompoundStmt)
        block->kids = lower_all(l, N_SEQUENCE, cursor)->kids;
    else
        add(l, block, lower(l, cursor));
    l->block = outer;
    return block;
}

static struct node *lower_jump(struct lowering *l, CXCursor cursor)
{
    const bool is_label = cursor.kind == CXCursor_LabelStmt;
    struct node *node = make(l, is_label ? N_LABEL : N_GOTO, NULL, NULL);
    const CXCursor named = is_label ? cursor : cursor_children(l->arena, cursor).at[0];
    node->label = string_of(l->arena, clang_getCursorSpelling(named));
    if (name_index(&l->labels, node->label) >= 0) /* a jump backwards */
        return give_up(l);
    const int first = name_index(&l->gotos, node->label);
    if (is_label && first >= 0 && (size_t)first < l->gotos_before_loop) /* or into a loop */
        return give_up(l);
    if (is_label)
        APPEND(l->arena, l->labels, node->label);
    else
        APPEND(l->arena, l->gotos, node->label);
    return is_label ? make(l, N_SEQUENCE, node, lower_all(l, N_SEQUENCE, cursor)) : node;
}

static struct node *lower_statement(struct lowering *l, CXCursor cursor)
{
    struct node *node = make(l, N_SEQUENCE, NULL, NULL);
    const cursor_list kids = cursor_children(l->arena, cursor);
    switch (cursor.kind) {
    case CXCursor_CompoundStmt:
    case CXCursor_ForStmt:
        return lower_block(l, cursor);
    case CXCursor_DeclStmt:
        LIST_FOREACH (kid, kids)
            if (kid->kind == CXCursor_VarDecl)
                add(l, node, lower_declaration(l, *kid));
        return node;
    case CXCursor_IfStmt:
    case CXCursor_WhileStmt: {
        const bool is_loop = cursor.kind == CXCursor_WhileStmt;
        struct node *head = make(l, is_loop ? N_LOOP : N_CHOICE, lower(l, kids.at[0]), NULL);
        add(l, head, lower_block(l, kids.at[1]));
        add(l, head, kids.count == 3 ? lower_block(l, kids.at[2]) : node);
        return add(l, head, is_loop ? number(l, 1) : NULL);
    }
    case CXCursor_DoStmt: {
        struct node *loop = make(l, N_LOOP, number(l, 1), lower_block(l, kids.at[0]));
        return add(l, add(l, loop, node), lower(l, kids.at[1]));
    }
    case CXCursor_SwitchStmt:
        return lower_all(l, N_SWITCH, cursor);
    case CXCursor_CaseStmt:
    case CXCursor_DefaultStmt: {
        double value;
        const bool is_known = kids.count == 2 && cursor_constant(kids.at[0], &value);
        add(l, node,
            make(l, cursor.kind == CXCursor_CaseStmt ? N_CASE : N_DEFAULT,
                 is_known ? number(l, value) : NULL, NULL));
        return add(l, node, lower(l, kids.at[kids.count - 1]));
    }
    case CXCursor_BreakStmt:
    case CXCursor_ContinueStmt:
        return make(l, cursor.kind == CXCursor_BreakStmt ? N_BREAK : N_CONTINUE, NULL, NULL);
    case CXCursor_ReturnStmt:
        node = lower_all(l, N_RETURN, cursor);
        node->at = cursor_begin(cursor);
        return node;
    case CXCursor_GotoStmt:
    case CXCursor_LabelStmt:
        return lower_jump(l, cursor);
    case CXCursor_NullStmt:
    case CXCursor_UnexposedStmt: /* one with attributes */
        return lower_all(l, N_SEQUENCE, cursor);
    default:
        return give_up(l);
    }
}

static struct node *lower(struct lowering *l, CXCursor cursor)
{
    if (l->depth == DEEPEST_NESTING)
        return give_up(l);
    const size_t outer = l->gotos_before_loop;
    if (cursor.kind == CXCursor_ForStmt || cursor.kind == CXCursor_WhileStmt ||
        cursor.kind == CXCursor_DoStmt)
        l->gotos_before_loop = l->gotos.count;
    l->depth++;
    struct node *node = clang_isExpression(cursor.kind)
                            ? typed(l, lower_expression(l, cursor), clang_getCursorType(cursor))
                            : lower_statement(l, cursor);
    l->depth--;
    l->gotos_before_loop = outer;
    return node;
}

/* A change must also be right for a build that takes the other side of an #if. */
static bool has_skipped_text(const struct c_program *program, CXCursor function)
{
    const struct position begin = cursor_begin(function), end = cursor_end(function);
    for (unsigned i = 0; i < program->skipped->count; i++) {
        const struct position at = position_of(clang_getRangeStart(program->skipped->ranges[i]));
        if (clang_File_isEqual(at.file, end.file) && begin.offset < at.offset &&
            at.offset < end.offset)
            return true;
    }
    return false;
}

static void lower_function(struct c_program *program, struct function *function)
{
    struct lowering l = {program, &program->arena, .function = function};
    l.block = make(&l, N_BLOCK, NULL, NULL);
    for (int i = 0; i < clang_Cursor_getNumArguments(function->cursor); i++) {
        const CXCursor parameter = clang_Cursor_getArgument(function->cursor, (unsigned)i);
        APPEND(l.arena, function->parameters,
               typed(&l, new_local(&l, parameter), clang_getCursorType(parameter)));
    }
    const cursor_list kids = operands(&l, function->cursor);
    struct node *body = kids.count > 0 ? lower(&l, kids.at[kids.count - 1]) : give_up(&l);
    l.failed |= has_skipped_text(program, function->cursor);
    function->body = l.failed ? NULL : body;
    program->has_hidden_calls |= l.failed;
}

void lower_program(struct c_program *program)
{
    const cursor_list all =
        cursor_children(&program->arena, clang_getTranslationUnitCursor(program->unit));
    LIST_FOREACH (cursor, all) {
        if (clang_Location_isInSystemHeader(clang_getCursorLocation(*cursor)))
            continue;
        if (cursor->kind == CXCursor_VarDecl) {
            struct lowering l = {program, .arena = &program->arena};
            l.block = make(&l, N_BLOCK, NULL, NULL);
            (void)lower_declaration(&l, *cursor);
            program->has_hidden_calls |= l.failed;
        } else if (cursor->kind == CXCursor_FunctionDecl && clang_isCursorDefinition(*cursor)) {
            const bool is_public = clang_getCursorLinkage(*cursor) == CXLinkage_External;
            if (is_public || clang_File_isEqual(cursor_end(*cursor).file, program->file))
                function_of(program, *cursor)->has_unknown_callers |= is_public;
        }
    }
    for (size_t i = 0; i < program->functions.count; i++)
        if (program->functions.at[i]->is_defined && program->functions.at[i]->procedure == NULL)
            lower_function(program, program->functions.at[i]);
}
