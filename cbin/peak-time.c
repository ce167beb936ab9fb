/* Times shell commands, one after another or side by side on one core.
 * On a shared core the kernel alternates the commands every few milliseconds, so both meet the
 * same disturbances, and the ratio of their CPU times is far steadier than that of solo runs. */
#include "digest.h"
#include "supervise.h"
#include "tool.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COMMANDS = 256 };

static const char usage[] =
    "usage: peak-time [OPTION]... [COMMAND]...\n"
    "Times shell commands: the arguments, or else one a line from standard input.\n"
    "A run covers the whole process tree and ends when its shell exits; survivors are killed.\n"
    "Prints a JSON list with an object for each run: command and run (from 0), wall_ns, cpu_ns,\n"
    "max_rss_kb, faults (minor page faults), status (128+n for signal n), stdout_bytes,\n"
    "stdout_digest, stderr_digest, and\n"
    "outcome: exited, signalled, timed_out, out_of_memory or too_many_processes.\n"
    "\n"
    "  --runs N            run every command N times, reversing the order each time (1)\n"
    "  --shared            run the commands at once on one core; compare their cpu_ns\n"
    "These apply to the commands that follow them:\n"
    "  --timeout SECONDS   stop a run after this long (never)\n"
    "  --max-memory MB     stop a run that holds more (three quarters of the machine's)\n"
    "  --max-processes N   stop a run that has more at once (1000)\n"
    "  --cpu N             run on this core\n"
    "  --dir FOLDER        run in this folder\n"
    "  --stdout FILE       save the output; --stderr FILE likewise, up to 1 MB\n"
    "  --max-output BYTES  save no more of stdout than this (all); the digest covers all\n"
    "  --discard           only count stdout, so that reading it cannot slow the command\n"
    "  --follow FOLDER     trace the command if that is allowed, and add endings: the number of\n"
    "                      crashes, the signal of the last, errors (programs under FOLDER whose\n"
    "                      status was not 0), and the stops that tracing took\n"
    "  --before COMMAND    run this first, untimed; what it starts lives until the run ends\n"
    "  --after COMMAND     run this last, untimed. Either adds untimed_ns; serves, whether\n"
    "                      --before left a process; and failed_in, if one of them ended the run\n"
    "  --linger            with those: give survivors seconds to exit on SIGTERM, not 0.1\n"
    "  --view FILE         forbid all writes but those that FILE allows\n"
    "  --copy FOLDER       with --view: the folder that holds the copy of the project\n"
    "  --refusals FILE     list there the writes that the kernel refuses\n";

static struct job jobs[MAX_COMMANDS];
static size_t job_count;

static void add_job(struct job job, const char *command)
{
    if (job_count == MAX_COMMANDS)
        die("more than %d commands; time them in several calls", MAX_COMMANDS);
    if (!job.copy != !job.view)
        die("--copy and --view go together");
    if (job.follow && job.refusals)
        die("--follow and --refusals both trace the command; give one of them");
    job.command = command;
    jobs[job_count++] = job;
}

static void read_jobs(struct job job)
{
    char *text = NULL, *rest = NULL;
    size_t room = 0;
    ssize_t size = getdelim(&text, &room, '\0', stdin);
    if (ferror(stdin))
        die("cannot read standard input: %s", strerror(errno));
    if (size > 0 && text[size - 1] == '\0')
        die("standard input holds a NUL byte; save the commands as UTF-8 text");
    char *line = size > 0 ? strtok_r(text, "\r\n", &rest) : NULL;
    for (; line; line = strtok_r(NULL, "\r\n", &rest)) {
        const char *command = strncmp(line, "\xEF\xBB\xBF", 3) == 0 ? line + 3 : line;
        command += strspn(command, " \t");
        if (*command && *command != '#')
            add_job(job, format_text("%s", command));
    }
    free(text);
}

