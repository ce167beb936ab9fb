#include "cache.h"
#include "digest.h"
#include "tool.h"
#include "toolchain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An entry is this header, the path of the tree that made it, the list of inputs, and each output
 * after its size. An input is 16 hex digits, '+' if it is under cache_tree or else ' ', and its
 * path. Paths end in NUL, and inputs_size counts the tree's too. */
struct header {
    uint64_t compile_ns, inputs_size;
    uint64_t digest; /* of all that follows, so that damage is a miss */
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
        bool same = digest_file(path, &digest) && digest == strtoull(input, NULL, 16);
        free(path);
        if (!same)
            return false;
    }
    return true;
}

static bool write_file(const char *path, const char *bytes, size_t size)
{
    char *draft = format_text("%s.%d", path, getpid());
    FILE *file = fopen(draft, "wbe");
    bool whole = file && fwrite(bytes, 1, size, file) == size;
    bool written = file && fclose(file) == 0 && whole && rename(draft, path) == 0;
    if (!written)
        unlink(draft);
    free(draft);
    return written;
}

/* gfortran leaves a module's date alone unless it has changed, and makefiles rely on that. */
static bool is_unchanged_module(const char *path, const char *bytes, size_t size)
{
    size_t old_size;
    char *old = is_module(path) ? read_file(path, &old_size) : NULL;
    bool same = old && old_size == size && memcmp(old, bytes, size) == 0;
    free(old);
    return same;
}

static bool write_outputs(const struct words *outputs, const char *next, const char *end)
{
    for (size_t i = 0; i < outputs->count; i++) {
        uint64_t size;
        if ((size_t)(end - next) < sizeof size)
            return false;
        memcpy(&size, next, sizeof size);
        next += sizeof size;
        const char *path = outputs->items[i];
        if (size > (size_t)(end - next) ||
            !(is_unchanged_module(path, next, size) || write_file(path, next, size)))
            return false;
        next += size;
    }
    return next == end;
}

/* Outputs name their tree in __FILE__ and in lists of dependencies. Another tree must get what it
 * would have made itself, which is possible if its path is as long. */
static bool relocate(const char *origin, char *next, const char *end)
{
    size_t length = strlen(origin);
    if (length == 0 || strcmp(origin, cache_tree) == 0)
        return true;
    for (; (next = memmem(next, (size_t)(end - next), origin, length)); next += length) {
        if (strlen(cache_tree) != length)
            return false;
        memmove(next, cache_tree, length);
    }
    return true;
}

bool cache_fetch(const char *entry, const struct words *outputs, uint64_t *compile_ns)
{
    size_t size;
    char *bytes = read_file(entry, &size);
    struct header header;
    bool hit = bytes && size >= sizeof header;
    if (hit) {
        memcpy(&header, bytes, sizeof header);
        char *body = bytes + sizeof header;
        size -= sizeof header;
        *compile_ns = header.compile_ns;
        hit = header.inputs_size <= size && XXH3_64bits(body, size) == header.digest &&
              inputs_match(body + strlen(body) + 1, body + header.inputs_size) &&
              relocate(body, body + header.inputs_size, body + size) &&
              write_outputs(outputs, body + header.inputs_size, body + size);
    }
    free(bytes);
    return hit;
}

static bool add_input(FILE *file, const char *path)
{
    const char *inside = path_under(cache_tree, path);
    uint64_t digest = 0;
    return digest_file(path, &digest) && fprintf(file, DIGEST_FORMAT "%c%s%c", digest,
                                                 inside ? '+' : ' ', inside ? inside : path, 0) > 0;
}

static bool add_output(FILE *file, const char *path)
{
    size_t size = 0;
    char *bytes = read_file(path, &size);
    bool added = bytes && fwrite(&(uint64_t){size}, sizeof(uint64_t), 1, file) == 1 &&
                 fwrite(bytes, 1, size, file) == size;
    free(bytes);
    return added;
}

void cache_store(const char *entry, const struct words *inputs, const struct words *outputs,
                 uint64_t compile_ns)
{
    char *bytes;
    size_t size;
    struct header header = {.compile_ns = compile_ns};
    FILE *file = open_memstream(&bytes, &size);
    if (!file)
        return;
    bool ok = inputs->count > 0 && fwrite(&header, sizeof header, 1, file) == 1 &&
              fprintf(file, "%s%c", cache_tree, 0) > 0;
    for (size_t i = 0; ok && i < inputs->count; i++)
        ok = add_input(file, inputs->items[i]);
    header.inputs_size = (uint64_t)ftell(file) - sizeof header;
    for (size_t i = 0; ok && i < outputs->count; i++)
        ok = add_output(file, outputs->items[i]);
    if (fclose(file) == 0 && ok) {
        header.digest = XXH3_64bits(bytes + sizeof header, size - sizeof header);
        memcpy(bytes, &header, sizeof header);
        write_file(entry, bytes, size);
    }
    free(bytes);
}
