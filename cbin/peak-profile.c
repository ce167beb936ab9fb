/* A sampling profiler that needs no root, no counters and no rebuild: it traces the command's
 * process tree, and at every tick stops each runnable thread to read its program counter.
 * A runnable thread may only be waiting for a CPU, most often in the system call that woke it. So a
 * stop counts for the CPU time that its thread has had, and one in a system call does not count. */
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
    "usage: peak-profile [--before COMMAND] [--after COMMAND] FILE COMMAND [MILLISECONDS]\n"
    "Runs the shell command and writes a JSON profile to FILE: the number of samples; stops, at\n"
    "how many moments they were taken; runnable, the mean number of threads that wanted a CPU;\n"
    "kernel, its share of the CPU time; and under modules each program or library that was\n"
    "loaded, with its path, samples and functions (name, size, samples). A sample is\n"
    "MILLISECONDS (1) of CPU time. What --before starts is sampled too, while COMMAND runs.\n"
    "Exits with the status of COMMAND.\n";

struct thread {
    pid_t id;
    bool interrupted;
    uint64_t sampled_ns; /* how much of its CPU time has been counted */
    unsigned long user_ticks, kernel_ticks;
};

static struct thread *threads;
static size_t thread_count;
static uint64_t tick_ns;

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

/* 0 in a system call. */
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
    enum { ORIG_EAX = 11, EIP = 12, ORIG_RAX = 15, RIP = 16 };
    if (place.iov_len == sizeof registers.x86_32)
        return (int32_t)registers.x86_32[ORIG_EAX] < 0 ? registers.x86_32[EIP] : 0;
    return (int64_t)registers.x86_64[ORIG_RAX] < 0 ? registers.x86_64[RIP] : 0;
#else
    return registers.own.pc;
#endif
}

static char *read_proc(pid_t id, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id, id, name);
    return read_file(path, NULL);
}

/* The whole ticks of CPU time that the thread has had since this was last asked. */
static size_t take_ticks(struct thread *thread)
{
    char *text = read_proc(thread->id, "schedstat");
    uint64_t cpu_ns = text ? strtoull(text, NULL, 10) : 0;
    free(text);
    if (cpu_ns == 0) /* this kernel keeps no such account */
        return 1;
    size_t ticks = cpu_ns > thread->sampled_ns ? (cpu_ns - thread->sampled_ns) / tick_ns : 0;
    thread->sampled_ns += ticks * tick_ns;
    return ticks;
}

/* Returns the letter of the thread's state, and adds its new time in each mode to `tick`. */
static char look_at(struct thread *thread, struct tick *tick)
{
    char *text = read_proc(thread->id, "stat"), *name_end = text ? strrchr(text, ')') : NULL;
    char state = 0;
    unsigned long user, kernel;
    if (name_end && sscanf(name_end, ") %c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %lu %lu", &state,
                           &user, &kernel) == 3) {
        tick->user += user > thread->user_ticks ? user - thread->user_ticks : 0;
        tick->kernel += kernel > thread->kernel_ticks ? kernel - thread->kernel_ticks : 0;
        thread->user_ticks = user;
        thread->kernel_ticks = kernel;
    }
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
    uint64_t address = event == PTRACE_EVENT_STOP && thread->interrupted ? program_counter(id) : 0;
    if (address)
        samples_add(id, address, take_ticks(thread));
    else if (event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC)
        samples_add(id, 0, 0);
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
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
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

static void interrupt_runnable(uint64_t elapsed_ns)
{
    struct tick tick = {.elapsed_ns = elapsed_ns};
    for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
        int state = thread->interrupted ? 't' : look_at(thread, &tick);
        if (state == 'R')
            thread->interrupted = trace(PTRACE_INTERRUPT, thread->id, 0, 0) == 0;
        tick.runnable += state == 'R' || state == 't'; /* t: held by this tracer */
    }
    samples_tick(tick);
}

static int run(const char *command, bool sampled)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    for (size_t i = 0; i < thread_count; i++) { /* what came earlier is not this command's time */
        look_at(&threads[i], &(struct tick){0});
        take_ticks(&threads[i]);
        samples_add(threads[i].id, 0, 0);
    }
    pid_t shell = start_traced(command);
    for (uint64_t due_ns = now_ns();;) {
        int status;
        for (pid_t id; (id = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
            handle(id, status);
            if (id == shell && !WIFSTOPPED(status))
                return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        }
        uint64_t time_ns = now_ns();
        if (sampled && time_ns >= due_ns) {
            interrupt_runnable(time_ns - due_ns + tick_ns);
            due_ns = now_ns() + tick_ns;
        } else {
            uint64_t wait_ns = due_ns - time_ns;
            struct timespec wait = {(time_t)(wait_ns / 1000000000), (long)(wait_ns % 1000000000)};
            sigtimedwait(&children, NULL, sampled ? &wait : NULL);
        }
    }
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    const char *before = NULL, *after = NULL;
    struct tool_option options[] = {{"before", .text = &before}, {"after", .text = &after}, {0}};
    while (next_option(argc, argv, options))
        continue;
    char **operands = argv + optind;
    if (argc - optind < 2 || argc - optind > 3)
        die("give a file for the profile and one command; see --help");
    double tick_ms = operands[2] ? option_number("MILLISECONDS", operands[2], 0.05, 1e5) : 1;
    tick_ns = (uint64_t)(tick_ms * 1e6);
    if (before)
        run(before, false);
    int status = run(operands[1], true);
    if (after)
        run(after, false);
    FILE *out = fopen(operands[0], "w");
    if (out)
        samples_print(out);
    if (!out || fclose(out) != 0)
        die("cannot write %s: %s", operands[0], strerror(errno));
    return status;
}
