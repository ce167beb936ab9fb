/* An object is a graph. Its nodes are its sized symbols and its whole sections, and its edges are
 * relocations. A doubtful edge leads to the whole section, so the walk errs towards reaching more.
 */
#include "startup.h"
#include "binary.h"
#include "tool.h"

#include <stdlib.h>

enum { OPCODE_LEA = 0x8d, OPCODE_SHORT_JUMP = 0xeb, OPCODES_SHORT_BRANCH = 0x70 };
/* On x86-64 a relative address counts from the end of its instruction, where an operand may be. */
enum { ADDRESS_BYTES = 4, MOST_OPERAND_BYTES = 4 };

struct node {
    size_t section; /* SHN_UNDEF for an import */
    uint64_t start, end;
    const char *name;
    bool is_own; /* no other file can hold the copy that is used */
    bool is_reached;
};

struct graph {
    Elf *binary;
    bool is_x86_64;
    size_t symbols, sections;
    struct node *nodes;    /* one for each symbol, and then one for each section */
    Elf_Scn **relocations; /* by the section that they apply to */
    size_t *pending, pending_count;
};

static void reach(struct graph *graph, size_t index)
{
    if (!graph->nodes[index].is_reached)
        graph->pending[graph->pending_count++] = index;
    graph->nodes[index].is_reached = true;
}

/* Reaches the symbols that hold any byte from `first` to `last`, or else the whole section. */
static void reach_bytes(struct graph *graph, size_t section, uint64_t first, uint64_t last)
{
    bool found = false;
    for (size_t i = 0; i < graph->symbols; i++) {
        const struct node *node = &graph->nodes[i];
        if (node->section == section && node->start < node->end && node->start <= last &&
            first < node->end) {
            reach(graph, i);
            found = true;
        }
    }
    if (!found)
        reach(graph, graph->symbols + section);
}

static GElf_Shdr header_of(const struct graph *graph, size_t section)
{
    GElf_Shdr header = {0};
    gelf_getshdr(elf_getscn(graph->binary, section), &header);
    return header;
}

/* `code` is that of the section that holds the relocation, if it holds code. */
static void follow(struct graph *graph, const GElf_Rela *relocation, const Elf_Data *code)
{
    size_t index = GELF_R_SYM(relocation->r_info), type = GELF_R_TYPE(relocation->r_info);
    if (index == 0 || index >= graph->symbols)
        return;
    const struct node *target = &graph->nodes[index];
    uint64_t first = target->start + (uint64_t)relocation->r_addend, at = relocation->r_offset;
    bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32;
    if (target->section == SHN_UNDEF || target->start < target->end) {
        reach(graph, index);
    } else if (!graph->is_x86_64 || (is_relative && !code)) {
        reach(graph, graph->symbols + target->section);
    } else if (!is_relative) {
        reach_bytes(graph, target->section, first, first);
    } else {
        bool is_lea = at >= 2 && at <= code->d_size &&
                      ((const unsigned char *)code->d_buf)[at - 2] == OPCODE_LEA;
        bool is_exact = is_lea || (header_of(graph, target->section).sh_flags & SHF_EXECINSTR);
        first += ADDRESS_BYTES;
        reach_bytes(graph, target->section, first, first + (is_exact ? 0 : MOST_OPERAND_BYTES));
    }
}

/* Whether any bytes of `caller` could be an x86-64 call, jump or address that leads to `target`. */
static bool may_call(const Elf_Data *code, const struct node *caller, uint64_t target)
{
    const unsigned char *bytes = code->d_buf;
    uint64_t end = caller->end < code->d_size ? caller->end : code->d_size;
    for (uint64_t at = caller->start; at < end; at++) {
        int32_t distance = 0;
        if (at + sizeof distance <= end)
            memcpy(&distance, bytes + at, sizeof distance);
        bool is_short =
            bytes[at] == OPCODE_SHORT_JUMP || (bytes[at] & 0xf0) == OPCODES_SHORT_BRANCH;
        /* A distance of zero is left for the linker to fill in, or leads to the next function. */
        if ((distance != 0 && at + sizeof distance + (uint64_t)distance == target) ||
            (is_short && at + 2 <= end && at + 2 + (uint64_t)(int8_t)bytes[at + 1] == target))
            return true;
    }
    return false;
}

