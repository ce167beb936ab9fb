/* Compiles in one pass. Each open block is a level of recursion, and its forward jump is filled in
 * when the word that closes it arrives. */
#include "compile.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CODE = 4096, MAX_NESTING = 64 };

static const char *const names[] = {
    [OP_LOAD] = "load",  [OP_STORE] = "store", [OP_ADD] = "+",       [OP_SUBTRACT] = "-",
    [OP_MULTIPLY] = "*", [OP_DIVIDE] = "/",    [OP_REMAINDER] = "%", [OP_LESS] = "<",
    [OP_EQUAL] = "=",    [OP_PRINT] = "print",
};

static struct instruction code[MAX_CODE];
static int length;

/* Returns the instruction's address. */
static int emit(enum opcode opcode, int64_t operand)
{
    if (length == MAX_CODE)
        vm_fail("the program is too long");
    code[length] = (struct instruction){opcode, operand};
    return length++;
}

static int is_variable(const char *word)
{
    return word[0] >= 'a' && word[0] <= 'z' && !word[1];
}

static enum opcode opcode_named(const char *word)
{
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i] && strcmp(word, names[i]) == 0)
            return (enum opcode)i;
    fprintf(stderr, "interp: unexpected word '%s'\n", word);
    exit(1);
}

static void compile_word(const char *word)
{
    char *end;
    int64_t number = strtoll(word, &end, 10);
    if (!*end)
        emit(OP_PUSH, number);
    else if (is_variable(word))
        emit(OP_GET, word[0] - 'a');
    else if (word[0] == ':' && is_variable(word + 1))
        emit(OP_SET, word[1] - 'a');
    else
        emit(opcode_named(word), 0);
}

/* Compiles up to the word `closer`, or to the end of the source if that is NULL. */
static void compile_block(FILE *source, const char *closer, int nesting)
{
    if (nesting > MAX_NESTING)
        vm_fail("blocks are nested too deeply");
    char word[32];
    while (fscanf(source, "%31s", word) == 1) {
        if (closer && strcmp(word, closer) == 0)
            return;
        if (word[0] == '#') {
            for (int c = 0; c != '\n' && c != EOF;)
                c = getc(source);
        } else if (strcmp(word, "if") == 0) {
            int skip = emit(OP_JUMP_IF_ZERO, 0);
            compile_block(source, "end", nesting + 1);
            code[skip].operand = length;
        } else if (strcmp(word, "while") == 0) {
            int test = length;
            compile_block(source, "do", nesting + 1);
            int leave = emit(OP_JUMP_IF_ZERO, 0);
            compile_block(source, "repeat", nesting + 1);
            emit(OP_JUMP, test);
            code[leave].operand = length;
        } else {
            compile_word(word);
        }
    }
    if (closer)
        vm_fail("the source ends inside a block");
}

const struct instruction *compile(FILE *source)
{
    length = 0;
    compile_block(source, NULL, 0);
    emit(OP_HALT, 0);
    return code;
}
