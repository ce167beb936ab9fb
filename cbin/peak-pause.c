/* Runs a command in short bursts, so that by any clock on the wall the machine seems slow. */
#include "tool.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUN_US = 1000, PAUSE_US = 15000 };

static const char usage[] =
    "usage: peak-pause SECONDS COMMAND\n"
    "Runs a shell command, and exits with its status. For the first SECONDS, it and its children\n"
    "are stopped for most of the time.\n";

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc != 3)
        die("give a time and a command; see --help");
    uint64_t until_ns = now_ns() + (uint64_t)(1e9 * option_number("SECONDS", argv[1], 0, 1e9));
    pid_t child = fork();
    if (child < 0)
        die("cannot start the command: %s", strerror(errno));
    if (child == 0) {
        setpgid(0, 0);
        execl("/bin/sh", "sh", "-c", argv[2], (char *)NULL);
        die("cannot run /bin/sh: %s", strerror(errno));
    }
    setpgid(child, child); /* whichever of the two comes first */

    int status = 0;
    while (waitpid(child, &status, now_ns() < until_ns ? WNOHANG : 0) == 0) {
        usleep(RUN_US);
        kill(-child, SIGSTOP);
        usleep(PAUSE_US);
        kill(-child, SIGCONT);
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
