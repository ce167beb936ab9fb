/* The stack and the memory. Every access is checked, so no program can corrupt the machine. */
#include "vm.h"

static int64_t memory[MEMORY_SIZE];

void stack_push(struct stack *stack, int64_t value)
{
    if (stack->depth == STACK_SIZE)
        vm_fail("stack overflow");
    stack->values[stack->depth++] = value;
}

int64_t stack_pop(struct stack *stack)
{
    if (stack->depth == 0)
        vm_fail("stack underflow");
    return stack->values[--stack->depth];
}

static int64_t *cell(int64_t address)
{
    if (address < 0 || address >= MEMORY_SIZE)
        vm_fail("address out of range");
    return &memory[address];
}

int64_t memory_load(int64_t address)
{
    return *cell(address);
}

void memory_store(int64_t address, int64_t value)
{
    *cell(address) = value;
}
