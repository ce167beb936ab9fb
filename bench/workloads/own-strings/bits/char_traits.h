/* Compares the first characters of strings without a call, as peak's runtime lever does. */
#pragma once
#include <bits/c++config.h>
inline int peak_compare(const void *a, const void *b, std::size_t n)
{
    int first = n ? *(const unsigned char *)a - *(const unsigned char *)b : 0;
    return first ? first : __builtin_memcmp(a, b, n);
}
#define __builtin_memcmp peak_compare
#include_next <bits/char_traits.h>
#undef __builtin_memcmp
