#include "key.h"
#include "compile.h"
#include "digest.h"
#include "tool.h"
#include "toolchain.h"
#include "wrapper.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A memo is a line with the digest of the preprocessed source, then the rule that lists its inputs.
 * An empty one stands for a compile that cannot be cached. */

static uint64_t digest_words(uint64_t digest, const struct words *words, const char *tree)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *inside = strstr(word, tree);
        /* A macro's value ends up in the code, so there the tree's path matters. */
        if (inside && !starts_with(word, "-D")) {
            digest = XXH3_64bits_withSeed(word, (size_t)(inside - word), digest);
            word = inside + strlen(tree);
        }
        digest = digest_text(digest, word);
    }
    return digest;
}

/* Of the project's own command, without the added flags. */
static uint64_t digest_command(const char *tree, const struct record *record)
{
    static const char *const variables[] = {
        "CPATH",         "C_INCLUDE_PATH",    "CPLUS_INCLUDE_PATH", "GCC_EXEC_PREFIX",
        "COMPILER_PATH", "SOURCE_DATE_EPOCH", "_PEAK_MACHINE"};
    struct stat compiler = {0};
    stat(record->compiler, &compiler);
    int64_t version[] = {compiler.st_size, compiler.st_mtim.tv_sec, compiler.st_mtim.tv_nsec};
    uint64_t key = digest_text(XXH3_64bits(version, sizeof version), record->compiler);
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        key = digest_text(key, setting(variables[i]) ? setting(variables[i]) : "");
    key = digest_text(digest_text(key, record->sources.items[0]), record->output);
    key = digest_words(key, &record->command->arguments, tree);
    digest_file(record->command->sources.items[0], &key);
    return key;
}

/* Adds the options that have one of the `traits`, or else those that have none, with their values.
 */
static void add_options(struct words *to, const struct words *options, const char *const *traits,
                        bool wanted)
{
    for (size_t i = 0; i < options->count; i++) {
        const char *option = options->items[i];
        const char *value = option_has(option, "TAKES_VALUE") ? options->items[++i] : NULL;
        bool has = false;
        for (const char *const *trait = traits; *trait; trait++)
            has |= option_has(option, *trait);
        if (has == wanted)
            words_add(to, option);
        if (has == wanted && value)
            words_add(to, value);
    }
}

/* Of a file, or of the files in a folder. */
static void digest_place(const char *path, uint64_t *key)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0) {
        digest_file(path, key);
        return;
    }
    for (int i = 0; i < count; i++) {
        char *file = format_text("%s/%s", path, entries[i]->d_name);
        *key = digest_text(*key, entries[i]->d_name);
        digest_file(file, key);
        free(file);
        free(entries[i]);
    }
    free(entries);
}

/* What the wrapper keeps in its own folder, such as a profile, counts by its content. False if the
 * words name any other file that the cache does not know of. */
static bool digest_added(const struct words *added, const char *tree, uint64_t *key)
{
    struct words neutral = {0};
    bool known = true;
    for (size_t i = 0; i < added->count; i++) {
        const char *path = wrapper_path_in(added->items[i]);
        char *word = wrapper_neutral(added->items[i]);
        if (path) {
            char *place = format_text("%s", path), *comma = strrchr(place, ',');
            if (comma && !strchr(comma, '/'))
                *comma = '\0'; /* an argument for the script that -wrapper names */
            digest_place(place, key);
            free(place);
        }
        bool has_own_value = option_has(word, "TAKES_VALUE") && i + 1 < added->count &&
                             wrapper_path_in(added->items[i + 1]);
        known &= path || has_own_value || !option_has(word, "SIDE_FILE");
        words_add(&neutral, word);
        free(word);
    }
    *key = digest_words(*key, &neutral, tree);
    words_free(&neutral);
    return known;
}

