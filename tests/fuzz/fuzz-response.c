/* Response files. Every @ in the input names a small file, so nothing else is ever opened.
 * The words that come out must survive being quoted and read again. */
#include "harness.h"
#include "tool.h"
#include "words.h"

#include <string.h>

static struct words expand(const char *path)
{
    struct words words = {0};
    char *argument = format_text("@%s", path);
    words_add_expanded(&words, argument);
    free(argument);
    return words;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text, *path = as_file(1, "-a 'b c", 7);
    if (size <= 2) /* or the file itself, which is then read 2000 times */
        path = as_file(0, "", 0);
    size_t length;
    FILE *out = open_memstream(&text, &length);
    for (size_t i = 0; i < size; i++)
        if (data[i] != '@')
            fputc(data[i], out);
        else
            fprintf(out, "@%s ", path);
    fclose(out);
    struct words words = expand(as_file(0, text, length));
    free(text);

    size_t written = 0;
    out = open_memstream(&text, &length);
    for (; written < words.count && words.items[written][0] != '@'; written++) {
        fputc('"', out);
        for (const char *c = words.items[written]; *c; c++)
            fprintf(out, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
        fputs("\"\n", out);
    }
    fclose(out);
    struct words again = expand(as_file(1, text, length));
    REQUIRE(again.count == written);
    for (size_t i = 0; i < written; i++)
        REQUIRE(strcmp(words.items[i], again.items[i]) == 0);
    words_free(&words);
    words_free(&again);
    free(text);
    return 0;
}
