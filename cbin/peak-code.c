/* Identifies files by content, and programs by what they load into memory. */
#include "binary.h"
#include "digest.h"
#include "tool.h"

#include <stdlib.h>
#include <unistd.h>

static const char usage[] = "usage: peak-code [--functions] FILE...\n"
                            "Prints a JSON list with an object for each file:\n"
                            "  digest     of the whole file; absent if it cannot be read\n"
                            "and, for an ELF file:\n"
                            "  code       digest of the instructions\n"
                            "  image      digest of all that is loaded, the build ID aside\n"
                            "  bytes      size of the instructions and initialised data\n"
                            "  functions  name and size of each one defined, with --functions\n"
                            "Digests are XXH3.\n";

static void print_image(Elf *binary)
{
    uint64_t code = 0, image = 0, bytes = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        if (!(header.sh_flags & SHF_ALLOC) || header.sh_type == SHT_NOTE)
            continue;
        image = XXH3_64bits_withSeed(&header.sh_addr, sizeof header.sh_addr, image);
        image = XXH3_64bits_withSeed(&header.sh_size, sizeof header.sh_size, image);
        const Elf_Data *contents = elf_rawdata(section, NULL);
        if (!contents || !contents->d_buf)
            continue;
        bytes += contents->d_size;
        image = XXH3_64bits_withSeed(contents->d_buf, contents->d_size, image);
        if (header.sh_flags & SHF_EXECINSTR)
            code = XXH3_64bits_withSeed(contents->d_buf, contents->d_size, code);
    }
    printf(",\"code\":\"" DIGEST_FORMAT "\",\"image\":\"" DIGEST_FORMAT "\",\"bytes\":%" PRIu64,
           code, image, bytes);
}

static void print_functions(Elf *binary)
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
    bool with_functions = false;
    struct tool_option options[] = {{"functions", .given = &with_functions}, {0}};
    while (next_option(argc, argv, options))
        continue;
    putchar('[');
    for (int i = optind; i < argc; i++) {
        printf("%s{\"path\":", i > optind ? ",\n" : "");
        json_string(stdout, argv[i]);
        uint64_t digest = 0;
        if (digest_file(argv[i], &digest))
            printf(",\"digest\":\"" DIGEST_FORMAT "\"", digest);
        Elf *binary = binary_open(argv[i]);
        /* Without section headers, all programs would have one image. */
        if (binary && elf_nextscn(binary, NULL))
            print_image(binary);
        if (binary && with_functions)
            print_functions(binary);
        elf_end(binary);
        putchar('}');
    }
    puts("]");
    return finish_output();
}