static void visit(struct graph *graph, size_t index)
{
    const struct node *node = &graph->nodes[index];
    const Elf_Data *code = NULL;
    if (header_of(graph, node->section).sh_flags & SHF_EXECINSTR)
        code = elf_rawdata(elf_getscn(graph->binary, node->section), NULL);
    if (code && !code->d_buf)
        code = NULL;
    GElf_Rela relocation;
    for (int i = 0; binary_relocation(graph->relocations[node->section], i, &relocation); i++)
        if (node->start <= relocation.r_offset && relocation.r_offset < node->end)
            follow(graph, &relocation, code);
    /* The assembler resolves calls within a section, and leaves no relocation for them. */
    for (size_t i = 0; i < graph->symbols; i++) {
        const struct node *other = &graph->nodes[i];
        if (other->section == node->section && other->start < other->end && !other->is_reached &&
            (index >= graph->symbols ||
             (code && (!graph->is_x86_64 || may_call(code, node, other->start)))))
            reach(graph, i);
    }
}

static void read_nodes(struct graph *graph)
{
    GElf_Shdr table, header;
    GElf_Sym symbol;
    Elf_Data *symbols = binary_section(graph->binary, SHT_SYMTAB, &table);
    while (gelf_getsym(symbols, (int)graph->symbols, &symbol))
        graph->symbols++;
    graph->nodes = allocate(graph->symbols + graph->sections, sizeof *graph->nodes);
    graph->pending = allocate(graph->symbols + graph->sections, sizeof *graph->pending);
    graph->relocations = allocate(graph->sections, sizeof(Elf_Scn *));
    for (size_t i = 0; gelf_getsym(symbols, (int)i, &symbol); i++) {
        const char *name = elf_strptr(graph->binary, table.sh_link, symbol.st_name);
        bool has_section = symbol.st_shndx < graph->sections && symbol.st_shndx < SHN_LORESERVE;
        graph->nodes[i] = (struct node){.section = has_section ? symbol.st_shndx : SHN_UNDEF,
                                        .start = symbol.st_value,
                                        .end = symbol.st_value + symbol.st_size,
                                        .name = name ? name : "",
                                        .is_own = GELF_ST_BIND(symbol.st_info) == STB_LOCAL ||
                                                  GELF_ST_BIND(symbol.st_info) == STB_GLOBAL};
    }
    for (size_t i = 1; i < graph->sections; i++) {
        header = header_of(graph, i);
        graph->nodes[graph->symbols + i] = (struct node){.section = i, .end = header.sh_size};
        if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
            header.sh_info < graph->sections)
            graph->relocations[header.sh_info] = elf_getscn(graph->binary, i);
    }
}

static bool is_table(unsigned type)
{
    return type == SHT_INIT_ARRAY || type == SHT_PREINIT_ARRAY || type == SHT_FINI_ARRAY;
}

/* Tables of addresses, such as a class's virtual functions, are writable only for the loader. */
static bool is_variable(const struct graph *graph, const struct node *node)
{
    GElf_Shdr header = header_of(graph, node->section);
    return (header.sh_flags & SHF_WRITE) && !starts_with(node->name, "DW.ref.") &&
           !starts_with(binary_section_name(graph->binary, &header), ".data.rel.ro");
}

static void walk(struct startup *startup, Elf *binary, bool is_x86_64)
{
    struct graph graph = {.binary = binary, .is_x86_64 = is_x86_64};
    if (elf_getshdrnum(binary, &graph.sections) != 0)
        return;
    read_nodes(&graph);
    for (size_t i = 1; i < graph.sections; i++)
        if (is_table(header_of(&graph, i).sh_type))
            reach(&graph, graph.symbols + i);
    while (graph.pending_count > 0) {
        size_t index = graph.pending[--graph.pending_count];
        const struct node *node = &graph.nodes[index];
        if (node->section == SHN_UNDEF) {
            words_add(&startup->shared, node->name);
            continue;
        }
        if (index < graph.symbols && is_variable(&graph, node))
            words_add(node->is_own ? &startup->state : &startup->shared, node->name);
        visit(&graph, index);
    }
    free(graph.nodes);
    free(graph.pending);
    free((void *)graph.relocations);
}

void startup_read(struct startup *startup, Elf *binary)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    if (!gelf_getehdr(binary, &file))
        return;
    size_t pointer_bytes = gelf_getclass(binary) == ELFCLASS64 ? 8 : 4;
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        if (header.sh_type == SHT_FINI_ARRAY)
            startup->destructors += header.sh_size / pointer_bytes;
        else if (is_table(header.sh_type))
            startup->constructors += header.sh_size / pointer_bytes;
    }
    if (file.e_type == ET_REL && startup->constructors + startup->destructors > 0)
        walk(startup, binary, file.e_machine == EM_X86_64);
}
