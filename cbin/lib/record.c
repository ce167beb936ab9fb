#include "record.h"
#include "tool.h"
#include "wrapper.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of the messages of one command, no more than this goes into the log. */
enum { MOST_MESSAGE_BYTES = 16384 };

char *path_in_tree(const char *tree, const char *path)
{
    const char *name = file_name(path);
    char *folder = format_text("%.*s.", (int)(name - path), path), *real = realpath(folder, NULL);
    free(folder);
    if (!real)
        return format_text("%s", path);
    char *whole = format_text("%s/%s", real, name);
    free(real);
    const char *inside = path_under(tree, whole);
    if (inside)
        memmove(whole, inside + 1, strlen(inside + 1) + 1);
    return whole;
}

char *source_in_tree(const char *tree, const char *path)
{
    bool is_copy = strstr(file_name(path), "-pp.f") || strstr(file_name(path), "-pp.F");
    char *text = is_copy ? read_file(path, NULL) : NULL;
    char *name = text && text[0] == '#' ? strchr(text, '"') : NULL;
    if (name)
        name[1 + strcspn(name + 1, "\"\n")] = '\0';
    char *source = path_in_tree(tree, name ? name + 1 : path);
    free(text);
    return source;
}

static void print_text(FILE *out, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    fprintf(out, ",\"%s\":", key);
    json_string(out, text);
}

static void print_words(FILE *out, const char *key, const struct words *words)
{
    fprintf(out, ",\"%s\":", key);
    words_print(out, words);
}

void record_append(const char *log, const char *tree, const struct record *record)
{
    char *line;
    size_t size;
    FILE *out = open_memstream(&line, &size);
    if (!out)
        die("out of memory");
    fprintf(out, "{\"link\":%s,\"status\":%d,\"compile_ns\":%" PRIu64 ",\"cached\":%s%s",
            record->command->kind == LINK ? "true" : "false", record->status, record->compile_ns,
            record->cached ? "true" : "false", record->refused ? ",\"refused\":true" : "");
    fprintf(out, ",\"start_ns\":%" PRIu64, record->start_ns);
    fputs(record->reached ? ",\"reached\":true" : "", out);
    fputs(record->command->kind == PRECOMPILE ? ",\"header\":true" : "", out);
    char *dir = path_in_tree(tree, ".");
    print_text(out, "dir", dir);
    free(dir);
    print_text(out, "called", record->called);
    print_text(out, "compiler", record->compiler);
    print_text(out, "output", record->output);
    print_text(out, "target", getenv("_PEAK_TARGET"));
    print_text(out, "make_dir", getenv("_PEAK_MAKE_DIR"));
    print_text(out, "symbols", record->symbols);
    print_text(out, "why", record->why);
    print_text(out, "drop", getenv("_peak_drop"));
    if (record->messages && strlen(record->messages) > MOST_MESSAGE_BYTES)
        record->messages[MOST_MESSAGE_BYTES] = '\0';
    print_text(out, "messages", record->messages);
    print_text(out, "cc", getenv("_PEAK_CC"));
    print_text(out, "cxx", getenv("_PEAK_CXX"));
    print_words(out, "sources", &record->sources);
    print_words(out, "arguments", &record->command->arguments);
    struct words added = {0};
    for (size_t i = 0; i < record->added.count; i++) {
        char *word = wrapper_neutral(record->added.items[i]);
        words_add(&added, word);
        free(word);
    }
    print_words(out, "added", &added);
    words_free(&added);
    for (size_t i = 0; i < record->part_count; i++) {
        fprintf(out, "%s{\"compile_ns\":%" PRIu64, i == 0 ? ",\"parts\":[" : ",",
                record->parts[i].compile_ns);
        print_text(out, "object", record->parts[i].object);
        fputs(i + 1 < record->part_count ? "}" : "}]", out);
    }
    fputs("}\n", out);
    fclose(out);

    /* One write to a file in append mode, so that parallel compiles do not mix their lines. */
    int file = open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    errno = file < 0 ? errno : ENOSPC;
    if (file < 0 || write(file, line, size) != (ssize_t)size || close(file) != 0)
        die("cannot write %s: %s", log, strerror(errno));
    free(line);
}
