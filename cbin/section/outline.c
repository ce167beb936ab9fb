/* Makes loops into functions, so that they can be sections (Pan and Eigenmann, section 4.1).
 * A scalar goes in by value, and so can stay in a register; if the loop may change it, it is copied
 * back at the end. Any other variable is reached through a pointer. */
#include "syntax.h"
#include "tool.h"
#include "words.h"

#include <stdlib.h>

static const char usage[] =
    "usage: peak-outline NAMES COPY FILE [COMPILER ARGUMENT]...\n"
    "Writes to COPY the C file with loops made into functions, called FUNCTION_loop_LINE. NAMES,\n"
    "separated by spaces, are such loops, or functions all of whose loops are meant. A loop that\n"
    "cannot be moved, as with `return` in it, stays. Prints {\"loops\": {name: its function}} and\n"
    "\"starts\", the offset of each function's definition; or {\"why\": ...}.\n";

struct loop {
    const char *name;
    CXCursor function;
    unsigned start, end;
    struct cursors inputs;  /* the function's variables that it uses */
    struct cursors changed; /* those that it does more than read */
    struct cursors hidden;  /* those that it names where the text cannot be changed */
    bool stuck;
};

static const char *names, *source;
static struct loop *loops;
static size_t loop_count;
static struct words loop_names; /* of every loop, wanted or not */
static struct cursors aliased;  /* variables whose address is kept */
static CXCursor *variable_at;   /* by offset: the variable that is named there */

static bool is_within(unsigned offset, const struct loop *loop)
{
    return offset >= loop->start && offset < loop->end;
}

static unsigned line_of(unsigned offset)
{
    unsigned line = 1;
    for (unsigned i = 0; i < offset; i++)
        line += source[i] == '\n';
    return line;
}

static bool is_by_pointer(CXCursor variable)
{
    bool decays =
        variable.kind == CXCursor_ParmDecl && clang_getArrayElementType(type_of(variable)).kind;
    return !(is_scalar(variable) || decays) || holds(&aliased, variable) ||
           clang_Cursor_hasVarDeclGlobalStorage(variable) == 1 ||
           clang_isVolatileQualifiedType(type_of(variable));
}

static bool is_copied_back(const struct loop *loop, CXCursor variable)
{
    return holds(&loop->changed, variable) && !is_by_pointer(variable) &&
           !clang_isConstQualifiedType(type_of(variable));
}

static void use(struct loop *loop, CXCursor reference);

/* What a variable's type mentions, such as the length of an array, must go with it. */
static enum CXChildVisitResult scan_type(CXCursor cursor, CXCursor parent, CXClientData data)
{
    struct loop *loop = data;
    if (parent.kind == CXCursor_VarDecl &&
        clang_equalCursors(cursor, clang_Cursor_getVarDeclInitializer(parent)))
        return CXChildVisit_Break;
    loop->stuck |= cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_UnionDecl ||
                   cursor.kind == CXCursor_EnumDecl;
    if (cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_TypeRef)
        use(loop, cursor);
    return CXChildVisit_Recurse;
}

static void use(struct loop *loop, CXCursor reference)
{
    CXCursor target = clang_getCursorReferenced(reference);
    CXSourceLocation declared = clang_getCursorLocation(target);
    CXFile file = NULL, own_file = NULL;
    unsigned at = 0;
    clang_getExpansionLocation(declared, &file, NULL, NULL, &at);
    clang_getExpansionLocation(clang_getCursorLocation(loop->function), &own_file, NULL, NULL,
                               NULL);
    if (!clang_File_isEqual(file, own_file) || at < start_of(loop->function) ||
        at >= end_of(loop->function) || is_within(at, loop) ||
        clang_equalCursors(target, loop->function))
        return;
    if (target.kind != CXCursor_VarDecl && target.kind != CXCursor_ParmDecl) {
        loop->stuck = true; /* a type or constant that is known only in the function */
        return;
    }
    if (!holds(&loop->inputs, target))
        clang_visitChildren(target, scan_type, loop);
    add_new(&loop->inputs, target);
    clang_getFileLocation(clang_getCursorLocation(reference), NULL, NULL, NULL, &at);
    if (is_within(at, loop) && starts_with(source + at, name_of(target)))
        variable_at[at] = target;
    else
        add_new(&loop->hidden, target);
}