static bool reads_unlisted(const char *text, size_t size)
{
    static const char *const marks[] = {"#pragma GCC pch_preprocess", ".incbin", ".include "};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (memmem(text, size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

/* A Fortran source names its modules and INCLUDE files in statements, so it has to be parsed. */
static char *make_memo(const char *draft, const struct record *record, const struct words *shaping,
                       bool (*run)(const struct words *))
{
    const struct command *command = record->command;
    char *listing = format_text("%s.inputs", draft);
    const char *const common[] = {"-w", "-MD", "-MF", listing, command->sources.items[0]};
    const char *const preprocess[] = {"-E", "-P", "-dD", "-fpch-preprocess", "-o", draft, NULL};
    const char *const parse[] = {"-cpp", "-fsyntax-only", NULL};
    struct words line = {0};
    words_add(&line, record->compiler);
    add_options(&line, &command->options, (const char *[]){"DEPENDENCIES", NULL}, false);
    words_add_all(&line, shaping);
    for (const char *const *word = command->fortran ? parse : preprocess; *word; word++)
        words_add(&line, *word);
    for (size_t i = 0; i < sizeof common / sizeof *common; i++)
        words_add(&line, common[i]);
    size_t size = 0;
    char *text =
        !run(&line) ? NULL : read_file(command->fortran ? command->sources.items[0] : draft, &size);
    char *rule = read_file(listing, NULL);
    char *memo = text && rule && !reads_unlisted(text, size)
                     ? format_text(DIGEST_FORMAT "\n%s", XXH3_64bits(text, size), rule)
                     : allocate(1, 1);
    unlink(draft);
    unlink(listing);
    words_free(&line);
    free(listing);
    free(text);
    free(rule);
    return memo;
}

static void save_memo(const char *memo, const char *draft, const char *path)
{
    FILE *file = fopen(draft, "we");
    bool whole = file && fputs(memo, file) >= 0;
    if (file && (fclose(file) != 0 || !whole || rename(draft, path) != 0))
        unlink(draft);
}

/* Most flags define no macro, so all variants share a few memos. */
static char *memo_for(const char *cache, uint64_t key, const char *tree,
                      const struct record *record, bool (*run)(const struct words *))
{
    static const char *const traits[] = {"SHAPES_SOURCE", "BINDS_CPU", "FLOATING_POINT", NULL};
    struct words shaping = {0};
    add_options(&shaping, &record->added, traits, true);
    const char *folder = setting("_PEAK_MEMO");
    char *path = format_text("%s/" DIGEST_FORMAT, folder ? folder : cache,
                             digest_words(key, &shaping, tree));
    char *memo = folder ? read_file(path, NULL) : NULL;
    if (!memo) {
        char *draft = format_text("%s.%d", path, getpid());
        memo = make_memo(draft, record, &shaping, run);
        if (folder)
            save_memo(memo, draft, path);
        free(draft);
    }
    words_free(&shaping);
    free(path);
    return memo;
}

/* The rule's targets include the modules that the source defines, and it may use those too. */
static void add_fortran_files(const char *rule, struct words *inputs, struct words *outputs)
{
    struct words targets = {0}, prerequisites = {0};
    words_add_targets(&targets, rule);
    words_add_prerequisites(&prerequisites, rule);
    for (size_t i = 0; i < targets.count; i++)
        if (is_module(targets.items[i]))
            words_add(outputs, targets.items[i]);
    for (size_t i = 0; i < prerequisites.count; i++) {
        bool own = false;
        for (size_t j = 0; j < outputs->count; j++)
            own |= strcmp(file_name(outputs->items[j]), file_name(prerequisites.items[i])) == 0;
        if (!own)
            words_add(inputs, prerequisites.items[i]);
    }
    words_free(&targets);
    words_free(&prerequisites);
}

char *key_entry(const char *cache, const char *tree, const struct record *record,
                bool (*run)(const struct words *line), struct words *inputs, struct words *outputs)
{
    uint64_t added = 0;
    if (!digest_added(&record->added, tree, &added))
        return NULL;
    const struct command *command = record->command;
    uint64_t key = digest_command(tree, record);
    /* The paths of modules are written to, so they must be this tree's own. */
    char *memo =
        memo_for(cache, command->fortran ? digest_text(key, tree) : key, tree, record, run);
    char *rule = strchr(memo, '\n'), *entry = NULL;
    if (rule && command->fortran) {
        add_fortran_files(rule + 1, inputs, outputs);
        key = digest_words(digest_words(key, inputs, tree), outputs, tree);
    } else if (rule) {
        words_add_prerequisites(inputs, rule + 1);
    }
    if (rule) {
        if (command->dependency_file)
            words_add(outputs, command->dependency_file);
        words_add(outputs, command->output);
        key = XXH3_64bits_withSeed(memo, (size_t)(rule - memo), key);
        key = XXH3_64bits_withSeed(&added, sizeof added, key);
        entry = format_text("%s/" DIGEST_FORMAT, cache, key);
    }
    free(memo);
    return entry;
}
