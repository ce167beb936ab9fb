#include "samples.h"
#include "binary.h"
#include "tool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct module {
    char *path;
    uint64_t *offsets; /* in the file, one for each sample */
    size_t count;
};

static struct module *modules;
static size_t module_count, total, stops;
static uint64_t watched_ns, runnable_ns, user_ticks, kernel_ticks;

static struct module *module_named(const char *path)
{
    for (size_t i = 0; i < module_count; i++)
        if (strcmp(modules[i].path, path) == 0)
            return &modules[i];
    modules = resize(modules, module_count + 1, sizeof *modules);
    modules[module_count] = (struct module){.path = format_text("%s", path)};
    return &modules[module_count++];
}

void samples_add(pid_t pid, uint64_t address, size_t count)
{
    char path[64], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return;
    total += count;
    stops += count > 0;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        uint64_t start, end, offset;
        char access[5], *file = strchr(line, '/');
        if (!file ||
            sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64, &start, &end, access, &offset) !=
                4 ||
            access[2] != 'x')
            continue;
        file[strcspn(file, "\n")] = '\0';
        struct module *module = module_named(file);
        if (address >= start && address < end) {
            module->offsets = resize(module->offsets, module->count + count, sizeof offset);
            for (size_t i = 0; i < count; i++)
                module->offsets[module->count++] = address - start + offset;
            break;
        }
    }
    free(line);
    fclose(maps);
}

void samples_tick(struct tick tick)
{
    watched_ns += tick.elapsed_ns;
    runnable_ns += tick.runnable * tick.elapsed_ns;
    user_ticks += tick.user;
    kernel_ticks += tick.kernel;
}

static int rising(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void print_functions(FILE *out, struct module *module)
{
    Elf *binary = module->count > 0 ? binary_open(module->path) : NULL;
    if (!binary)
        return;
    qsort(module->offsets, module->count, sizeof *module->offsets, rising);
    size_t count, next = 0;
    struct function *functions = binary_functions(binary, &count);
    const char *separator = "";
    for (size_t i = 0; i < count; i++) {
        size_t hits = 0;
        uint64_t end = functions[i].offset + functions[i].size;
        for (; next < module->count && module->offsets[next] < end; next++)
            hits += module->offsets[next] >= functions[i].offset;
        if (hits == 0)
            continue;
        fprintf(out, "%s{\"name\":", separator);
        json_string(out, functions[i].name);
        fprintf(out, ",\"size\":%" PRIu64 ",\"samples\":%zu}", functions[i].size, hits);
        separator = ",";
    }
    free(functions);
    elf_end(binary);
}

void samples_print(FILE *out)
{
    /* The kernel's ticks are coarse, so one alone is taken for chance. */
    double kernel =
        kernel_ticks > 1 ? (double)kernel_ticks / (double)(kernel_ticks + user_ticks) : 0;
    fprintf(out, "{\"samples\":%zu,\"stops\":%zu,", total, stops);
    fprintf(out, "\"runnable\":%.3f,\"kernel\":%.3f,\"modules\":[",
            watched_ns ? (double)runnable_ns / (double)watched_ns : 0, kernel);
    for (size_t i = 0; i < module_count; i++) {
        fprintf(out, "%s{\"path\":", i ? ",\n" : "");
        json_string(out, modules[i].path);
        fprintf(out, ",\"samples\":%zu,\"functions\":[", modules[i].count);
        print_functions(out, &modules[i]);
        fputs("]}", out);
    }
    fputs("]}\n", out);
}
