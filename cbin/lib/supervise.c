#include "supervise.h"
#include "family.h"
#include "guard.h"
#include "landlock.h"
#include "mounts.h"
#include "refusals.h"
#include "stream.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 20, MAX_STDERR_BYTES = 1 << 20 };

/* Counting a build's processes at every tick would cost a twentieth of its time. A higher limit
 * takes longer to reach, so they are counted after one tick for each so many that are allowed. */
enum { PROCESSES_A_TICK = 1000 };

/* A reader that waits on the pipe is woken by every write, at the writer's expense. So after a
 * small read it lets output gather for this long, which is too short to fill the pipe. */
enum { GATHER_NS = 50000 };

/* Shared with the process that runs a job's `around`. */
static struct around_report *phases;

/* The open file of a job's `refusals`. */
static int refusals = -1;

static void end_run(pid_t shell)
{
    kill(-shell, SIGKILL);
    family_end();
    guard_end();
    mounts_leave();
}

static _Noreturn void become_command(const struct job *job, const struct stream streams[2])
{
    /* A new session is a new scheduling group: a fork bomb cannot starve the supervisor. */
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (job->refusals)
        refusals_watch(refusals);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, 0) >= 0 && dup2(streams[0].pipe[1], 1) >= 0 &&
        dup2(streams[1].pipe[1], 2) >= 0) {
        if (phases)
            around_run(&job->around, job->command, phases);
        execl("/bin/sh", "sh", "-c", job->command, (char *)NULL);
    }
    perror("peak-time: /bin/sh");
    _exit(127);
}

/* The command starts only once it is followed, or its first children would be missed. */
static pid_t start_command(const struct job *job, const struct stream streams[2], bool *followed)
{
    int gate[2];
    family_check(pipe2(gate, O_CLOEXEC) == 0, "make a pipe");
    pid_t shell = fork();
    family_check(shell >= 0, "start the command");
    if (shell == 0) {
        char byte;
        close(gate[1]);
        if (job->follow && read(gate[0], &byte, 1) == 0)
            setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* that check is fatal under a tracer */
        become_command(job, streams);
    }
    *followed = job->follow && endings_follow(shell, job->follow);
    close(gate[0]);
    close(gate[1]);
    close(streams[0].pipe[1]);
    close(streams[1].pipe[1]);
    return shell;
}

/* Reaps what has ended; true once `shell` has. */
static bool reap(int signals, pid_t shell, struct measurement *result)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) == sizeof info && info.ssi_signo != SIGCHLD) {
        end_run(shell);
        _exit(128 + (int)info.ssi_signo);
    }
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        unsigned errors = result->endings.errors;
        bool ended = endings_take(&result->endings, pid, status);
        if (phases && phases->phase != PHASE_COMMAND) /* as a client's, while its server starts */
            result->endings.errors = errors;
        if (!ended || pid != shell)
            continue;
        result->outcome = WIFSIGNALED(status) ? SIGNALLED : EXITED;
        result->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        return true;
    }
    return false;
}

static bool over_limit(const struct job *job, uint64_t tick, struct measurement *result)
{
    bool counts = tick % ((job->max_processes - 1) / PROCESSES_A_TICK + 1) == 0;
    struct census census = counts ? family_census(job->max_processes) : (struct census){0};
    if (census.rss_kb > result->max_rss_kb)
        result->max_rss_kb = census.rss_kb;
    if (census.processes > job->max_processes)
        result->outcome = TOO_MANY_PROCESSES;
    else if (census.rss_kb > job->max_rss_kb)
        result->outcome = OUT_OF_MEMORY;
    else if (job->timeout_s > 0 && (double)result->wall_ns > job->timeout_s * 1e9)
        result->outcome = TIMED_OUT;
    else
        return false;
    result->status = 128 + SIGKILL;
    return true;
}

static void confine(const struct view *view)
{
    if (view->mounted) {
        mounts_enter(view);
        return;
    }
    if (view->guarded)
        guard_start(view, refusals);
    landlock_allow_only(&view->writable, &view->scratch);
}

