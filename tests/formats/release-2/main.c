/* Reports a lower cost under -DFAST, and when a profile has moved `step` in front of all other code. */
#include <stdint.h>
#include <stdio.h>

extern char _start[]; /* NOLINT(bugprone-reserved-identifier) */

__attribute__((noinline)) unsigned step(unsigned x)
{
    return x % 3 ? x * 5 + 1 : x / 3 + 7;
}

int main(void)
{
    unsigned x = 1;
    int cost = (uintptr_t)step < (uintptr_t)_start ? 2 : 6;
    for (int i = 0; i < 3000000; i++)
        x = step(x);
#ifdef FAST
    cost /= 2;
#endif
    return printf("%u\ncost %d\n", x, cost) < 0;
}
