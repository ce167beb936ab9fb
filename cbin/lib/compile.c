#include "compile.h"
#include "cache.h"
#include "distribute.h"
#include "family.h"
#include "key.h"
#include "link_key.h"
#include "lto.h"
#include "tool.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_TIMED_OUT = 124 };
/* A quicker link is not worth its space in the cache. */
enum { LEAST_STORED_LINK_NS = 100000000 };

const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static double seconds_allowed(enum command_kind kind)
{
    const char *limit = setting(kind == LINK ? "_PEAK_LINK_S" : "_PEAK_COMPILE_S");
    const char *deadline = setting("_PEAK_DEADLINE_S");
    return fmin(limit ? strtod(limit, NULL) : 1e9,
                deadline ? strtod(deadline, NULL) - (double)now_ns() / 1e9 : 1e9);
}

/* A hang is ended here, not by killing make, which would take its jobserver tokens with it. */
static int run(const struct words *line, double limit_s, void (*prepare)(void))
{
    sigset_t child_ended, before;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t pid = fork();
    if (pid == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (prepare)
            prepare();
        execv(line->items[0], line->items);
    }
    if (pid <= 0)
        die("cannot run %s: %s", line->items[0], strerror(errno));
    int status;
    for (uint64_t start_ns = now_ns(); waitpid(pid, &status, WNOHANG) != pid;) {
        if ((double)(now_ns() - start_ns) / 1e9 > limit_s) {
            family_end();
            return STATUS_TIMED_OUT;
        }
        sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = 50000000});
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void prepare_quiet(void)
{
    if (!freopen("/dev/null", "w", stderr))
        _exit(1);
}

/* The file that gets the compiler's messages, so that they can be logged and cached. */
static char *message_file;

static void prepare_messages(void)
{
    if (!freopen(message_file, "w", stderr))
        _exit(1);
}

/* A compile that fails there is repeated here, and its messages are then replaced. */
static void prepare_launcher(void)
{
    const char *hosts = setting("_PEAK_HOSTS");
    setenv("DISTCC_HOSTS", hosts ? hosts : "", 1);
    setenv("DISTCC_FALLBACK", "0", 1);
    setenv("DISTCC_PAUSE_TIME_MSEC", "20", 0); /* between looks for a free slot; usually 1 s */
    prepare_messages();
}

/* Only a sound object is taken from another machine: a failure there may be the host's. */
static bool compile_elsewhere(const struct command *command, const struct words *line)
{
    const char *launcher = setting("_PEAK_LAUNCHER"), *probes = setting("_PEAK_PROBES");
    if (!launcher || !probes || !command->cacheable || !distribute_allows(line, probes))
        return false;
    struct words launch = {0};
    words_add(&launch, launcher);
    words_add_all(&launch, line);
    int status = run(&launch, seconds_allowed(COMPILE), prepare_launcher);
    words_free(&launch);
    if (status == 0 && distribute_stamp_matches(command->output, line->items[0], probes))
        return true;
    distribute_mark(probes, status == 0 || status == STATUS_TIMED_OUT ? "halt" : "doubt");
    unlink(command->output);
    return false;
}

static int compile_here(const struct command *command, const struct words *line)
{
    double limit_s = seconds_allowed(command->kind);
    int status = run(line, limit_s, prepare_messages);
    if (status == STATUS_TIMED_OUT)
        fprintf(stderr, "peak-cc: stopped %s after %.0f s\n", line->items[0], limit_s);
    return status;
}

static bool run_quietly(const struct words *line)
{
    return run(line, seconds_allowed(COMPILE), prepare_quiet) == 0;
}

static void compile_and_store(struct record *record, struct words *line, const char *entry,
                              struct words *inputs, const struct words *outputs)
{
    const struct command *command = record->command;
    char *listing = NULL;
    /* gfortran lists its inputs only when it preprocesses, so there the key's list must do. */
    if (entry && !command->dependency_file && !command->fortran) {
        words_free(inputs); /* only the project's own list can be short, under -MMD */
        listing = format_text("%s.%d.inputs", entry, getpid());
        words_add(line, "-MD");
        words_add(line, "-MF");
        words_add(line, listing);
    }
    uint64_t start_ns = now_ns();
    if (!compile_elsewhere(command, line)) {
        start_ns = now_ns();
        record->status = compile_here(command, line);
    }
    record->compile_ns = now_ns() - start_ns;
    if (entry && record->status == 0) {
        char *rule =
            command->fortran ? NULL : read_file(listing ? listing : command->dependency_file, NULL);
        words_add_prerequisites(inputs, rule ? rule : "");
        cache_store(entry, inputs, outputs, record->compile_ns);
        free(rule);
    }
    if (listing)
        unlink(listing);
    free(listing);
}

