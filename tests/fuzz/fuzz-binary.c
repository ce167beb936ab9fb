/* ELF files. ASan cannot see past the end of a mapping, so the bounds are checked here. */
#include "binary.h"
#include "harness.h"
#include "linkage.h"
#include "startup.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Elf *binary = binary_open(as_file(0, data, size));
    if (!binary)
        return 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        Elf_Data *contents = elf_rawdata(section, NULL);
        if (contents && contents->d_buf)
            REQUIRE(header.sh_offset <= size && contents->d_size <= size - header.sh_offset);
    }
    size_t count;
    struct function *functions = binary_functions(binary, &count);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(strlen(functions[i].name) < size);
        REQUIRE(i == 0 || functions[i - 1].offset <= functions[i].offset);
    }
    free(functions);
    struct linkage linkage = {0};
    struct startup startup = {0};
    linkage_add(&linkage, binary, false);
    startup_read(&startup, binary);
    linkage_free(&linkage);
    words_free(&startup.shared);
    words_free(&startup.state);
    elf_end(binary);
    return 0;
}
