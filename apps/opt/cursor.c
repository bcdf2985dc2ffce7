#include "cursor.h"

#include <ctype.h>
#include <string.h>

struct cursor_collector {
    struct arena *arena;
    cursor_list list;
};

static enum CXVisitorResult collect_field(CXCursor cursor, void *arg)
{
    struct cursor_collector *collector = arg;
    APPEND(collector->arena, collector->list, cursor);
    return CXVisit_Continue;
}

static enum CXChildVisitResult collect_child(CXCursor cursor, CXCursor parent, void *arg)
{
    (void)parent;
    (void)collect_field(cursor, arg);
    return CXChildVisit_Continue;
}

cursor_list cursor_children(struct arena *arena, CXCursor cursor)
{
    struct cursor_collector collector = {.arena = arena};
    clang_visitChildren(cursor, collect_child, &collector);
    return collector.list;
}

cursor_list type_fields(struct arena *arena, CXType type)
{
    struct cursor_collector collector = {.arena = arena};
    clang_Type_visitFields(type, collect_field, &collector);
    return collector.list;
}

const char *string_of(struct arena *arena, CXString string)
{
    const char *text = clang_getCString(string);
    text = text == NULL ? "" : arena_text(arena, text, strlen(text));
    clang_disposeString(string);
    return text;
}

struct position position_of(CXSourceLocation location)
{
    struct position at;
    clang_getFileLocation(location, &at.file, &at.line, &at.column, &at.offset);
    return at;
}

struct position cursor_begin(CXCursor cursor)
{
    return position_of(clang_getRangeStart(clang_getCursorExtent(cursor)));
}

struct position cursor_end(CXCursor cursor)
{
    return position_of(clang_getRangeEnd(clang_getCursorExtent(cursor)));
}

bool type_is_named(struct c_program *program, CXType type, const name_list *names)
{
    for (;;) {
        const CXCursor declaration = clang_getTypeDeclaration(type);
        if (name_index(names, string_of(&program->arena, clang_getCursorSpelling(declaration))) >=
            0)
            return true;
        if (declaration.kind != CXCursor_TypedefDecl)
            return false;
        type = clang_getTypedefDeclUnderlyingType(declaration);
    }
}

bool type_is_array(CXType type)
{
    return clang_getArrayElementType(clang_getCanonicalType(type)).kind != CXType_Invalid;
}

static bool is_function(CXType type)
{
    return type.kind == CXType_FunctionProto || type.kind == CXType_FunctionNoProto;
}

struct c_shape shape_of(struct c_program *program, CXType written)
{
    const CXType type = clang_getCanonicalType(written);
    if (type.kind == CXType_Invalid || type.kind == CXType_Void)
        return (struct c_shape){NOTHING, .size = -1};
    if (type.kind == CXType_Pointer || type_is_array(type) || is_function(type)) {
        const CXType pointee = type.kind == CXType_Pointer ? clang_getPointeeType(type)
                               : is_function(type)         ? type
                                                           : clang_getArrayElementType(type);
        const bool is_const = clang_isConstQualifiedType(pointee) ||
                              (type_is_array(type) && clang_isConstQualifiedType(type));
        return (struct c_shape){POINTER,
                                .points_to_const = is_const,
                                .points_to_function = is_function(pointee),
                                .points_to_record = pointee.kind == CXType_Record,
                                .size = sizeof(void *),
                                .pointee_size = (long)clang_Type_getSizeOf(pointee)};
    }
    struct c_shape shape = {NOTHING, .size = (long)clang_Type_getSizeOf(type)};
    if (type.kind == CXType_Record) {
        shape.class = type_is_named(program, written, &program->notes->handles) ? HANDLE : RECORD;
    } else if (type.kind >= CXType_Float && type.kind <= CXType_LongDouble) {
        shape.class = REAL;
    } else if (type.kind == CXType_Enum ||
               (type.kind >= CXType_Bool && type.kind <= CXType_Int128)) {
        shape.class = INTEGER;
        shape.is_bool = type.kind == CXType_Bool;
        shape.is_signed = type.kind >= CXType_Char_S && type.kind <= CXType_Int128;
    }
    return shape;
}

const char *cursor_first_token(struct c_program *program, CXCursor cursor)
{
    const CXSourceLocation start = clang_getRangeStart(clang_getCursorExtent(cursor));
    CXToken *tokens;
    unsigned count;
    clang_tokenize(program->unit, clang_getRange(start, start), &tokens, &count);
    const char *text =
        count == 0 ? ""
                   : string_of(&program->arena, clang_getTokenSpelling(program->unit, *tokens));
    clang_disposeTokens(program->unit, tokens, count);
    return text;
}

const char *text_between(struct c_program *program, struct position from, struct position to)
{
    if (from.file == NULL || !clang_File_isEqual(from.file, to.file))
        return "";
    const char *text = clang_File_isEqual(from.file, program->file)
                           ? program->text
                           : clang_getFileContents(program->unit, from.file, NULL);
    char kept[8];
    size_t count = 0;
    for (unsigned i = from.offset; text != NULL && i < to.offset; i++) {
        if (text[i] == '/' && (text[i + 1] == '*' || text[i + 1] == '/')) {
            const char *close = text[i + 1] == '*' ? "*/" : "\n",
                       *end = strstr(text + i + 2, close);
            i = end == NULL ? to.offset : (unsigned)(end - text) + (unsigned)strlen(close) - 1;
        } else if (count == sizeof kept) {
            return "";
        } else if (!isspace((unsigned char)text[i])) {
            kept[count++] = text[i];
        }
    }
    return arena_text(&program->arena, kept, count);
}

CXCursor cursor_without_parentheses(struct arena *arena, CXCursor cursor)
{
    while (cursor.kind == CXCursor_ParenExpr)
        cursor = cursor_children(arena, cursor).at[0];
    return cursor;
}

bool cursor_is_lvalue(struct c_program *program, CXCursor cursor)
{
    cursor = cursor_without_parentheses(&program->arena, cursor);
    switch (cursor.kind) {
    case CXCursor_DeclRefExpr: {
        const enum CXCursorKind kind = clang_getCursorReferenced(cursor).kind;
        return kind == CXCursor_VarDecl || kind == CXCursor_ParmDecl;
    }
    case CXCursor_MemberRefExpr: {
        const CXCursor base = cursor_children(&program->arena, cursor).at[0];
        return clang_getCanonicalType(clang_getCursorType(base)).kind != CXType_Record ||
               cursor_is_lvalue(program, base);
    }
    case CXCursor_UnaryOperator:
        return strcmp(cursor_first_token(program, cursor), "*") == 0;
    default:
        return cursor.kind == CXCursor_ArraySubscriptExpr ||
               cursor.kind == CXCursor_CompoundLiteralExpr;
    }
}

bool cursor_constant(CXCursor cursor, double *out)
{
    CXEvalResult result = clang_Cursor_Evaluate(cursor);
    if (result == NULL)
        return false;
    bool is_exact = clang_EvalResult_getKind(result) == CXEval_Float;
    if (is_exact) {
        *out = clang_EvalResult_getAsDouble(result);
    } else if (clang_EvalResult_getKind(result) == CXEval_Int) {
        *out = clang_EvalResult_isUnsignedInt(result)
                   ? (double)clang_EvalResult_getAsUnsigned(result)
                   : (double)clang_EvalResult_getAsLongLong(result);
        is_exact = *out > -0x1p53 && *out < 0x1p53;
    }
    clang_EvalResult_dispose(result);
    return is_exact;
}
