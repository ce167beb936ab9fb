#include "calls.h"
#include "tool.h"
#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* The kernel's interface, spelled out because musl comes without its headers. */
enum { LOAD = 0x20, IF_EQUAL = 0x15, IF_ANY_BIT = 0x45, RETURN = 6, ALLOW = 0x7fff0000 };
enum { NUMBER_AT = 0, ARCHITECTURE_AT = 4, ARGUMENTS_AT = 16 };
enum { SET_FILTER = 1, KEEP_SPECULATION = 4, I386 = 0x40000003 };
enum { IS_LITTLE_ENDIAN = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ };

struct instruction {
    uint16_t code;
    uint8_t skip_if_true, skip_if_false;
    uint32_t value;
};

/* Calls from 403 on have one number on all architectures, and older headers lack their names. */
static const struct call calls[] = {
    {OPENS, SYS_openat, 295, {0, 1}, .flags = 2},
    {CREATES, SYS_mkdirat, 296, {0, 1}, .flags = -1},
    {REMOVES, SYS_unlinkat, 301, {0, 1}, .flags = -1},
    {MOVES, SYS_renameat2, 353, {2, 3}, -1, .source = {0, 1}},
    {MOVES, SYS_linkat, 303, {2, 3}, -1, .source = {0, 1}},
    {POINTS, SYS_symlinkat, 304, {1, 2}, .flags = -1},
    {LISTENS, SYS_mknodat, 297, {0, 1}, .flags = -1},
    {LISTENS, SYS_bind, 361, {-1, 1}, .flags = -1},
    {ALTERS, SYS_truncate, 92, {-1, 0}, .flags = -1},
    {ALTERS, SYS_truncate, 193, {-1, 0}, .flags = -1},
    {ALTERS, SYS_fchmod, 94, {0, -1}, .flags = -1},
    {ALTERS, SYS_fchmodat, 306, {0, 1}, .flags = -1},
    {ALTERS, 452 /* fchmodat2 */, 452, {0, 1}, .flags = 3},
    {ALTERS, SYS_fchown, 207, {0, -1}, .flags = -1},
    {ALTERS, SYS_fchownat, 298, {0, 1}, .flags = 4},
    {ALTERS, SYS_utimensat, 320, {0, 1}, .flags = 3},
    {ALTERS, 412 /* utimensat_time64 */, 412, {0, 1}, .flags = 3},
    {ALTERS, SYS_setxattr, 226, {-1, 0}, .flags = -1},
    {ALTERS, SYS_lsetxattr, 227, {-1, 0}, -1, .keeps_link = true},
    {ALTERS, SYS_fsetxattr, 228, {0, -1}, .flags = -1},
    {ALTERS, 463 /* setxattrat */, 463, {0, 1}, .flags = 2},
    {ALTERS, SYS_removexattr, 235, {-1, 0}, .flags = -1},
    {ALTERS, SYS_lremovexattr, 236, {-1, 0}, -1, .keeps_link = true},
    {ALTERS, SYS_fremovexattr, 237, {0, -1}, .flags = -1},
    {ALTERS, 466 /* removexattrat */, 466, {0, 1}, .flags = 2},
#ifdef SYS_renameat
    {MOVES, SYS_renameat, 302, {2, 3}, -1, .source = {0, 1}},
#endif
#ifdef SYS_open
    {OPENS, SYS_open, 5, {-1, 0}, .flags = 1},
    {OPENS, SYS_creat, 8, {-1, 0}, .flags = -1},
    {CREATES, SYS_mkdir, 39, {-1, 0}, .flags = -1},
    {REMOVES, SYS_unlink, 10, {-1, 0}, .flags = -1},
    {REMOVES, SYS_rmdir, 40, {-1, 0}, .flags = -1},
    {MOVES, SYS_rename, 38, {-1, 1}, -1, .source = {-1, 0}},
    {MOVES, SYS_link, 9, {-1, 1}, -1, .source = {-1, 0}},
    {POINTS, SYS_symlink, 83, {-1, 1}, .flags = -1},
    {LISTENS, SYS_mknod, 14, {-1, 0}, .flags = -1},
    {ALTERS, SYS_chmod, 15, {-1, 0}, .flags = -1},
    {ALTERS, SYS_chown, 212, {-1, 0}, .flags = -1},
    {ALTERS, SYS_lchown, 198, {-1, 0}, -1, .keeps_link = true},
    {ALTERS, SYS_utimes, 271, {-1, 0}, .flags = -1},
    {ALTERS, SYS_futimesat, 299, {0, 1}, .flags = -1},
#endif
#ifdef SYS_utime
    {ALTERS, SYS_utime, 30, {-1, 0}, .flags = -1},
#endif
};
enum { CALLS = sizeof calls / sizeof *calls, MOST_INSTRUCTIONS = 2 * (5 * CALLS + 4) + 1 };

/* As seccomp names it: the machine of this program's ELF header, its word size and byte order. */
static uint32_t own_architecture(void)
{
    extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");
    return own_header.e_machine | (sizeof(long) == 8 ? 1U << 31 : 0) |
           (IS_LITTLE_ENDIAN ? 1U << 30 : 0);
}

static int number_on(uint32_t architecture, const struct call *call)
{
    return architecture == I386 ? call->number_on_i386 : call->number;
}

