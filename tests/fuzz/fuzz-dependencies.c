/* Dependency files. No name may be empty, span lines, or be made of more than the input held. */
#include "harness.h"
#include "words.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = as_text(data, size);
    struct words names = {0};
    words_add_prerequisites(&names, text);
    size_t total = 0;
    for (size_t i = 0; i < names.count; i++) {
        REQUIRE(names.items[i][0] && !strchr(names.items[i], '\n'));
        total += strlen(names.items[i]) + 1;
    }
    REQUIRE(total <= size);
    words_free(&names);
    free(text);
    return 0;
}
