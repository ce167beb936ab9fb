/* Identifies files by content, and programs by what they load into memory. */
#include "binary.h"
#include "digest.h"
#include "tool.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: peak-code [--functions] FILE...\n"
                            "Prints a JSON list with an object for each file:\n"
                            "  digest     of the whole file; absent if it cannot be read\n"
                            "and, for a 64-bit ELF file:\n"
                            "  code       digest of the instructions\n"
                            "  image      digest of all that is loaded, the build ID aside\n"
                            "  bytes      size of the instructions and initialised data\n"
                            "  functions  name and size of each one defined, with --functions\n";

static void print_image(const struct binary *binary)
{
    uint64_t code = DIGEST_START, image = DIGEST_START, bytes = 0;
    for (size_t i = 0; i < binary->section_count; i++) {
        const Elf64_Shdr *section = &binary->sections[i];
        if (!(section->sh_flags & SHF_ALLOC) || section->sh_type == SHT_NOTE)
            continue;
        image = digest_bytes(image, &section->sh_addr, sizeof section->sh_addr);
        image = digest_bytes(image, &section->sh_size, sizeof section->sh_size);
        const void *contents = binary_contents(binary, section);
        if (!contents)
            continue;
        bytes += section->sh_size;
        image = digest_bytes(image, contents, section->sh_size);
        if (section->sh_flags & SHF_EXECINSTR)
            code = digest_bytes(code, contents, section->sh_size);
    }
    printf(",\"code\":\"" DIGEST_FORMAT "\",\"image\":\"" DIGEST_FORMAT "\",\"bytes\":%" PRIu64,
           code, image, bytes);
}

static void print_functions(const struct binary *binary)
{
    size_t count;
    struct function *functions = binary_functions(binary, &count);
    fputs(",\"functions\":[", stdout);
    for (size_t i = 0; i < count; i++) {
        printf("%s{\"name\":", i ? "," : "");
        json_string(stdout, functions[i].name);
        printf(",\"size\":%" PRIu64 "}", functions[i].size);
    }
    putchar(']');
    free(functions);
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    bool with_functions = argc > 1 && strcmp(argv[1], "--functions") == 0;
    int first = 1 + with_functions;
    putchar('[');
    for (int i = first; i < argc; i++) {
        printf("%s{\"path\":", i > first ? ",\n" : "");
        json_string(stdout, argv[i]);
        uint64_t digest = DIGEST_START;
        if (digest_file(&digest, argv[i]))
            printf(",\"digest\":\"" DIGEST_FORMAT "\"", digest);
        struct binary binary;
        if (binary_open(&binary, argv[i])) {
            print_image(&binary);
            if (with_functions)
                print_functions(&binary);
            binary_close(&binary);
        }
        putchar('}');
    }
    puts("]");
    return finish_output();
}
