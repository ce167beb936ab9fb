/* Which program names are compilers. Inline, because the preloaded library links nothing. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* True for cc, g++, clang-14, gfortran, x86_64-linux-gnu-gcc-12 and the like. */
static inline bool is_driver_name(const char *name)
{
    static const char *const drivers[] = {"cc",      "c++",      "gcc", "g++", "clang",
                                          "clang++", "gfortran", "f77", "f95"};
    size_t end = strlen(name);
    const char *dash = strrchr(name, '-');
    if (dash && dash[1] && dash[1 + strspn(dash + 1, "0123456789.")] == '\0')
        end = (size_t)(dash - name);
    size_t start = end;
    while (start > 0 && name[start - 1] != '-')
        start--;
    if (strncmp(name, "peak-", 5) == 0)
        return false;
    for (size_t i = 0; i < sizeof drivers / sizeof *drivers; i++)
        if (strlen(drivers[i]) == end - start && memcmp(drivers[i], name + start, end - start) == 0)
            return true;
    return false;
}
