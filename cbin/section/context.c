/* Pan and Eigenmann's context-variable analysis (their Figure 1), on libclang. Every definition of
 * a variable is taken to reach every use, which can only add to the context. Calls within the file
 * are followed: arguments define parameters, and return statements define the call. */
#include "syntax.h"
#include "tool.h"
#include "words.h"

#include <string.h>

static const char usage[] =
    "usage: peak-context FUNCTION FILE [COMPILER ARGUMENT]...\n"
    "Finds the inputs that decide the control flow of a C function. Prints\n"
    "  {\"body\": offset of its opening brace, \"variables\": [{\"text\", \"guard\", \"real\"}]}\n"
    "where `guard` is a pointer that `text` reads through; or {\"why\": ...} if one of the inputs\n"
    "is not a scalar.\n";

/* A null `value` stands for a write that cannot be followed. */
struct definition {
    CXCursor variable, value;
};

static CXCursor section;
static struct definition *definitions;
static size_t definition_count;
static struct cursors controls, done, scanned;
static struct cursors moved; /* themselves assigned, and not only their elements */
static struct words texts, guards, reals;

static bool is_access(CXCursor cursor)
{
    return cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_MemberRefExpr ||
           cursor.kind == CXCursor_ArraySubscriptExpr ||
           (cursor.kind == CXCursor_UnaryOperator && points_to(child(cursor, 0), cursor));
}

/* libclang does not name operators, but in C only =, ++, -- and & leave an operand unconverted. */
static bool is_lvalue(CXCursor cursor)
{
    while (cursor.kind == CXCursor_ParenExpr)
        cursor = child(cursor, 0);
    return is_access(cursor) && clang_getCursorReferenced(cursor).kind != CXCursor_EnumConstantDecl;
}

/* The variable or field that an access names, or whose elements it reaches. */
static CXCursor variable_of(CXCursor access)
{
    while (!clang_Cursor_isNull(access) && access.kind != CXCursor_DeclRefExpr &&
           access.kind != CXCursor_MemberRefExpr)
        access = child(access, 0);
    return declaration_of(access);
}

static void define(CXCursor variable, CXCursor value)
{
    definitions = resize(definitions, definition_count + 1, sizeof *definitions);
    definitions[definition_count++] = (struct definition){variable, value};
}

static void scan_function(CXCursor function);

static void scan_call(CXCursor call)
{
    CXCursor callee = clang_getCursorReferenced(call), body = clang_getCursorDefinition(callee);
    if (callee.kind != CXCursor_FunctionDecl)
        refuse("it calls through a pointer");
    bool library = clang_Location_isInSystemHeader(clang_getCursorLocation(callee)) ||
                   starts_with(name_of(callee), "__builtin_");
    if (!library && clang_Cursor_isNull(body))
        refuse(format_text("it calls %s, which is in another file", name_of(callee)));
    for (int i = 0; i < clang_Cursor_getNumArguments(call); i++) {
        CXCursor argument = clang_Cursor_getArgument(call, (unsigned)i);
        if (!library)
            define(clang_Cursor_getArgument(body, (unsigned)i), argument);
        else if (type_of(argument).kind == CXType_ULong) /* a size, as in memcpy */
            add_new(&controls, argument);
    }
    if (!library)
        scan_function(body);
}

static enum CXChildVisitResult scan(CXCursor cursor, CXCursor parent, CXClientData function)
{
    (void)parent;
    CXCursor first = child(cursor, 0), last = child(cursor, -1);
    switch (cursor.kind) {
    case CXCursor_IfStmt:
    case CXCursor_WhileStmt:
    case CXCursor_SwitchStmt:
    case CXCursor_ConditionalOperator:
    case CXCursor_IndirectGotoStmt:
        add_new(&controls, first);
        break;
    case CXCursor_DoStmt:
        add_new(&controls, last);
        break;
    case CXCursor_ForStmt:
        for (int i = 0; !clang_Cursor_isNull(child(cursor, i + 1)); i++)
            add_new(&controls, child(cursor, i));
        break;
    case CXCursor_VarDecl:
        if (clang_isExpression(last.kind))
            define(cursor, last);
        break;
    case CXCursor_ReturnStmt:
        if (!clang_Cursor_isNull(first))
            define(clang_getCanonicalCursor(*(CXCursor *)function), first);
        break;
    case CXCursor_BinaryOperator:
    case CXCursor_CompoundAssignOperator:
    case CXCursor_UnaryOperator:
        if (is_lvalue(first)) {
            bool address = cursor.kind == CXCursor_UnaryOperator && points_to(cursor, first);
            define(variable_of(first), address ? clang_getNullCursor() : last);
            if (bare(first).kind == CXCursor_DeclRefExpr)
                add_new(&moved, variable_of(first));
        }
        break;
    case CXCursor_CallExpr:
        scan_call(cursor);
        break;
    default:
        break;
    }
    return CXChildVisit_Recurse;
}

static void scan_function(CXCursor function)
{
    if (add_new(&scanned, function))
        clang_visitChildren(child(function, -1), scan, &function);
}

static bool is_input(CXCursor variable)
{
    CXCursor owner = clang_getCursorSemanticParent(variable);
    if (variable.kind == CXCursor_ParmDecl)
        return clang_equalCursors(owner, section);
    if (variable.kind != CXCursor_VarDecl || !clang_Cursor_hasVarDeclGlobalStorage(variable))
        return false;
    if (owner.kind == CXCursor_FunctionDecl)
        refuse(format_text("its control flow depends on the local static %s", name_of(variable)));
    return true;
}