/* Visits the loop's whole function. */
static enum CXChildVisitResult scan(CXCursor cursor, CXCursor parent, CXClientData data)
{
    struct loop *loop = data;
    bool inside = is_within(start_of(cursor), loop);
    /* An argument is taken not to outlive its call. If it does, the program's output tells. */
    if (cursor.kind == CXCursor_UnaryOperator && points_to(cursor, child(cursor, 0)) &&
        parent.kind != CXCursor_CallExpr)
        add_new(&aliased, clang_getCursorReferenced(bare(child(cursor, 0))));
    if (cursor.kind == CXCursor_LabelRef)
        loop->stuck |= inside != is_within(start_of(clang_getCursorReferenced(cursor)), loop);
    if (!inside)
        return CXChildVisit_Recurse;
    loop->stuck |= cursor.kind == CXCursor_ReturnStmt || cursor.kind == CXCursor_IndirectGotoStmt ||
                   (cursor.kind == CXCursor_CallExpr &&
                    is_listed(name_of(cursor),
                              "setjmp _setjmp __sigsetjmp sigsetjmp alloca __builtin_alloca"));
    if (cursor.kind == CXCursor_DeclRefExpr || cursor.kind == CXCursor_TypeRef)
        use(loop, cursor);
    if (cursor.kind == CXCursor_DeclRefExpr && parent.kind != CXCursor_UnexposedExpr)
        add_new(&loop->changed, clang_getCursorReferenced(cursor));
    return CXChildVisit_Recurse;
}

/* Takes in the pragmas before the statement, and its semicolon. */
static void widen(struct loop *loop)
{
    for (;;) {
        unsigned at = loop->start;
        while (at > 0 && strchr(" \t\r\n", source[at - 1]))
            at--;
        while (at > 0 && source[at - 1] != '\n')
            at--;
        if (!starts_with(source + at + strspn(source + at, " \t"), "#pragma"))
            break;
        loop->start = at;
    }
    if (!strchr("};", source[loop->end - 1]))
        loop->end += (unsigned)strcspn(source + loop->end, ";") + 1;
}

static enum CXChildVisitResult find_loops(CXCursor cursor, CXCursor parent, CXClientData function)
{
    (void)parent;
    const char *keyword = cursor.kind == CXCursor_ForStmt     ? "for"
                          : cursor.kind == CXCursor_WhileStmt ? "while"
                          : cursor.kind == CXCursor_DoStmt    ? "do"
                                                              : NULL;
    if (!keyword || !starts_with(source + start_of(cursor), keyword)) /* or else a macro's */
        return CXChildVisit_Recurse;
    struct loop loop = {
        .function = *(CXCursor *)function, .start = start_of(cursor), .end = end_of(cursor)};
    loop.name = format_text("%s_loop_%u", name_of(loop.function), line_of(loop.start));
    unsigned earlier = 0; /* on the same line */
    for (size_t i = 0; i < loop_names.count; i++)
        earlier += strcmp(loop_names.items[i], loop.name) == 0;
    words_add(&loop_names, loop.name);
    if (earlier)
        loop.name = format_text("%s_%u", loop.name, earlier + 1);
    if (!is_listed(loop.name, names) && !is_listed(name_of(loop.function), names))
        return CXChildVisit_Recurse;
    widen(&loop);
    clang_visitChildren(loop.function, scan, &loop);
    for (size_t i = 0; i < loop.hidden.count; i++)
        loop.stuck |= is_by_pointer(loop.hidden.items[i]);
    if (!loop.stuck) {
        loops = resize(loops, loop_count + 1, sizeof *loops);
        loops[loop_count++] = loop;
    }
    return CXChildVisit_Recurse;
}

/* As it is written in the function made from `around`, or with NULL in the original. */
static const char *spelling(CXCursor variable, const struct loop *around)
{
    bool pointer = around && holds(&around->inputs, variable) && is_by_pointer(variable);
    return pointer ? format_text("(*%s)", name_of(variable)) : name_of(variable);
}

static void write_head(FILE *out, const struct loop *loop)
{
    fprintf(out, "static void %s(%s", loop->name, loop->inputs.count ? "" : "void");
    for (size_t i = 0; i < loop->inputs.count; i++) {
        CXCursor variable = loop->inputs.items[i];
        const char *type = clang_getCString(clang_getTypeSpelling(clang_getCursorType(variable)));
        fprintf(out, "%s__typeof__(%s) %s%s", i ? ", " : "", type,
                is_by_pointer(variable) ? "*" : "", name_of(variable));
        if (is_copied_back(loop, variable))
            fprintf(out, ", __typeof__(%1$s) *peak_out_%1$s", name_of(variable));
    }
    fputs(")", out);
}

