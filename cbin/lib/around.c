#include "around.h"
#include "family.h"
#include "tool.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long survivors have to exit, usually and under `linger`. */
enum { GRACE_MS = 100, LINGER_MS = 2000 };

/* Orphans are reaped meanwhile, so that a script which waits for one to vanish sees it go. */
static int run_shell(const char *command, int output, struct rusage *usage)
{
    pid_t shell = fork();
    if (shell == 0 && dup2(output, STDOUT_FILENO) >= 0)
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    if (shell <= 0)
        die("cannot start a shell: %s", strerror(errno));
    int status = 0;
    for (pid_t ended = 0; ended >= 0 && ended != shell;)
        ended = wait4(-1, &status, 0, usage);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool has_survivors(void)
{
    pid_t ended;
    while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return ended == 0;
}

static void await_survivors(int most_ms)
{
    for (int waited_ms = 0; waited_ms < most_ms && has_survivors(); waited_ms++)
        usleep(1000);
}

void around_run(const struct around *around, const char *command, struct around_report *report)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    report->phase = PHASE_BEFORE;
    int status = around->before ? run_shell(around->before, STDERR_FILENO, NULL) : 0;
    if (status != 0) {
        if (around->after) /* it may have to undo half a start */
            run_shell(around->after, STDERR_FILENO, NULL);
        _exit(status);
    }
    report->serves = has_survivors();

    report->phase = PHASE_COMMAND;
    struct rusage usage = {0};
    uint64_t start_ns = now_ns();
    status = run_shell(command, STDOUT_FILENO, &usage);
    report->wall_ns = now_ns() - start_ns;
    report->cpu_ns = family_cpu_ns(&usage);

    report->phase = PHASE_AFTER;
    int after_status = around->after ? run_shell(around->after, STDERR_FILENO, NULL) : 0;
    if (after_status != 0)
        _exit(after_status);
    /* Some servers take a second signal as the order to quit at once. */
    if (around->linger && around->after)
        await_survivors(LINGER_MS);
    family_signal(SIGTERM);
    await_survivors(around->linger ? LINGER_MS : GRACE_MS);
    report->phase = PHASE_DONE;
    _exit(status);
}