static void take_position(const struct job *job)
{
    if (job->refusals)
        refusals = refusals_open(job->refusals);
    if (job->view)
        confine(view_read(job->view, job->copy));
    if (job->dir && chdir(job->dir) != 0)
        die("cannot enter %s: %s", job->dir, strerror(errno));
    if (job->cpu >= 0) {
        cpu_set_t set;
        CPU_ZERO(&set);
        CPU_SET(job->cpu, &set);
        if (sched_setaffinity(0, sizeof set, &set) != 0)
            die("cannot run on CPU %d: %s; choose one that is online", job->cpu, strerror(errno));
    }
}

static struct measurement measure(const struct job *job, pid_t parent)
{
    setsid();
    struct stream streams[2] = {stream_open(job->stdout_path, job->max_output_bytes, job->discard),
                                stream_open(job->stderr_path, MAX_STDERR_BYTES, false)};
    take_position(job);

    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGHUP);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    /* After the namespace is made, since a change of credentials clears the death signal. */
    family_check(signals >= 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
                     prctl(PR_SET_PDEATHSIG, SIGTERM) == 0,
                 "watch the command");
    if (getppid() != parent)
        _exit(128 + SIGTERM);

    if (job->around.before || job->around.after) {
        phases =
            mmap(NULL, sizeof *phases, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        family_check(phases != MAP_FAILED, "share memory");
    }
    struct measurement result = {0};
    uint64_t start_ns = now_ns(), tick_ns = 0, ticks = 0;
    pid_t shell = start_command(job, streams, &result.endings.followed);
    for (bool gather = false;;) {
        struct pollfd waiting[] = {
            {signals, POLLIN, 0}, {streams[0].pipe[0], POLLIN, 0}, {streams[1].pipe[0], POLLIN, 0}};
        if (gather)
            ppoll(waiting, 1, &(struct timespec){.tv_nsec = GATHER_NS}, NULL);
        poll(waiting, 3, TICK_MS);
        result.wall_ns = now_ns() - start_ns;
        if (waiting[0].revents && reap(signals, shell, &result))
            break;
        gather = waiting[1].revents && !stream_read(&streams[0]);
        if (waiting[2].revents)
            stream_read(&streams[1]);
        if (result.wall_ns - tick_ns >= TICK_MS * UINT64_C(1000000)) {
            tick_ns = result.wall_ns;
            if (over_limit(job, ++ticks, &result))
                break;
        }
    }
    end_run(shell);
    stream_close(&streams[0]);
    stream_close(&streams[1]);

    /* Orphans were reaped here too, so their time is included. */
    struct rusage usage;
    family_check(getrusage(RUSAGE_CHILDREN, &usage) == 0, "read the resource usage");
    result.cpu_ns = family_cpu_ns(&usage);
    if (phases)
        result.around = *phases;
    if (phases && phases->phase == PHASE_DONE) {
        result.untimed_ns = result.wall_ns - phases->wall_ns;
        result.wall_ns = phases->wall_ns;
        result.cpu_ns = phases->cpu_ns;
    }
    if ((uint64_t)usage.ru_maxrss > result.max_rss_kb)
        result.max_rss_kb = (uint64_t)usage.ru_maxrss;
    result.faults = (uint64_t)usage.ru_minflt;
    result.stdout_bytes = streams[0].bytes;
    result.stdout_digest = XXH3_64bits_digest(streams[0].digest);
    result.stderr_digest = XXH3_64bits_digest(streams[1].digest);
    return result;
}

struct supervisor supervise_start(const struct job *job)
{
    int report[2];
    pid_t parent = getpid(), pid;
    fflush(stdout);
    if (pipe2(report, O_CLOEXEC) != 0 || (pid = fork()) < 0)
        die("cannot start a supervisor: %s", strerror(errno));
    if (pid == 0) {
        struct measurement result = measure(job, parent);
        _exit(write(report[1], &result, sizeof result) == sizeof result ? 0 : 2);
    }
    close(report[1]);
    return (struct supervisor){pid, report[0]};
}

struct measurement supervise_finish(struct supervisor supervisor)
{
    struct measurement result;
    ssize_t got = read(supervisor.report, &result, sizeof result);
    close(supervisor.report);
    waitpid(supervisor.pid, NULL, 0);
    if (got != sizeof result)
        exit(2);
    return result;
}
