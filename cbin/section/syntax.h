/* What the tools on libclang share. Their strings are few and small, and are never freed. */
#pragma once

#include <clang-c/Index.h>
#include <stdbool.h>
#include <stddef.h>

struct cursors {
    CXCursor *items;
    size_t count;
};

/* Prints {"why": ...} and exits with status 0: the source is not at fault. */
_Noreturn void refuse(const char *why);

/* Refuses a file with errors. */
CXTranslationUnit parse(const char *file, char **arguments, int count);

bool holds(const struct cursors *list, CXCursor cursor);
bool add_new(struct cursors *list, CXCursor cursor);

/* Index -1 is the last child. A null cursor if there is none. */
CXCursor child(CXCursor parent, int index);
/* Without parentheses and implicit conversions. */
CXCursor bare(CXCursor cursor);
CXCursor declaration_of(CXCursor access);
const char *name_of(CXCursor cursor);

CXType type_of(CXCursor cursor);
bool points_to(CXCursor pointer, CXCursor target);
bool is_real(CXCursor cursor);
bool is_scalar(CXCursor cursor);

/* Bytes from the start of the file. What a macro expands to lies at the macro's name. */
unsigned offset_of(CXSourceLocation location);
unsigned start_of(CXCursor cursor);
unsigned end_of(CXCursor cursor);
