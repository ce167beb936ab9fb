#include "linkage.h"
#include "binary.h"
#include "tool.h"

#include <stdlib.h>

enum { VERSION_HIDDEN = 0x8000 };

/* NULL unless the file itself defines that version. */
static const char *version_name(Elf *binary, unsigned index)
{
    GElf_Shdr header;
    GElf_Verdef version;
    GElf_Verdaux name;
    Elf_Data *versions = binary_section(binary, SHT_GNU_verdef, &header);
    for (size_t at = 0; at < INT32_MAX && gelf_getverdef(versions, (int)at, &version);
         at += version.vd_next) {
        if (version.vd_ndx == index && gelf_getverdaux(versions, (int)(at + version.vd_aux), &name))
            return elf_strptr(binary, header.sh_link, name.vda_name);
        if (version.vd_next == 0)
            break;
    }
    return NULL;
}

static bool find_segment(Elf *binary, unsigned type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(binary, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

/* The flags under `tag` in the dynamic section. */
static uint64_t dynamic_flags(Elf *binary, int64_t tag)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *entries = binary_section(binary, SHT_DYNAMIC, &header);
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

const char *linkage_kind(Elf *binary)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!gelf_getehdr(binary, &header) || header.e_type == ET_REL)
        return "object";
    bool runs = header.e_type == ET_EXEC || find_segment(binary, PT_INTERP, &segment) ||
                (dynamic_flags(binary, DT_FLAGS_1) & DF_1_PIE);
    return runs ? "program" : "library";
}

static bool is_compilers_own(const char *name)
{
    const char *dot = strchr(name, '.'), *version = strchr(name, '@');
    return (dot && !(version && version < dot)) || starts_with(name, "__gnu_lto") ||
           starts_with(name, "__clang_") || starts_with(name, "__llvm_");
}

static bool is_cxx_only(const char *name)
{
    bool is_vector_function = starts_with(name, "_ZGV") && name[4] >= 'a';
    return starts_with(name, "_Z") && name[2] != 'n' && name[2] != 'd' && !is_vector_function;
}

static bool is_copy(const GElf_Sym *symbol, const char *name)
{
    return GELF_ST_BIND(symbol->st_info) != STB_GLOBAL && starts_with(name, "_Z");
}

static void add_symbols(struct linkage *linkage, Elf *binary, bool c_only)
{
    const char *kind = linkage_kind(binary);
    GElf_Shdr table, other;
    Elf_Data *symbols =
        binary_section(binary, strcmp(kind, "object") == 0 ? SHT_SYMTAB : SHT_DYNSYM, &table);
    Elf_Data *versions = binary_section(binary, SHT_GNU_versym, &other);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary, table.sh_link, symbol.st_name);
        int type = GELF_ST_TYPE(symbol.st_info);
        if (!name || GELF_ST_BIND(symbol.st_info) == STB_LOCAL || is_compilers_own(name) ||
            (c_only && is_cxx_only(name)))
            continue;
        if (symbol.st_shndx == SHN_UNDEF) {
            words_add(&linkage->imports, name);
            continue;
        }
        /* A program lists its copies of its libraries' variables too, while its code uses them. */
        if (type == STT_NOTYPE || (type == STT_OBJECT && strcmp(kind, "program") == 0))
            continue;
        GElf_Versym index = VER_NDX_GLOBAL;
        gelf_getversym(versions, i, &index);
        const char *version =
            index > VER_NDX_GLOBAL ? version_name(binary, index & ~VERSION_HIDDEN) : NULL;
        char *whole = version
                          ? format_text("%s@%s%s", name, index & VERSION_HIDDEN ? "" : "@", version)
                          : format_text("%s", name);
        words_add(is_copy(&symbol, name) ? &linkage->copies : &linkage->exports, whole);
        free(whole);
    }
}

static void add_overridable(struct linkage *linkage, Elf *binary)
{
    GElf_Shdr table, header;
    Elf_Data *symbols = binary_section(binary, SHT_DYNSYM, &table);
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        GElf_Rela relocation;
        GElf_Sym symbol;
        for (int i = 0; binary_relocation(section, i, &relocation); i++) {
            if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol) ||
                symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
                continue;
            const char *name = elf_strptr(binary, table.sh_link, symbol.st_name);
            if (name && !is_copy(&symbol, name))
                words_add(&linkage->overridable, name);
        }
    }
}

static void add_needed(struct linkage *linkage, Elf *binary)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *entries = binary_section(binary, SHT_DYNAMIC, &header);
    for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(binary, header.sh_link, entry.d_un.d_val) : NULL;
        if (name)
            words_add(&linkage->needed, name);
    }
}

static void add_hardening(struct linkage *linkage, Elf *binary)
{
    GElf_Phdr segment;
    if (dynamic_flags(binary, DT_FLAGS_1) & DF_1_PIE)
        words_add(&linkage->hardening, "pie");
    if (find_segment(binary, PT_GNU_RELRO, &segment))
        words_add(&linkage->hardening, "relro");
    if (dynamic_flags(binary, DT_FLAGS_1) & DF_1_NOW)
        words_add(&linkage->hardening, "now");
    if (find_segment(binary, PT_GNU_STACK, &segment) && !(segment.p_flags & PF_X))
        words_add(&linkage->hardening, "noexecstack");
}

static void add_sections(struct linkage *linkage, Elf *binary)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        const char *name = binary_section_name(binary, &header);
        if (starts_with(name, ".gnu.lto_") || starts_with(name, ".llvm.lto"))
            linkage->has_bytecode = true;
        else if ((header.sh_flags & SHF_ALLOC) && !is_compilers_own(name) &&
                 !starts_with(name, "__patchable_"))
            words_add(&linkage->sections, name);
    }
}

void linkage_add(struct linkage *linkage, Elf *binary, bool c_only)
{
    add_symbols(linkage, binary, c_only);
    add_sections(linkage, binary);
    add_needed(linkage, binary);
    add_hardening(linkage, binary);
    if (!c_only && strcmp(linkage_kind(binary), "library") == 0)
        add_overridable(linkage, binary);
}

void linkage_free(struct linkage *linkage)
{
    words_free(&linkage->exports);
    words_free(&linkage->copies);
    words_free(&linkage->overridable);
    words_free(&linkage->imports);
    words_free(&linkage->needed);
    words_free(&linkage->sections);
    words_free(&linkage->hardening);
}
