/* ELF files. ASan cannot see past the end of a mapping, so the bounds are checked here. */
#include "binary.h"
#include "harness.h"

#include <string.h>

static void require_inside(const struct binary *binary, const void *start, size_t size)
{
    size_t offset = (uintptr_t)start - (uintptr_t)binary->bytes;
    REQUIRE(offset <= binary->size && size <= binary->size - offset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct binary binary;
    if (!binary_open(&binary, as_file(0, data, size)))
        return 0;
    require_inside(&binary, binary.sections, binary.section_count * sizeof *binary.sections);
    for (size_t i = 0; i < binary.section_count; i++) {
        const void *contents = binary_contents(&binary, &binary.sections[i]);
        if (contents)
            require_inside(&binary, contents, binary.sections[i].sh_size);
    }
    size_t count;
    struct function *functions = binary_functions(&binary, &count);
    for (size_t i = 0; i < count; i++) {
        require_inside(&binary, functions[i].name, strlen(functions[i].name) + 1);
        REQUIRE(i == 0 || functions[i - 1].offset <= functions[i].offset);
    }
    free(functions);
    binary_close(&binary);
    return 0;
}
