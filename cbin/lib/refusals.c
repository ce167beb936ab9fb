#include "refusals.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's interface, spelled out because musl comes without its headers. */
enum { GET_SYSCALL_INFO = 0x420e, AT_EXIT = 2, AT_FILTER = 3, MODE_FILTER = 2 };
enum { LOAD_NUMBER = 0x20, IF_EQUAL = 0x15, RETURN = 6, TRACE = 0x7ff00000, ALLOW = 0x7fff0000 };

struct instruction {
    uint16_t code;
    uint8_t skip_if_true, skip_if_false;
    uint32_t value;
};

struct call_info {
    uint8_t stage, unused[23];
    int64_t value; /* the call's number, or at its exit the result */
    uint64_t arguments[6];
    uint32_t row; /* of `calls` */
};

/* Which argument is the path, the folder it starts from, and the flags of an open; -1: none. */
static const struct call {
    int number, path, folder, flags;
    bool must_exist;
} calls[] = {
    {SYS_openat, 1, 0, 2, false},     {SYS_mkdirat, 1, 0, -1, false},
    {SYS_unlinkat, 1, 0, -1, true},   {SYS_renameat2, 3, 2, -1, false},
    {SYS_symlinkat, 2, 1, -1, false}, {SYS_truncate, 0, -1, -1, true},
    {SYS_mknodat, 1, 0, -1, false},
#ifdef SYS_open
    {SYS_open, 0, -1, 1, false},      {SYS_creat, 0, -1, -1, false},
    {SYS_mkdir, 0, -1, -1, false},    {SYS_unlink, 0, -1, -1, true},
    {SYS_rmdir, 0, -1, -1, true},     {SYS_rename, 1, -1, -1, false},
    {SYS_renameat, 3, 2, -1, false},  {SYS_symlink, 1, -1, -1, false},
#endif
};
enum { CALLS = sizeof calls / sizeof *calls, PENDING = 1024 };

/* Only these calls stop the command, so that watching costs it little. */
static void stop_at_calls(void)
{
    struct instruction code[2 * CALLS + 2] = {{.code = LOAD_NUMBER}};
    for (uint32_t i = 0; i < CALLS; i++) {
        code[2 * i + 1] = (struct instruction){IF_EQUAL, 0, 1, (uint32_t)calls[i].number};
        code[2 * i + 2] = (struct instruction){RETURN, 0, 0, TRACE | i};
    }
    code[2 * CALLS + 1] = (struct instruction){RETURN, 0, 0, ALLOW};
    struct {
        unsigned short length;
        struct instruction *code;
    } program = {2 * CALLS + 2, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, MODE_FILTER, &program);
}

/* `error` is 0 before the call. */
static void note(int log, pid_t pid, const struct call_info *entry, int64_t error)
{
    const struct call *call = &calls[entry->row];
    char name[PATH_MAX] = "", folder[PATH_MAX] = "", place[64];
    snprintf(place, sizeof place, "/proc/%d/mem", pid);
    int memory = open(place, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return;
    ssize_t got = pread(memory, name, sizeof name - 1, (off_t)entry->arguments[call->path]);
    close(memory);
    int from = call->folder < 0 ? AT_FDCWD : (int)entry->arguments[call->folder];
    if (from == AT_FDCWD)
        snprintf(place, sizeof place, "/proc/%d/cwd", pid);
    else
        snprintf(place, sizeof place, "/proc/%d/fd/%d", pid, from);
    if (got <= 0 || (*name != '/' && readlink(place, folder, sizeof folder - 1) < 0))
        return;
    char *line = format_text("?%s%s%s", folder, *folder ? "/" : "", name);
    bool exists = access(line + 1, F_OK) == 0;
    bool appends = call->flags >= 0 && (entry->arguments[call->flags] & O_APPEND);
    int tried = exists ? 'o' : appends ? 'l' : 'n';
    *line = (char)(error == 0 ? tried : error == EACCES ? 'a' : 'm');
    /* A read-only mount also refuses to remove what is not there. */
    if ((!call->must_exist || exists) && write(log, line, strlen(line) + 1) < 0)
        die("cannot list a refused write: %s", strerror(errno));
    free(line);
}

/* True if the call may write, so that its result is wanted. */
static bool inspect(int log, pid_t pid)
{
    static struct call_info pending[PENDING];
    struct call_info info = {0}, *entry = &pending[pid % PENDING];
    syscall(SYS_ptrace, GET_SYSCALL_INFO, pid, sizeof info, &info);
    if (info.stage == AT_FILTER && info.row < CALLS) {
        *entry = info;
        int flags = calls[info.row].flags;
        bool writes =
            flags < 0 || (info.arguments[flags] & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC));
        if (writes)
            note(log, pid, entry, 0);
        return writes;
    }
    int64_t error = -info.value;
    if (info.stage == AT_EXIT && (error == EROFS || error == EBUSY || error == EACCES))
        note(log, pid, entry, error);
    return false;
}

void refusals_watch(const char *log)
{
    int list = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), status;
    pid_t command = list < 0 ? -1 : fork();
    if (command < 0)
        die("cannot list refused writes in %s: %s", log, strerror(errno));
    if (command == 0) {
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* that check is fatal under a tracer */
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
            stop_at_calls();
        return;
    }
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
                   PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_EXITKILL;
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (pid == command)
                break;
            continue;
        }
        long signal = WSTOPSIG(status), event = status >> 16;
        bool in_call = event == PTRACE_EVENT_SECCOMP || signal == (SIGTRAP | 0x80);
        if (signal == SIGSTOP)
            syscall(SYS_ptrace, PTRACE_SETOPTIONS, pid, 0L, options);
        if (in_call || event || signal == SIGSTOP)
            signal = 0;
        syscall(SYS_ptrace, in_call && inspect(list, pid) ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0L,
                signal);
    }
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
