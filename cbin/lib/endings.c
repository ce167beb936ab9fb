#include "endings.h"
#include "tool.h"
#include "words.h"

#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each wait looks at every traced process, so one that forks beyond this many is let go. */
enum { MOST_AT_ONCE = 100 };

static const char *own_folder;
static pid_t *own; /* the processes that run a program from that folder */
static size_t own_count;
static long alive;

static long trace(int request, pid_t pid, long data)
{
    return syscall(SYS_ptrace, request, pid, 0L, data);
}

bool endings_follow(pid_t child, const char *folder)
{
    own_folder = folder;
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC;
    return trace(PTRACE_SEIZE, child, options) == 0;
}

/* True if it was among them. */
static bool forget(pid_t pid)
{
    for (size_t i = 0; i < own_count; i++)
        if (own[i] == pid) {
            own[i] = own[--own_count];
            return true;
        }
    return false;
}

static void note_program(pid_t pid)
{
    char link[64], program[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    forget(pid);
    if (readlink(link, program, sizeof program - 1) > 0 && path_under(own_folder, program)) {
        own = resize(own, own_count + 1, sizeof *own);
        own[own_count++] = pid;
    }
}

/* Other signals come from outside, as SIGPIPE does from `head` and SIGTERM from `kill`. */
static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

static void resume(pid_t pid, int event, int signal)
{
    bool forked = event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK;
    if (event == PTRACE_EVENT_EXEC)
        note_program(pid);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) /* stopped by job control, and stays so */
        trace(PTRACE_LISTEN, pid, 0);
    else if (forked && ++alive > MOST_AT_ONCE)
        trace(PTRACE_DETACH, pid, 0);
    else
        trace(PTRACE_CONT, pid, event ? 0 : signal);
}

bool endings_take(struct endings *endings, pid_t pid, int status)
{
    if (WIFSTOPPED(status)) {
        endings->stops++;
        resume(pid, status >> 16, WSTOPSIG(status));
        return false;
    }
    alive--;
    if (forget(pid) && WIFEXITED(status) && WEXITSTATUS(status) != 0)
        endings->errors++;
    if (WIFSIGNALED(status) && is_crash(WTERMSIG(status))) {
        endings->crashes++;
        endings->signal = WTERMSIG(status);
    }
    return true;
}
