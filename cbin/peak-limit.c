/* Runs a command that must get the chance to end in order, such as a cluster's launcher, which
 * cancels its job on SIGTERM. `timeout` and `setpriv` could do this only with options that BusyBox
 * and RHEL 8 lack. */
#include "tool.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { GRACE_S = 5, NOT_RUNNABLE = 126, NOT_FOUND = 127 };

static const char usage[] =
    "usage: peak-limit SECONDS PROGRAM [ARGUMENT]...\n"
    "Runs a program, and exits with its status. It and its children get SIGTERM when the time is\n"
    "up, on a signal, or when the caller dies; and SIGKILL five seconds later.\n";

/* Whether the child ended within that time, before any signal told this process to end. */
static bool await_child(pid_t child, const sigset_t *signals, double seconds, int *status)
{
    uint64_t deadline_ns = now_ns() + (uint64_t)(seconds * 1e9);
    while (waitpid(child, status, WNOHANG) == 0) {
        uint64_t at_ns = now_ns(), left_ns = deadline_ns > at_ns ? deadline_ns - at_ns : 0;
        struct timespec left = {(time_t)(left_ns / 1000000000), (long)(left_ns % 1000000000)};
        int signal = sigtimedwait(signals, NULL, &left);
        if (signal < 0 ? errno != EINTR : signal != SIGCHLD)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc < 3)
        die("give a time and a program; see --help");
    double seconds = option_number("SECONDS", argv[1], 0.001, 1e9);
    sigset_t watched, only_child, usual;
    sigemptyset(&only_child);
    sigaddset(&only_child, SIGCHLD);
    watched = only_child;
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    if (sigprocmask(SIG_BLOCK, &watched, &usual) != 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) != 0)
        die("cannot watch for signals: %s", strerror(errno));

    pid_t child = fork();
    if (child < 0)
        die("cannot start %s: %s", argv[2], strerror(errno));
    if (child == 0) {
        setpgid(0, 0);
        sigprocmask(SIG_SETMASK, &usual, NULL);
        execvp(argv[2], argv + 2);
        int error = errno;
        fprintf(stderr, "cannot run %s: %s\n", argv[2], strerror(error));
        _exit(error == ENOENT ? NOT_FOUND : NOT_RUNNABLE);
    }
    setpgid(child, child); /* whichever of the two comes first */

    int status = 0;
    if (!await_child(child, &watched, seconds, &status)) {
        kill(-child, SIGTERM);
        kill(-child, SIGCONT);
        if (!await_child(child, &only_child, GRACE_S, &status)) {
            kill(-child, SIGKILL);
            waitpid(child, &status, 0);
        }
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