static void print_run(size_t command, size_t run, const struct measurement *m)
{
    static const char *const outcomes[] = {"exited", "signalled", "timed_out", "out_of_memory",
                                           "too_many_processes"};
    printf("%s{\"command\":%zu,\"run\":%zu,\"wall_ns\":%" PRIu64 ",\"cpu_ns\":%" PRIu64
           ",\"max_rss_kb\":%" PRIu64 ",\"status\":%d,\"outcome\":\"%s\",\"stdout_bytes\":%" PRIu64
           ",\"stdout_digest\":\"" DIGEST_FORMAT "\",\"stderr_digest\":\"" DIGEST_FORMAT "\"",
           command || run ? ",\n" : "[", command, run, m->wall_ns, m->cpu_ns, m->max_rss_kb,
           m->status, outcomes[m->outcome], m->stdout_bytes, m->stdout_digest, m->stderr_digest);
    printf(",\"faults\":%" PRIu64, m->faults);
    if (m->endings.followed)
        printf(",\"endings\":{\"crashes\":%u,\"signal\":%d,\"errors\":%u,\"stops\":%u}",
               m->endings.crashes, m->endings.signal, m->endings.errors, m->endings.stops);
    if (jobs[command].around.before || jobs[command].around.after)
        printf(",\"untimed_ns\":%" PRIu64 ",\"serves\":%s", m->untimed_ns,
               m->around.serves ? "true" : "false");
    if (m->around.phase == PHASE_BEFORE || m->around.phase == PHASE_AFTER)
        printf(",\"failed_in\":\"%s\"", m->around.phase == PHASE_BEFORE ? "before" : "after");
    putchar('}');
}

/* The side that starts second looks up to 1% faster, hence the reversal. */
static void time_round(size_t run, bool shared)
{
    struct supervisor running[MAX_COMMANDS];
    struct measurement results[MAX_COMMANDS];
    size_t count = job_count;
    for (size_t turn = 0; turn < count; turn++) {
        size_t i = run % 2 ? count - 1 - turn : turn;
        running[i] = supervise_start(&jobs[i]);
        if (!shared)
            results[i] = supervise_finish(running[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (shared)
            results[i] = supervise_finish(running[i]);
        print_run(i, run, &results[i]);
    }
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    double machine_mb = (double)sysconf(_SC_PHYS_PAGES) * getpagesize() / (1 << 20);
    double runs = 1, memory_mb = machine_mb * 0.75, processes = 1000, output = 1e18, cpu = -1;
    bool shared = false;
    struct job job = {0};
    struct tool_option options[] = {
        {"runs", .number = &runs, 1, 1e6},
        {"shared", .given = &shared},
        {"timeout", .number = &job.timeout_s, 0.001, 1e9},
        {"max-memory", .number = &memory_mb, 1, 1e9},
        {"max-processes", .number = &processes, 1, 1e7},
        {"max-output", .number = &output, 0, 1e18},
        {"cpu", .number = &cpu, 0, 8 * sizeof(cpu_set_t) - 1}, /* musl's CPU_SETSIZE is too low */
        {"dir", .text = &job.dir},
        {"stdout", .text = &job.stdout_path},
        {"stderr", .text = &job.stderr_path},
        {"copy", .text = &job.copy},
        {"view", .text = &job.view},
        {"refusals", .text = &job.refusals},
        {"follow", .text = &job.follow},
        {"before", .text = &job.around.before},
        {"after", .text = &job.around.after},
        {"linger", .given = &job.around.linger},
        {"discard", .given = &job.discard},
        {0}};
    const char *unused = NULL;
    do {
        for (const struct tool_option *option; (option = next_option(argc, argv, options));)
            if (option->number != &runs && option->given != &shared)
                unused = option->name;
        job.max_rss_kb = (uint64_t)(memory_mb * 1024);
        job.max_processes = (uint64_t)processes;
        job.max_output_bytes = (uint64_t)output;
        job.cpu = (int)cpu;
        if (optind < argc) {
            add_job(job, argv[optind++]);
            unused = NULL;
        }
    } while (optind < argc);
    if (unused && job_count > 0)
        die("--%s applies to the commands that follow it, and none does; put it first", unused);
    if (job_count == 0)
        read_jobs(job);
    if (job_count == 0)
        die("no command to time; give one as an argument or on standard input");

    int core = jobs[0].cpu >= 0 ? jobs[0].cpu : sched_getcpu();
    for (size_t i = 0; shared && i < job_count; i++)
        jobs[i].cpu = core;
    for (size_t run = 0; run < (size_t)runs; run++)
        time_round(run, shared);
    puts("]");
    return finish_output();
}
