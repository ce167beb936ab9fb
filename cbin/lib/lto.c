#include "lto.h"
#include "cache.h"
#include "compile.h"
#include "digest.h"
#include "shim.h"
#include "tool.h"
#include "toolchain.h"
#include "wrapper.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t digest_neutral(uint64_t key, const char *text)
{
    char *neutral = wrapper_neutral(text ? text : "");
    key = digest_text(key, neutral);
    free(neutral);
    return key;
}

void lto_add_cache(const char *cache, const struct record *record, struct words *line)
{
    const char *level = NULL, *self = setting("_PEAK_WRAPPER");
    uint64_t key = 0;
    for (size_t i = 0; i < line->count; i++) {
        const char *word = line->items[i];
        level = option_has(word, "RELINKS_WHOLE") ? word : level;
        key = word[0] == '-' ? digest_neutral(key, word) : key;
    }
    if (!level || !self || record->command->sources.count > 0)
        return;
    /* LLVM has a cache of its own, whose names do not cover all the options. */
    char *option = strcmp(level, "-flto=thin") == 0
                       ? format_text("-plugin-opt=cache-dir=%s/" DIGEST_FORMAT, cache, key)
                       : format_text("%.*slto/", (int)(file_name(self) - self), self);
    words_add(line, option[0] == '-' ? "-Xlinker" : "-B");
    words_add(line, option);
    free(option);
}

static char *find_real(void)
{
    const char *path = setting("COMPILER_PATH");
    char *folders = format_text("%s", path ? path : ""), *rest = folders, *found = NULL;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        found = format_text("%s/" LTO_WRAPPER, folder);
        if (shim_is_self(found) || access(found, X_OK) != 0) {
            free(found);
            found = NULL;
        }
    }
    free(folders);
    if (!found)
        die("GCC's " LTO_WRAPPER " is missing");
    return found;
}

/* An input is an object, or ARCHIVE@OFFSET. The file of resolutions says which symbols the rest of
 * the program uses. */
static uint64_t key_of(char **arguments)
{
    struct words all = {0};
    for (; *arguments; arguments++)
        words_add_expanded(&all, *arguments);
    uint64_t key = digest_neutral(0, setting("COLLECT_GCC"));
    key = digest_neutral(key, setting("COLLECT_GCC_OPTIONS"));
    for (size_t i = 0; i < all.count; i++) {
        char *word = all.items[i], *offset = strrchr(word, '@');
        if (starts_with(word, "-fresolution=")) {
            char *resolutions = read_file(strchr(word, '=') + 1, NULL);
            key = digest_neutral(key, resolutions);
            free(resolutions);
            continue;
        }
        key = digest_neutral(key, word);
        if (!digest_file(word, &key) && offset) {
            *offset = '\0';
            digest_file(word, &key);
        }
    }
    char *folder = getcwd(NULL, 0);
    key = digest_neutral(key, folder);
    free(folder);
    words_free(&all);
    return key;
}

/* The real one prints the names of the objects that it made, one a line. */
static int make_objects(char *real, char **arguments, const char *list, struct words *objects)
{
    pid_t pid = fork();
    if (pid == 0) {
        arguments[-1] = real;
        if (freopen(list, "w", stdout))
            execv(real, arguments - 1);
        _exit(1);
    }
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid)
        die("cannot run %s: %s", real, strerror(errno));
    char *names = read_file(list, NULL);
    for (char *rest = names, *name; (name = strsep(&rest, "\n")) && *name;)
        words_add(objects, name);
    free(names);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* One entry holds the list, which tells how many objects the other holds. */
static bool fetch_objects(const char *listed, const char *entry, struct words *list,
                          struct words *objects)
{
    uint64_t compile_ns;
    char *names = cache_fetch(listed, list, &compile_ns) ? read_file(list->items[0], NULL) : NULL;
    for (char *rest = names, *name; (name = strsep(&rest, "\n")) && *name;) {
        char *object = format_text("%s-%zu.o", list->items[0], objects->count);
        words_add(objects, object);
        free(object);
    }
    bool hit = names && cache_fetch(entry, objects, &compile_ns);
    if (!hit)
        words_free(objects);
    free(names);
    return hit;
}

int lto_stand_in(char **arguments)
{
    char *real = find_real();
    char *entry = format_text("%s/" DIGEST_FORMAT, setting("_PEAK_CACHE"), key_of(arguments));
    char *listed = format_text("%s-list", entry);
    char *file = format_text("%s/lto-%d", setting("_PEAK_SLOT"), getpid());
    struct words list = {0}, objects = {0}, inputs = {0};
    words_add(&list, file);
    words_add(&inputs, real);
    int status = 0;
    if (!fetch_objects(listed, entry, &list, &objects)) {
        status = make_objects(real, arguments, file, &objects);
        if (status == 0) {
            cache_store(entry, &inputs, &objects, 0);
            cache_store(listed, &inputs, &list, 0);
        }
    }
    for (size_t i = 0; i < objects.count; i++)
        puts(objects.items[i]); /* the plugin deletes them */
    unlink(file);
    words_free(&list);
    words_free(&objects);
    words_free(&inputs);
    free(file);
    free(listed);
    free(entry);
    free(real);
    return status ? status : finish_output();
}
