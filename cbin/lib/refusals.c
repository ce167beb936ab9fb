#include "refusals.h"
#include "calls.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's interface, spelled out because musl comes without its headers. */
enum { GET_SYSCALL_INFO = 0x420e, AT_EXIT = 2, AT_FILTER = 3, TRACE = 0x7ff00000 };

struct call_info {
    uint8_t stage, unused[3];
    uint32_t architecture;
    uint64_t pointers[2];
    int64_t value; /* the call's number, or at its exit the result */
    uint64_t arguments[6];
};

enum { PENDING = 1024 };

int refusals_open(const char *path)
{
    int list = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (list < 0)
        die("cannot list refused writes in %s: %s", path, strerror(errno));
    return list;
}

static void note(int list, char letter, const struct request *request, struct operand operand)
{
    char *place = request_place(request, operand);
    struct stat status;
    /* A read-only mount also refuses to remove what is not there. */
    bool must_exist = request->call->effect == REMOVES || request->call->effect == ALTERS;
    if (place && *place && (!must_exist || lstat(place, &status) == 0))
        calls_list(list, letter, place);
    free(place);
}

/* True at the start of a call, whose result is then wanted. */
static bool inspect(int list, pid_t pid)
{
    static struct request pending[PENDING];
    struct request *request = &pending[pid % PENDING];
    struct call_info info = {0};
    syscall(SYS_ptrace, GET_SYSCALL_INFO, pid, sizeof info, &info);
    if (info.stage == AT_FILTER) {
        *request = (struct request){.call = calls_find(info.architecture, info.value), .pid = pid};
        memcpy(request->arguments, info.arguments, sizeof info.arguments);
        return request->call;
    }
    /* An overlay says EOVERFLOW of a file whose owner or group it cannot copy. */
    int64_t error = -info.value;
    bool by_mount = error == EROFS || error == EBUSY || error == EOVERFLOW;
    if (info.stage == AT_EXIT && request->call && request->pid == pid &&
        (by_mount || error == EACCES)) {
        char letter = by_mount ? REFUSED_BY_MOUNT : ACCESS_DENIED;
        note(list, letter, request, request->call->target);
        if (request->call->effect == MOVES)
            note(list, letter, request, request->call->source);
    }
    return false;
}

void refusals_watch(int list)
{
    int status = 0;
    pid_t command = fork();
    if (command < 0)
        die("cannot watch the command: %s", strerror(errno));
    if (command == 0) {
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* that check is fatal under a tracer */
        /* Only the calls that write stop the command, so that watching costs it little. */
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
            calls_filter(TRACE, false, 0);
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
