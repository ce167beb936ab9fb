#include "link_key.h"
#include "compile.h"
#include "digest.h"
#include "tool.h"
#include "wrapper.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Parts of the linker's options that name a second output. */
static const char *const second_outputs[] = {
    "-Map", "-map", "implib", "dependency-file", "reproduce", "save-temps", "split-dwarf"};

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool writes_more(const struct words *line)
{
    for (size_t i = 0; i < line->count; i++)
        for (size_t j = 0; j < sizeof second_outputs / sizeof *second_outputs; j++)
            if (line->items[i][0] == '-' && !starts_with(line->items[i], "-f") &&
                strstr(line->items[i], second_outputs[j]))
                return true;
    return false;
}

/* A thin archive only names its members, and the linker does not list them. Each name is a line
 * that ends in a slash, in the archive's member "//". */
static void digest_input(const char *path, uint64_t *key)
{
    enum { HEADER_BYTES = 60 };
    char magic[8] = "";
    FILE *file = digest_file(path, key) ? fopen(path, "rbe") : NULL;
    bool is_thin = file && fread(magic, 1, 7, file) == 7 && strcmp(magic, "!<thin>") == 0;
    if (file)
        fclose(file);
    size_t size = 0;
    char *bytes = is_thin ? read_file(path, &size) : NULL;
    char *table = bytes ? memmem(bytes, size, "//              ", 16) : NULL;
    char *name = table && table + HEADER_BYTES < bytes + size ? table + HEADER_BYTES : NULL;
    for (char *end; name && (end = strstr(name, "/\n")); name = end + 2) {
        int folder = name[0] == '/' ? 0 : (int)(file_name(path) - path);
        char *member = format_text("%.*s%.*s", folder, path, (int)(end - name), name);
        digest_file(member, key);
        free(member);
    }
    free(bytes);
}

/* What follows the two-letter option at `index`, in the same word or in the next. */
static const char *value_at(const struct words *line, size_t index)
{
    const char *word = line->items[index];
    return word[2] || index + 1 == line->count ? word + 2 : line->items[index + 1];
}

/* Of each file that -lNAME could stand for, in the folders that the command names. */
static void digest_library(const struct words *line, const char *name, uint64_t *key)
{
    static const char *const suffixes[] = {"so", "a"};
    for (size_t i = 0; i < line->count; i++) {
        if (!starts_with(line->items[i], "-L"))
            continue;
        for (size_t j = 0; j < sizeof suffixes / sizeof *suffixes; j++) {
            char *path = format_text("%s/lib%s.%s", value_at(line, i), name, suffixes[j]);
            digest_input(path, key);
            free(path);
        }
    }
}

char *link_key_entry(const char *cache, const char *tree, const struct record *record,
                     const struct words *line)
{
    const struct command *command = record->command;
    struct words all = {0};
    for (size_t i = 0; i < line->count; i++)
        words_add_expanded(&all, line->items[i]);
    bool cacheable = command->sources.count == 0 && !writes_more(&all);
    uint64_t key = digest_text(digest_text(0, tree), record->output);
    const char *run_path = setting("LD_RUN_PATH"), *library_path = setting("LIBRARY_PATH");
    key = digest_text(digest_text(key, run_path ? run_path : ""), library_path ? library_path : "");
    for (size_t i = 0; cacheable && i < all.count; i++) {
        const char *word = all.items[i];
        char *neutral = wrapper_neutral(word);
        key = digest_text(key, neutral);
        free(neutral);
        if (starts_with(word, "-l"))
            digest_library(&all, value_at(&all, i), &key);
        else if (strcmp(word, command->output) != 0 && is_file(word))
            digest_input(word, &key);
    }
    words_free(&all);
    return cacheable ? format_text("%s/" DIGEST_FORMAT, cache, key) : NULL;
}

void link_key_inputs(const char *listing, struct words *inputs)
{
    char *rule = read_file(listing, NULL);
    /* After the rule, each input has an empty one: its name, a colon and the end of the line. GNU
     * ld escapes nothing, so only these can be read back. Those that are gone were temporary. */
    for (char *rest = rule, *line; (line = strsep(&rest, "\n"));) {
        size_t length = strlen(line);
        if (length == 0 || line[length - 1] != ':')
            continue;
        line[length - 1] = '\0';
        if (is_file(line) && !wrapper_path_in(line)) {
            words_add(inputs, line);
        } else if (strpbrk(line, "\\$")) {
            words_free(inputs); /* another linker's escapes: with no inputs, nothing is stored */
            break;
        }
    }
    free(rule);
}
