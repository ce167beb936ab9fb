/* Lists how objects, archives, libraries and programs meet other code. */
#include "linkage.h"
#include "startup.h"
#include "tool.h"

#include <fcntl.h>
#include <unistd.h>

static const char usage[] =
    "usage: peak-linkage [--c-only] FILE...\n"
    "Prints a JSON list with an object for each file. An archive is the sum of its members.\n"
    "  kind          object, archive, library or program; absent for any other file\n"
    "  exports       the symbols that it offers to others, with their versions\n"
    "  copies        the weak symbols of C++, which are left out of those\n"
    "  overridable   exported functions that a library itself calls through the loader\n"
    "  imports       the symbols that it leaves undefined\n"
    "  needed        the shared libraries that it loads\n"
    "  sections      those named like C identifiers\n"
    "  hardening     which it has of pie, relro, now and noexecstack\n"
    "  bytecode      whether it holds code for link-time optimisation\n"
    "  members       of an archive\n"
    "  constructors  their number, and that of `destructors`\n"
    "  shared        what those of an object can reach in other files\n"
    "  state         the object's own variables that they can reach\n"
    "--c-only leaves out `overridable`, and the C++ names but those of new and delete.\n";

static void print_list(const char *key, const struct words *words)
{
    printf(",\"%s\":", key);
    words_print(stdout, words);
}

static void add_members(struct linkage *linkage, struct words *members, int file, Elf *archive,
                        bool c_only)
{
    Elf_Cmd next = ELF_C_READ_MMAP;
    for (Elf *member; (member = elf_begin(file, next, archive));) {
        const Elf_Arhdr *header = elf_getarhdr(member);
        size_t size;
        const char *bytes = elf_rawfile(member, &size);
        if (header && header->ar_name[0] != '/')
            words_add(members, header->ar_name);
        if (elf_kind(member) == ELF_K_ELF)
            linkage_add(linkage, member, c_only);
        else if (bytes && size >= 4 && memcmp(bytes, "BC\xc0\xde", 4) == 0)
            linkage->has_bytecode = true;
        next = elf_next(member);
        elf_end(member);
    }
}

static void print_file(int file, Elf *whole, bool c_only)
{
    struct linkage linkage = {0};
    struct startup startup = {0};
    struct words members = {0};
    bool is_archive = elf_kind(whole) == ELF_K_AR;
    if (is_archive) {
        add_members(&linkage, &members, file, whole, c_only);
    } else {
        linkage_add(&linkage, whole, c_only);
        startup_read(&startup, whole);
    }
    printf(",\"kind\":\"%s\",\"bytecode\":%s,\"constructors\":%zu,\"destructors\":%zu",
           is_archive ? "archive" : linkage_kind(whole), linkage.has_bytecode ? "true" : "false",
           startup.constructors, startup.destructors);
    print_list("exports", &linkage.exports);
    print_list("copies", &linkage.copies);
    print_list("overridable", &linkage.overridable);
    print_list("imports", &linkage.imports);
    print_list("needed", &linkage.needed);
    print_list("sections", &linkage.sections);
    print_list("hardening", &linkage.hardening);
    print_list("members", &members);
    print_list("shared", &startup.shared);
    print_list("state", &startup.state);
    linkage_free(&linkage);
    words_free(&members);
    words_free(&startup.shared);
    words_free(&startup.state);
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    bool c_only = false;
    struct tool_option options[] = {{"c-only", .given = &c_only}, {0}};
    while (next_option(argc, argv, options))
        continue;
    elf_version(EV_CURRENT);
    putchar('[');
    for (int i = optind; i < argc; i++) {
        printf("%s{\"path\":", i > optind ? ",\n" : "");
        json_string(stdout, argv[i]);
        int file = open(argv[i], O_RDONLY | O_CLOEXEC);
        Elf *whole = elf_begin(file, ELF_C_READ_MMAP, NULL);
        if (elf_kind(whole) == ELF_K_ELF || elf_kind(whole) == ELF_K_AR)
            print_file(file, whole, c_only);
        elf_end(whole);
        if (file >= 0)
            close(file);
        putchar('}');
    }
    puts("]");
    return finish_output();
}
