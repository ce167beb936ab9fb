/* A sampling profiler that needs no root, no counters and no rebuild: it traces the command's
 * process tree, and at every tick stops each running thread to read its program counter. */
#include "samples.h"
#include "tool.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: peak-profile FILE COMMAND [MILLISECONDS]\n"
    "Runs the shell command and writes a JSON profile to FILE: the number of samples; runnable,\n"
    "the mean number of threads that wanted a CPU; and under\n"
    "modules each program or library that was loaded, with its path, samples and functions\n"
    "(name, size, samples). Samples every MILLISECONDS (1), and exits with the command's status.\n";

struct thread {
    pid_t id;
    bool interrupted;
};

static struct thread *threads;
static size_t thread_count;

static long trace(int request, pid_t id, long address, long data)
{
    return syscall(SYS_ptrace, request, id, address, data);
}

static struct thread *thread_with(pid_t id)
{
    for (size_t i = 0; i < thread_count; i++)
        if (threads[i].id == id)
            return &threads[i];
    threads = resize(threads, thread_count + 1, sizeof *threads);
    threads[thread_count] = (struct thread){.id = id};
    return &threads[thread_count++];
}

static uint64_t program_counter(pid_t id)
{
    union {
        struct user_regs_struct own;
        uint64_t x86_64[27];
        uint32_t x86_32[17];
    } registers = {0};
    struct iovec place = {&registers, sizeof registers};
    if (trace(PTRACE_GETREGSET, id, NT_PRSTATUS, (long)&place) != 0)
        return 0;
#if defined __x86_64__ || defined __i386__
    /* The layout is that of the traced program, which need not be this one's. */
    enum { EIP = 12, RIP = 16 };
    return place.iov_len == sizeof registers.x86_32 ? registers.x86_32[EIP] : registers.x86_64[RIP];
#else
    return registers.own.pc;
#endif
}

static int state_of(pid_t id)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", id, id);
    char *text = read_file(path, NULL), *name_end = text ? strrchr(text, ')') : NULL;
    int state = name_end && name_end[1] ? name_end[2] : 0;
    free(text);
    return state;
}

static void handle(pid_t id, int status)
{
    struct thread *thread = thread_with(id);
    if (!WIFSTOPPED(status)) {
        *thread = threads[--thread_count];
        return;
    }
    int event = status >> 16;
    if (event == PTRACE_EVENT_STOP && thread->interrupted)
        samples_add(id, program_counter(id));
    else if (event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC)
        samples_add(id, 0);
    thread->interrupted = false;
    trace(PTRACE_CONT, id, 0, event ? 0 : WSTOPSIG(status));
}

static pid_t start_traced(const char *command)
{
    int go[2];
    pid_t shell;
    if (pipe(go) != 0 || (shell = fork()) < 0)
        die("cannot start the command: %s", strerror(errno));
    if (shell == 0) {
        char byte;
        close(go[1]);
        if (read(go[0], &byte, 1) == 1 && close(go[0]) == 0)
            execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(127);
    }
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL;
    if (trace(PTRACE_SEIZE, shell, 0, options) != 0 || write(go[1], "", 1) != 1)
        die("cannot trace the command: %s", strerror(errno));
    close(go[0]);
    close(go[1]);
    thread_with(shell);
    return shell;
}

static int sample_until_exit(pid_t shell, uint64_t tick_ns)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    for (uint64_t due_ns = now_ns();;) {
        int status;
        for (pid_t id; (id = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
            if (id == shell && !WIFSTOPPED(status))
                return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
            handle(id, status);
        }
        uint64_t time_ns = now_ns();
        if (time_ns < due_ns) {
            uint64_t wait_ns = due_ns - time_ns;
            struct timespec wait = {(time_t)(wait_ns / 1000000000), (long)(wait_ns % 1000000000)};
            sigtimedwait(&children, NULL, &wait);
            continue;
        }
        size_t runnable = 0;
        for (size_t i = 0; i < thread_count; i++) {
            int state = threads[i].interrupted ? 't' : state_of(threads[i].id);
            if (state == 'R')
                threads[i].interrupted = trace(PTRACE_INTERRUPT, threads[i].id, 0, 0) == 0;
            runnable += state == 'R' || state == 't'; /* t: held by this tracer */
        }
        samples_tick(runnable, time_ns - due_ns + tick_ns);
        due_ns = now_ns() + tick_ns;
    }
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc < 3 || argc > 4)
        die("give a file for the profile and one command; see --help");
    double tick_ms = argc == 4 ? option_number("MILLISECONDS", argv[3], 0.05, 1e5) : 1;
    int status = sample_until_exit(start_traced(argv[2]), (uint64_t)(tick_ms * 1e6));
    FILE *out = fopen(argv[1], "w");
    if (out)
        samples_print(out);
    if (!out || fclose(out) != 0)
        die("cannot write %s: %s", argv[1], strerror(errno));
    return status;
}
