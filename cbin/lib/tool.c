#include "tool.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    verrx(2, format, arguments);
}

void offer_help(int argc, char **argv, const char *usage)
{
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        exit(finish_output());
    }
}

const struct tool_option *next_option(int argc, char **argv, const struct tool_option *options)
{
    enum { MAX_OPTIONS = 32 };
    struct option known[MAX_OPTIONS + 1] = {0};
    for (int i = 0; options && options[i].name && i < MAX_OPTIONS; i++)
        known[i] = (struct option){options[i].name, !options[i].given, NULL, i + 1};
    /* There are no short options, so a file or a command may start with one dash. */
    const char *word = optind < argc ? argv[optind] : "";
    int found = strncmp(word, "--", 2) == 0 ? getopt_long(argc, argv, "+:", known, NULL) : -1;
    if (found == -1)
        return NULL;
    if (found == ':')
        die("%s lacks its value; see --help", word);
    if (found == '?' || !options)
        die("unknown option %s; see --help", word);
    const struct tool_option *option = &options[found - 1];
    if (option->given)
        *option->given = true;
    else if (option->text)
        *option->text = optarg;
    else
        *option->number = option_number(word, optarg, option->low, option->high);
    if (option->whole && *option->number != (double)(uint64_t)*option->number)
        die("%s takes a whole number, not '%s'", word, optarg);
    return option;
}

void read_options(int argc, char **argv, const char *usage, const struct tool_option *options)
{
    offer_help(argc, argv, usage);
    while (next_option(argc, argv, options))
        continue;
    if (optind < argc)
        die("unexpected argument '%s'; pass the numbers on standard input", argv[optind]);
}

void *allocate(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block)
        die("out of memory");
    return block;
}

void *resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size);
    if (!block)
        die("out of memory");
    return block;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        die("out of memory");
    va_end(arguments);
    return text;
}

double option_number(const char *option, const char *text, double low, double high)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= low && value <= high))
        die("%s takes a number from %g to %g, not '%s'", option, low, high, text);
    return value;
}

char *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    size_t used = 0;
    char *text = NULL;
    for (size_t room = 4096;; room *= 2) {
        text = resize(text, room + 1, 1);
        used += fread(text + used, 1, room - used, file);
        if (used < room)
            break;
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error) {
        free(text);
        errno = error;
        return NULL;
    }
    text[used] = '\0';
    if (size)
        *size = used;
    return text;
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void json_string(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\')
            fprintf(out, "\\%c", *c);
        else if (*c < ' ')
            fprintf(out, "\\u%04x", *c);
        else
            fputc(*c, out);
    }
    fputc('"', out);
}

int finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die("cannot write the result: %s", strerror(errno));
    return 0;
}