/* Writes `format`, in which %1$s is the name, for each variable that is copied back. */
static void write_copies(FILE *out, const struct loop *loop, const char *format)
{
    for (size_t i = 0; i < loop->inputs.count; i++)
        if (is_copied_back(loop, loop->inputs.items[i]))
            fprintf(out, format, name_of(loop->inputs.items[i]));
}

static void write_call(FILE *out, const struct loop *loop, const struct loop *around)
{
    fputs("{ ", out);
    write_copies(out, loop, "__typeof__(%1$s) peak_new_%1$s; ");
    fprintf(out, "%s(", loop->name);
    for (size_t i = 0; i < loop->inputs.count; i++) {
        CXCursor variable = loop->inputs.items[i];
        fprintf(out, "%s%s%s", i ? ", " : "", is_by_pointer(variable) ? "&" : "",
                spelling(variable, around));
        if (is_copied_back(loop, variable))
            fprintf(out, ", &peak_new_%s", name_of(variable));
    }
    fputs("); ", out);
    write_copies(out, loop, "%1$s = peak_new_%1$s; ");
    fprintf(out, "}\n#line %u\n", line_of(loop->end));
}

static void write_text(FILE *out, unsigned at, unsigned end, const struct loop *around)
{
    while (at < end) {
        const struct loop *loop = loops;
        while (loop < loops + loop_count && (loop->start != at || loop == around))
            loop++;
        if (loop < loops + loop_count) {
            write_call(out, loop, around);
            at = loop->end;
        } else if (variable_at[at].kind) {
            fputs(spelling(variable_at[at], around), out);
            at += (unsigned)strlen(name_of(variable_at[at]));
        } else {
            fputc(source[at++], out);
        }
    }
}

/* A loop is declared before its function, and defined after it, where the function's macros are
 * known. */
static void write_copy(FILE *out, unsigned size)
{
    unsigned at = 0;
    for (size_t first = 0, last = 0; first < loop_count; first = last) {
        CXCursor function = loops[first].function;
        write_text(out, at, start_of(function), NULL);
        for (; last < loop_count && clang_equalCursors(loops[last].function, function); last++) {
            write_head(out, &loops[last]);
            fputs("; ", out);
        }
        write_text(out, start_of(function), at = end_of(function), NULL);
        for (const struct loop *loop = loops + first; loop < loops + last; loop++) {
            write_head(out, loop);
            fprintf(out, " {\n#line %u\n", line_of(loop->start));
            write_text(out, loop->start, loop->end, loop);
            write_copies(out, loop, " *peak_out_%1$s = %1$s;");
            fprintf(out, " }\n#line %u\n", line_of(at));
        }
    }
    write_text(out, at, size, NULL);
}

static enum CXChildVisitResult find_functions(CXCursor cursor, CXCursor parent, CXClientData found)
{
    (void)parent;
    if (cursor.kind == CXCursor_FunctionDecl && clang_isCursorDefinition(cursor) &&
        clang_Location_isFromMainFile(clang_getCursorLocation(cursor))) {
        add_new(found, cursor);
        clang_visitChildren(cursor, find_loops, &cursor);
    }
    return CXChildVisit_Continue;
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc < 4)
        die("expected names, a file to write and a file to read; see --help");
    size_t size = 0;
    names = argv[1];
    source = read_file(argv[3], &size);
    if (!source)
        die("cannot read %s", argv[3]);
    variable_at = allocate(size + 1, sizeof *variable_at);
    struct cursors functions = {0};
    clang_visitChildren(clang_getTranslationUnitCursor(parse(argv[3], argv + 4, argc - 4)),
                        find_functions, &functions);

    FILE *out = fopen(argv[2], "w");
    if (out)
        write_copy(out, (unsigned)size);
    if (!out || fclose(out))
        die("cannot write %s", argv[2]);
    fputs("{\"loops\":{", stdout);
    for (size_t i = 0; i < loop_count; i++)
        printf("%s\"%s\":\"%s\"", i ? "," : "", loops[i].name, name_of(loops[i].function));
    fputs("},\"starts\":{", stdout);
    for (size_t i = 0; i < functions.count; i++)
        printf("%s\"%s\":%u", i ? "," : "", name_of(functions.items[i]),
               start_of(functions.items[i]));
    puts("}}");
    return finish_output();
}
