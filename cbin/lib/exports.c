#include "exports.h"
#include "binary.h"
#include "tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { VERSION_HIDDEN = 0x8000 };

static Elf_Data *section_data(Elf *binary, unsigned type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = binary_next(binary, section, header)) && header->sh_type != type)
        continue;
    return elf_getdata(section, NULL);
}

/* NULL unless the file itself defines that version. */
static const char *version_name(Elf *binary, unsigned index)
{
    GElf_Shdr header;
    GElf_Verdef version;
    GElf_Verdaux name;
    Elf_Data *versions = section_data(binary, SHT_GNU_verdef, &header);
    for (size_t at = 0; at < INT32_MAX && gelf_getverdef(versions, (int)at, &version);
         at += version.vd_next) {
        if (version.vd_ndx == index && gelf_getverdaux(versions, (int)(at + version.vd_aux), &name))
            return elf_strptr(binary, header.sh_link, name.vda_name);
        if (version.vd_next == 0)
            break;
    }
    return NULL;
}

static bool is_offered(const GElf_Sym *symbol, const char *name)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    bool compilers_own = strchr(name, '.') || starts_with(name, "__gnu_lto") ||
                         starts_with(name, "__clang_") || starts_with(name, "__llvm_");
    return symbol->st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE &&
           !compilers_own &&
           (binding == STB_GLOBAL || (binding == STB_WEAK && !starts_with(name, "_Z")));
}

static bool is_program(Elf *binary)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return false;
}

static void add_symbols(Elf *binary, unsigned table_type, struct words *names)
{
    GElf_Shdr table, other;
    Elf_Data *symbols = section_data(binary, table_type, &table);
    Elf_Data *versions = section_data(binary, SHT_GNU_versym, &other);
    /* A program lists its copies of its libraries' variables too, while its code uses them. */
    bool functions_only = is_program(binary);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary, table.sh_link, symbol.st_name);
        if (!name || !is_offered(&symbol, name) ||
            (functions_only && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT))
            continue;
        GElf_Versym index = VER_NDX_GLOBAL;
        gelf_getversym(versions, i, &index);
        const char *version =
            index > VER_NDX_GLOBAL ? version_name(binary, index & ~VERSION_HIDDEN) : NULL;
        char *whole = version
                          ? format_text("%s@%s%s", name, index & VERSION_HIDDEN ? "" : "@", version)
                          : format_text("%s", name);
        words_add(names, whole);
        free(whole);
    }
}

bool exports_read(const char *path, struct words *names)
{
    elf_version(EV_CURRENT);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    Elf *whole = elf_begin(file, ELF_C_READ_MMAP, NULL);
    Elf_Kind kind = elf_kind(whole);
    if (kind == ELF_K_ELF)
        add_symbols(whole, SHT_DYNSYM, names);
    Elf_Cmd next = kind == ELF_K_AR ? ELF_C_READ_MMAP : ELF_C_NULL;
    for (Elf *member; (member = elf_begin(file, next, whole));) {
        add_symbols(member, SHT_SYMTAB, names);
        next = elf_next(member);
        elf_end(member);
    }
    elf_end(whole);
    close(file);
    return kind == ELF_K_ELF || kind == ELF_K_AR;
}
