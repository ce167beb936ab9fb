#include "harness.h"
#include "tool.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

jmp_buf *on_refusal;

_Noreturn void __wrap_die(const char *format, ...)
{
    (void)format;
    REQUIRE(on_refusal);
    longjmp(*on_refusal, 1);
}

char *as_file(int slot, const void *data, size_t size)
{
    static int files[2];
    static char paths[2][32];
    if (!files[slot]) {
        files[slot] = memfd_create("input", 0);
        snprintf(paths[slot], sizeof paths[slot], "/proc/self/fd/%d", files[slot]);
    }
    REQUIRE(ftruncate(files[slot], 0) == 0 && pwrite(files[slot], data, size, 0) == (ssize_t)size);
    return paths[slot];
}

char *as_text(const void *data, size_t size)
{
    return memcpy(allocate(size + 1, 1), data, size);
}
