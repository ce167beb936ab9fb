/* Compiler command lines, an argument a line. Parsing what was parsed must change nothing. */
#include "command.h"
#include "harness.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = as_text(data, size), *rest = text;
    struct words given = {0};
    for (const char *word; (word = strsep(&rest, "\n"));)
        if (word[0] != '@') /* would open any file on the machine; fuzz-response.c covers it */
            words_add(&given, word);

    struct command first = command_parse(given.items, given.count);
    struct command again = command_parse(first.arguments.items, first.arguments.count);
    REQUIRE(first.arguments.count <= given.count && first.sources.count <= given.count);
    REQUIRE(!first.cacheable || (first.kind == COMPILE && first.sources.count == 1));
    REQUIRE(first.kind == again.kind && first.cacheable == again.cacheable);
    REQUIRE(first.arguments.count == again.arguments.count && again.via.count == 0);
    REQUIRE(first.output ? again.output && strcmp(first.output, again.output) == 0 : !again.output);
    command_free(&first);
    command_free(&again);
    words_free(&given);
    free(text);
    return 0;
}
