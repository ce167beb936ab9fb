/* Compiler command lines, an argument a line. Parsing what was parsed must change nothing. */
#include "command.h"
#include "harness.h"
#include "split.h"

#include <string.h>

/* Each part of a split command compiles one source, and the link that remains has none. */
static void check_split(const struct command *command)
{
    struct words objects = split_objects(command);
    for (size_t i = 0; i <= objects.count && objects.count > 0; i++) {
        bool is_link = i == objects.count;
        struct words words =
            is_link ? split_link(command, &objects) : split_compile(command, i, objects.items[i]);
        struct command part = command_parse(words.items, words.count);
        REQUIRE(part.sources.count == (is_link ? 0 : 1));
        command_free(&part);
        words_free(&words);
    }
    words_free(&objects);
}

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
    REQUIRE(first.arguments.count == again.arguments.count);
    REQUIRE(first.output ? again.output && strcmp(first.output, again.output) == 0 : !again.output);
    check_split(&first);
    command_free(&first);
    command_free(&again);
    words_free(&given);
    free(text);
    return 0;
}
