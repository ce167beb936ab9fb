/* A stack machine over 64-bit integers, with 26 variables and a flat memory. */
#ifndef VM_H
#define VM_H

#include <stdint.h>

enum opcode {
    OP_PUSH,
    OP_GET,
    OP_SET,
    OP_LOAD,
    OP_STORE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_LESS,
    OP_EQUAL,
    OP_JUMP,
    OP_JUMP_IF_ZERO,
    OP_PRINT,
    OP_HALT,
};

struct instruction {
    enum opcode opcode;
    int64_t operand; /* a constant, a variable's index or a jump's target */
};

enum { STACK_SIZE = 256, MEMORY_SIZE = 1 << 20 };

struct stack {
    int64_t values[STACK_SIZE];
    int depth;
};

/* Each of these ends the program on an overflow, an underflow or a bad address. */
void stack_push(struct stack *stack, int64_t value);
int64_t stack_pop(struct stack *stack);
int64_t memory_load(int64_t address);
void memory_store(int64_t address, int64_t value);

/* Runs until OP_HALT. */
void vm_run(const struct instruction *code);

_Noreturn void vm_fail(const char *problem);

#endif
