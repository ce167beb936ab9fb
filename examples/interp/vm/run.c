/* The dispatch loop. Sums and products wrap around; division takes positive divisors only. */
#include "vm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void vm_fail(const char *problem)
{
    fprintf(stderr, "interp: %s\n", problem);
    exit(1);
}

static int64_t calculate(enum opcode opcode, int64_t left, int64_t right)
{
    switch (opcode) {
    case OP_ADD:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case OP_SUBTRACT:
        return (int64_t)((uint64_t)left - (uint64_t)right);
    case OP_MULTIPLY:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case OP_LESS:
        return left < right;
    case OP_EQUAL:
        return left == right;
    default:
        if (right <= 0)
            vm_fail("the divisor is not positive");
        return opcode == OP_DIVIDE ? left / right : left % right;
    }
}

void vm_run(const struct instruction *code)
{
    struct stack stack = {0};
    int64_t variables['z' - 'a' + 1] = {0}, top;
    for (const struct instruction *next = code;;) {
        struct instruction now = *next++;
        switch (now.opcode) {
        case OP_PUSH:
            stack_push(&stack, now.operand);
            break;
        case OP_GET:
            stack_push(&stack, variables[now.operand]);
            break;
        case OP_SET:
            variables[now.operand] = stack_pop(&stack);
            break;
        case OP_LOAD:
            stack_push(&stack, memory_load(stack_pop(&stack)));
            break;
        case OP_STORE:
            top = stack_pop(&stack);
            memory_store(top, stack_pop(&stack));
            break;
        case OP_JUMP:
            next = code + now.operand;
            break;
        case OP_JUMP_IF_ZERO:
            if (stack_pop(&stack) == 0)
                next = code + now.operand;
            break;
        case OP_PRINT:
            printf("%" PRId64 "\n", stack_pop(&stack));
            break;
        case OP_HALT:
            return;
        default:
            top = stack_pop(&stack);
            stack_push(&stack, calculate(now.opcode, stack_pop(&stack), top));
        }
    }
}