/* Returns the end of what it wrote. Another architecture's calls go on from there. */
static struct instruction *add_rules(struct instruction *code, uint32_t architecture,
                                     uint32_t action, bool only_alters)
{
    *code++ = (struct instruction){LOAD, 0, 0, ARCHITECTURE_AT};
    struct instruction *choice = code++;
    *code++ = (struct instruction){LOAD, 0, 0, NUMBER_AT};
    for (const struct call *call = calls; call < calls + CALLS; call++) {
        if (only_alters && call->effect != ALTERS)
            continue;
        bool may_only_read = call->effect == OPENS && call->flags >= 0;
        uint32_t number = (uint32_t)number_on(architecture, call);
        *code++ = (struct instruction){IF_EQUAL, 0, may_only_read ? 4 : 1, number};
        if (may_only_read) {
            uint32_t flags_at = ARGUMENTS_AT + 8 * call->flags + (IS_LITTLE_ENDIAN ? 0 : 4);
            *code++ = (struct instruction){LOAD, 0, 0, flags_at};
            *code++ = (struct instruction){IF_ANY_BIT, 1, 0, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC};
            *code++ = (struct instruction){RETURN, 0, 0, ALLOW};
        }
        *code++ = (struct instruction){RETURN, 0, 0, action};
    }
    *choice = (struct instruction){IF_EQUAL, 0, (uint8_t)(code - choice - 1), architecture};
    return code;
}

int calls_filter(uint32_t action, bool only_alters, unsigned flags)
{
    struct instruction code[MOST_INSTRUCTIONS];
    struct instruction *end = add_rules(code, own_architecture(), action, only_alters);
    end = add_rules(end, I386, action, only_alters); /* for 32-bit programs on x86-64 */
    *end++ = (struct instruction){RETURN, 0, 0, ALLOW};
    struct {
        unsigned short length;
        struct instruction *code;
    } program = {(unsigned short)(end - code), code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* Some kernels would otherwise slow the filtered program with mitigations of Spectre. */
    return (int)syscall(SYS_seccomp, SET_FILTER, flags | KEEP_SPECULATION, &program);
}

const struct call *calls_find(uint32_t architecture, int64_t number)
{
    for (const struct call *call = calls; call < calls + CALLS; call++)
        if (number_on(architecture, call) == number)
            return call;
    return NULL;
}

/* The result is a block of PATH_MAX bytes and a NUL. */
static char *read_memory(pid_t pid, uint64_t address)
{
    char *name = format_text("/proc/%d/mem", pid), *block = allocate(PATH_MAX + 1, 1);
    int memory = open(name, O_RDONLY | O_CLOEXEC);
    free(name);
    if (memory < 0 || pread(memory, block, PATH_MAX, (off_t)address) <= 0) {
        free(block);
        block = NULL;
    }
    if (memory >= 0)
        close(memory);
    return block;
}

char *request_text(const struct request *request, int position)
{
    if (position < 0 || request->arguments[position] == 0)
        return allocate(1, 1);
    return read_memory(request->pid, request->arguments[position]);
}

/* The path as this process must spell it, to reach what `name` means to the other. */
static char *spell_here(const struct request *request, struct operand operand, const char *name)
{
    const char *own = path_under("/proc/self", name), *descriptor = path_under("/dev/fd", name);
    int folder = operand.folder < 0 ? AT_FDCWD : (int)request->arguments[operand.folder];
    if (own || descriptor)
        return format_text("/proc/%d%s%s", request->pid, own ? "" : "/fd", own ? own : descriptor);
    if (*name == '/')
        return format_text("%s", name);
    if (folder == AT_FDCWD)
        return format_text("/proc/%d/cwd/%s", request->pid, name);
    return format_text("/proc/%d/fd/%d%s%s", request->pid, folder, *name ? "/" : "", name);
}

static bool follows_link(const struct request *request)
{
    const struct call *call = request->call;
    if (call->effect != ALTERS)
        return call->effect == OPENS;
    return !call->keeps_link &&
           !(call->flags >= 0 && (request->arguments[call->flags] & AT_SYMLINK_NOFOLLOW));
}

/* Resolves all but the last part of `path`, which it cuts up. */
static char *resolve_folder(char *path)
{
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        path[end - 1] = '\0';
    char *slash = strrchr(path, '/');
    if (strcmp(slash, "/.") == 0 || strcmp(slash, "/..") == 0)
        return realpath(path, NULL);
    *slash = '\0';
    char *folder = realpath(*path ? path : "/", NULL);
    char *place = folder ? format_text("%s/%s", folder[1] ? folder : "", slash + 1) : NULL;
    free(folder);
    return place;
}

char *request_place(const struct request *request, struct operand operand)
{
    char *text = request_text(request, operand.path);
    if (!text)
        return NULL;
    const char *name = text;
    if (request->call->number == SYS_bind) {
        const struct sockaddr_un *address = (const void *)text;
        name = request->arguments[1] && address->sun_family == AF_UNIX ? address->sun_path : "";
    }
    char *place = NULL;
    if (*name || request->call->effect == ALTERS) {
        char *path = spell_here(request, operand, name);
        place = !*name || follows_link(request) ? realpath(path, NULL) : NULL;
        if (!place && *name)
            place = resolve_folder(path);
        free(path);
    }
    free(text);
    return place ? place : allocate(1, 1);
}

void calls_list(int list, char letter, const char *place)
{
    char *line = format_text("%c%s", letter, place);
    if (write(list, line, strlen(line) + 1) < 0)
        die("cannot list a write: %s", strerror(errno));
    free(line);
}
