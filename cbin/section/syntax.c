#include "syntax.h"

#include "tool.h"

#include <stdlib.h>

_Noreturn void refuse(const char *why)
{
    fputs("{\"why\":", stdout);
    json_string(stdout, why);
    puts("}");
    exit(finish_output());
}

const char *name_of(CXCursor cursor)
{
    return clang_getCString(clang_getCursorSpelling(cursor));
}

bool holds(const struct cursors *list, CXCursor cursor)
{
    for (size_t i = 0; i < list->count; i++)
        if (clang_equalCursors(list->items[i], cursor))
            return true;
    return false;
}

bool add_new(struct cursors *list, CXCursor cursor)
{
    if (holds(list, cursor))
        return false;
    list->items = resize(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = cursor;
    return true;
}

struct pick {
    int index, count;
    CXCursor found;
};

static enum CXChildVisitResult pick_child(CXCursor cursor, CXCursor parent, CXClientData data)
{
    (void)parent;
    struct pick *pick = data;
    if (pick->count++ == pick->index || pick->index < 0)
        pick->found = cursor;
    return CXChildVisit_Continue;
}

CXCursor child(CXCursor parent, int index)
{
    struct pick pick = {index, 0, clang_getNullCursor()};
    clang_visitChildren(parent, pick_child, &pick);
    return pick.found;
}

CXCursor bare(CXCursor cursor)
{
    while (cursor.kind == CXCursor_ParenExpr || cursor.kind == CXCursor_UnexposedExpr)
        cursor = child(cursor, 0);
    return cursor;
}

CXType type_of(CXCursor cursor)
{
    return clang_getCanonicalType(clang_getCursorType(cursor));
}

bool points_to(CXCursor pointer, CXCursor target)
{
    return clang_equalTypes(clang_getPointeeType(type_of(pointer)), type_of(target));
}

CXCursor declaration_of(CXCursor access)
{
    return clang_getCanonicalCursor(clang_getCursorReferenced(access));
}

bool is_real(CXCursor cursor)
{
    enum CXTypeKind kind = type_of(cursor).kind;
    return kind == CXType_Float || kind == CXType_Double || kind == CXType_LongDouble;
}

bool is_scalar(CXCursor cursor)
{
    enum CXTypeKind kind = type_of(cursor).kind;
    return is_real(cursor) || kind == CXType_Pointer || kind == CXType_Enum ||
           (kind >= CXType_Bool && kind <= CXType_LongLong);
}

unsigned offset_of(CXSourceLocation location)
{
    unsigned offset = 0;
    clang_getExpansionLocation(location, NULL, NULL, NULL, &offset);
    return offset;
}

unsigned start_of(CXCursor cursor)
{
    return offset_of(clang_getRangeStart(clang_getCursorExtent(cursor)));
}

unsigned end_of(CXCursor cursor)
{
    return offset_of(clang_getRangeEnd(clang_getCursorExtent(cursor)));
}

CXTranslationUnit parse(const char *file, char **arguments, int count)
{
    CXTranslationUnit unit = clang_parseTranslationUnit(
        clang_createIndex(0, 0), file, (const char *const *)arguments, count, NULL, 0, 0);
    if (!unit)
        refuse("libclang cannot read its file");
    for (unsigned i = 0; i < clang_getNumDiagnostics(unit); i++) {
        CXDiagnostic diagnostic = clang_getDiagnostic(unit, i);
        if (clang_getDiagnosticSeverity(diagnostic) >= CXDiagnostic_Error)
            refuse(format_text("libclang cannot read its file: %s",
                               clang_getCString(clang_getDiagnosticSpelling(diagnostic))));
    }
    return unit;
}