/* The input that `variable` always equals: itself, or what every call passes for it. */
static CXCursor origin_of(CXCursor variable, int patience)
{
    if (holds(&moved, variable))
        return clang_getNullCursor();
    if (is_input(variable))
        return variable;
    CXCursor origin = clang_getNullCursor();
    for (size_t i = 0; i < definition_count && patience > 0; i++) {
        if (!clang_equalCursors(definitions[i].variable, variable))
            continue;
        CXCursor value = bare(definitions[i].value);
        if (value.kind != CXCursor_DeclRefExpr)
            return clang_getNullCursor();
        CXCursor found = origin_of(declaration_of(value), patience - 1);
        if (clang_Cursor_isNull(found) ||
            (!clang_Cursor_isNull(origin) && !clang_equalCursors(origin, found)))
            return clang_getNullCursor();
        origin = found;
    }
    return origin;
}

/* C text for a fixed place in memory, valid on entry to the section; NULL if the place varies. */
static const char *path_of(CXCursor access, const char **guard)
{
    if (access.kind == CXCursor_DeclRefExpr) {
        CXCursor origin = origin_of(declaration_of(access), 8);
        return clang_Cursor_isNull(origin) ? NULL : name_of(origin);
    }
    CXCursor base = bare(child(access, 0));
    const char *path = is_access(access) && is_access(base) ? path_of(base, guard) : NULL;
    if (!path)
        return NULL;
    bool pointer = type_of(base).kind == CXType_Pointer;
    if (pointer)
        *guard = **guard ? format_text("%s && %s", *guard, path) : path;
    if (access.kind == CXCursor_MemberRefExpr)
        return format_text("%s%s%s", path, pointer ? "->" : ".", name_of(access));
    if (access.kind == CXCursor_UnaryOperator)
        return format_text("%s[0]", path);
    CXEvalResult index = clang_Cursor_Evaluate(child(access, 1));
    if (!index || clang_EvalResult_getKind(index) != CXEval_Int)
        return NULL;
    return format_text("%s[%lld]", path, clang_EvalResult_getAsLongLong(index));
}

static void add_to_context(CXCursor access, const char *text, const char *guard)
{
    if (!text || !is_scalar(access))
        refuse(format_text("its control flow depends on the contents of %s, which is not a scalar",
                           name_of(variable_of(access))));
    for (size_t i = 0; i < texts.count; i++)
        if (strcmp(texts.items[i], text) == 0)
            return;
    words_add(&texts, text);
    words_add(&guards, guard);
    words_add(&reals, is_real(access) ? "true" : "false");
}

static void follow(CXCursor expression);

static void follow_definitions(CXCursor variable)
{
    if (!add_new(&done, variable))
        return;
    for (size_t i = 0; i < definition_count; i++) {
        if (!clang_equalCursors(definitions[i].variable, variable))
            continue;
        if (clang_Cursor_isNull(definitions[i].value))
            refuse(format_text("its control flow depends on %s, whose address is taken",
                               name_of(variable)));
        follow(definitions[i].value);
    }
}

/* The paper's GetStmtContextSet, for each variable that `expression` uses. */
static void follow(CXCursor expression)
{
    if (expression.kind == CXCursor_UnaryExpr) /* sizeof */
        return;
    if (expression.kind == CXCursor_DeclRefExpr) {
        CXCursor variable = declaration_of(expression);
        if (variable.kind == CXCursor_FunctionDecl &&
            clang_getNumArgTypes(clang_getCursorType(variable)) <= 0 &&
            clang_Cursor_isNull(clang_getCursorDefinition(variable)))
            refuse(format_text("its control flow depends on %s()", name_of(variable)));
        if (is_input(variable))
            add_to_context(expression, name_of(variable), "");
        follow_definitions(variable);
    } else if (is_access(expression)) {
        const char *guard = "", *text = path_of(expression, &guard);
        add_to_context(expression, text, guard);
        follow_definitions(variable_of(expression));
    } else {
        for (int i = 0; !clang_Cursor_isNull(child(expression, i)); i++)
            follow(child(expression, i));
    }
}

static enum CXChildVisitResult find_section(CXCursor cursor, CXCursor parent, CXClientData name)
{
    (void)parent;
    if (cursor.kind == CXCursor_FunctionDecl && clang_isCursorDefinition(cursor) &&
        strcmp(name_of(cursor), name) == 0)
        section = cursor;
    return CXChildVisit_Continue;
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc < 3)
        die("expected a function and a file; see --help");
    CXTranslationUnit unit = parse(argv[2], argv + 3, argc - 3);
    section = clang_getNullCursor();
    clang_visitChildren(clang_getTranslationUnitCursor(unit), find_section, argv[1]);
    CXSourceLocation brace = clang_getCursorLocation(child(section, -1));
    if (clang_Cursor_isNull(section) || !clang_Location_isFromMainFile(brace))
        refuse("it is defined in a header or by a macro");

    scan_function(section);
    for (size_t i = 0; i < controls.count; i++)
        follow(controls.items[i]);
    printf("{\"body\":%u,\"variables\":[", start_of(child(section, -1)));
    for (size_t i = 0; i < texts.count; i++) {
        printf("%s{\"text\":", i ? "," : "");
        json_string(stdout, texts.items[i]);
        fputs(",\"guard\":", stdout);
        json_string(stdout, guards.items[i]);
        printf(",\"real\":%s}", reals.items[i]);
    }
    puts("]}");
    return finish_output();
}
