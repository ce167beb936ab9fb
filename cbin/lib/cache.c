#include "cache.h"
#include "digest.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An entry is this header, the list of inputs, the object, and the dependency file. An input is
 * 16 hex digits, '+' if it is under cache_tree or else ' ', and its NUL-terminated path. */
struct header {
    uint64_t compile_ns, inputs_size, object_size, dependencies_size;
    uint64_t digest; /* of the object and the dependency file, so that damage is a miss */
};
enum { DIGITS = 16 };

const char *cache_tree = "";

static bool inputs_match(const char *input, const char *end)
{
    for (; input < end; input += strlen(input) + 1) {
        if (strlen(input) <= DIGITS)
            return false;
        char *path =
            format_text("%s%s", input[DIGITS] == '+' ? cache_tree : "", input + DIGITS + 1);
        uint64_t digest = 0;
        bool same =
            digest_file(path, XXH3_64bits_withSeed, &digest) && digest == strtoull(input, NULL, 16);
        free(path);
        if (!same)
            return false;
    }
    return true;
}

static bool write_file(const char *path, const char *bytes, size_t size)
{
    unlink(path);
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    bool whole = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && whole;
}

bool cache_fetch(const char *entry, const struct command *command, uint64_t *compile_ns)
{
    size_t size;
    char *bytes = read_file(entry, &size);
    struct header header;
    bool hit = bytes && size >= sizeof header;
    if (hit) {
        memcpy(&header, bytes, sizeof header);
        hit = header.inputs_size <= size && header.object_size <= size &&
              header.dependencies_size <= size &&
              sizeof header + header.inputs_size + header.object_size + header.dependencies_size ==
                  size;
    }
    if (hit) {
        const char *inputs = bytes + sizeof header, *object = inputs + header.inputs_size;
        *compile_ns = header.compile_ns;
        hit = XXH3_64bits_withSeed(object + header.object_size, header.dependencies_size,
                                   XXH3_64bits(object, header.object_size)) == header.digest &&
              inputs_match(inputs, object) &&
              (!command->dependency_file ||
               write_file(command->dependency_file, object + header.object_size,
                          header.dependencies_size)) &&
              write_file(command->output, object, header.object_size);
    }
    free(bytes);
    return hit;
}

static bool write_inputs(FILE *file, const char *dependencies, const struct words *also_read)
{
    struct words inputs = {0};
    words_add_prerequisites(&inputs, dependencies);
    bool ok = inputs.count > 0;
    words_add_all(&inputs, also_read);
    for (size_t i = 0; ok && i < inputs.count; i++) {
        const char *path = inputs.items[i], *inside = path_under(cache_tree, path);
        uint64_t digest = 0;
        ok = digest_file(path, XXH3_64bits_withSeed, &digest) &&
             fprintf(file, DIGEST_FORMAT "%c%s%c", digest, inside ? '+' : ' ',
                     inside ? inside : path, 0) > 0;
    }
    words_free(&inputs);
    return ok;
}

void cache_store(const char *entry, const struct command *command, const char *dependency_file,
                 const struct words *also_read, uint64_t compile_ns)
{
    size_t object_size = 0, dependencies_size = 0;
    char *object = read_file(command->output, &object_size);
    char *dependencies = read_file(dependency_file, &dependencies_size);
    char *draft = format_text("%s.%d", entry, getpid());
    FILE *file = object && dependencies ? fopen(draft, "wbe") : NULL;
    if (file) {
        struct header header = {compile_ns, 0, object_size, dependencies_size,
                                XXH3_64bits(object, object_size)};
        header.digest = XXH3_64bits_withSeed(dependencies, dependencies_size, header.digest);
        bool ok = fseek(file, sizeof header, SEEK_SET) == 0 &&
                  write_inputs(file, dependencies, also_read);
        header.inputs_size = (uint64_t)ftell(file) - sizeof header;
        ok = ok && fwrite(object, 1, object_size, file) == object_size &&
             fwrite(dependencies, 1, dependencies_size, file) == dependencies_size &&
             fseek(file, 0, SEEK_SET) == 0 && fwrite(&header, sizeof header, 1, file) == 1;
        if (fclose(file) != 0 || !ok || rename(draft, entry) != 0)
            unlink(draft);
    }
    free(draft);
    free(dependencies);
    free(object);
}
