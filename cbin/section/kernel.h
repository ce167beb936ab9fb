/* System calls and clocks for the run time, which may call no library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

/* Each instrumented object has a copy of the run time, and the linker keeps to the first. */
#define SHARED __attribute__((weak, visibility("hidden")))

SHARED long peak_section_syscall(long number, long a, long b, long c, long d, long e, long f);

static inline long call_kernel(long number, long a, long b, long c, long d)
{
    return peak_section_syscall(number, a, b, c, d, 0, 0);
}

static inline void *map_memory(size_t bytes, long flags, long file)
{
    long address = peak_section_syscall(SYS_mmap, 0, (long)bytes, 3, flags, file, 0);
    return address < 0 ? NULL : (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t clock_ns(long clock)
{
    struct timespec time;
    time.tv_sec = time.tv_nsec = 0;
    call_kernel(SYS_clock_gettime, clock, (long)&time, 0, 0);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t ticks(void)
{
    __asm__ volatile("lfence" ::: "memory");
    return __builtin_ia32_rdtsc();
}

static inline uintptr_t thread_pointer(void)
{
    uintptr_t pointer = 0;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}