/* A linker that cannot list its inputs is run again without being asked to. */
static void link_and_store(struct record *record, struct words *line, const char *entry,
                           const struct words *outputs)
{
    char *listing = format_text("%s.%d.inputs", entry, getpid());
    char *option = format_text("--dependency-file=%s", listing);
    struct words asking = {0}, inputs = {0};
    words_add_all(&asking, line);
    words_add(&asking, "-Xlinker");
    words_add(&asking, option);
    uint64_t start_ns = now_ns();
    record->status = compile_here(record->command, &asking);
    char *messages = record->status != 0 ? read_file(message_file, NULL) : NULL;
    if (messages && strstr(messages, "--dependency-file"))
        record->status = compile_here(record->command, line);
    record->compile_ns = now_ns() - start_ns;
    if (record->status == 0 && record->compile_ns >= LEAST_STORED_LINK_NS) {
        link_key_inputs(listing, &inputs);
        cache_store(entry, &inputs, outputs, record->compile_ns);
    }
    unlink(listing);
    words_free(&asking);
    words_free(&inputs);
    free(messages);
    free(option);
    free(listing);
}

static void link_or_fetch(struct record *record, struct words *line, const char *tree)
{
    const char *cache = setting("_PEAK_CACHE"), *output = record->command->output;
    char *entry = cache ? link_key_entry(cache, tree, record, line) : NULL;
    struct words outputs = {0}, inputs = {0};
    words_add(&outputs, output);
    words_add(&outputs, message_file);
    record->cached = entry && cache_fetch(entry, &outputs, &record->compile_ns);
    if (record->cached) {
        mode_t mask = umask(0);
        umask(mask);
        chmod(output, 0777 & ~mask);
    } else {
        if (cache)
            lto_add_cache(cache, record, line);
        if (entry)
            link_and_store(record, line, entry, &outputs);
        else
            compile_and_store(record, line, NULL, &inputs, &outputs);
    }
    words_free(&outputs);
    free(entry);
}

static void compile_or_fetch(struct record *record, struct words *line, const char *tree)
{
    const char *cache = record->command->cacheable ? setting("_PEAK_CACHE") : NULL;
    struct words inputs = {0}, outputs = {0};
    char *entry = cache ? key_entry(cache, tree, record, run_quietly, &inputs, &outputs) : NULL;
    words_add(&outputs, message_file);
    record->cached = entry && cache_fetch(entry, &outputs, &record->compile_ns);
    if (!record->cached)
        compile_and_store(record, line, entry, &inputs, &outputs);
    words_free(&inputs);
    words_free(&outputs);
    free(entry);
}

static void pass_messages_on(struct record *record)
{
    char *messages = read_file(message_file, NULL), *earlier = record->messages;
    if (messages && *messages) {
        fputs(messages, stderr);
        record->messages = format_text("%s%s", earlier ? earlier : "", messages);
        free(earlier);
    }
    unlink(message_file);
    free(message_file);
    free(messages);
}

void compile(struct record *record, struct words *line, const char *tree)
{
    message_file = format_text("%s/messages-%d", setting("_PEAK_SLOT"), getpid());
    FILE *empty = fopen(message_file, "we");
    if (!empty || fclose(empty) != 0)
        die("cannot write %s: %s", message_file, strerror(errno));
    cache_tree = tree;
    if (record->command->kind == LINK)
        link_or_fetch(record, line, tree);
    else
        compile_or_fetch(record, line, tree);
    pass_messages_on(record);
}

int copy_object(const char *from, const char *to)
{
    char *copy[] = {"/bin/cp", "--", (char *)from, (char *)to, NULL};
    return run(&(struct words){copy, 4}, seconds_allowed(COMPILE), NULL);
}
