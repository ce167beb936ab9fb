#include "guard.h"
#include "calls.h"
#include "refusals.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel's interface, spelled out because musl comes without its headers. */
enum { NOTIFY = 0x7fc00000, NEW_LISTENER = 8, UNINTERRUPTED = 32, CONTINUE = 1, AS_RESULT = 2 };

struct question {
    uint64_t id;
    uint32_t pid, flags;
    int32_t number;
    uint32_t architecture;
    uint64_t pointer, arguments[6];
};

struct answer {
    uint64_t id;
    int64_t value;
    int32_t error;
    uint32_t flags;
};

struct gift {
    uint64_t id;
    uint32_t flags, descriptor, number, open_flags;
};

#define RECEIVE _IOWR('!', 0, struct question)
#define SEND _IOWR('!', 1, struct answer)
#define ADD_DESCRIPTOR _IOW('!', 3, struct gift)

/* A later one wins where a call names two places. */
enum standing { WRITABLE, SCRATCH, FORBIDDEN };

static struct {
    const struct view *view;
    int list, listener;
    int orders[2]; /* a pipe for the listener, and then a byte that ends the thread */
    pthread_t thread;
    struct words made; /* entries of scratch folders that the command created */
} guard;

static bool exists(const char *place)
{
    struct stat status;
    return lstat(place, &status) == 0;
}

static bool is_pipe(const char *place)
{
    struct stat status;
    return place && lstat(place, &status) == 0 && S_ISFIFO(status.st_mode);
}

static const char *scratch_folder_of(const char *place)
{
    const struct words *scratch = &guard.view->scratch;
    for (size_t i = 0; i < scratch->count; i++) {
        const char *rest = path_under(scratch->items[i], place);
        if (rest && !strchr(rest + 1, '/'))
            return scratch->items[i];
    }
    return NULL;
}

static enum standing standing_of(const struct request *request, const char *place)
{
    const struct call *call = request->call;
    if (!place)
        return call->effect == ALTERS ? FORBIDDEN : WRITABLE; /* the rest, Landlock decides */
    bool is_granted = !*place || is_within_any(&guard.view->writable, place);
    /* Landlock lets a granted file be written, but not removed and made again. */
    if (is_within_any(&guard.made, place) || (scratch_folder_of(place) && is_granted))
        return SCRATCH;
    if (is_granted)
        return WRITABLE;
    if (scratch_folder_of(place) && !exists(place))
        return SCRATCH;
    bool is_nameless = call->effect == OPENS && call->flags >= 0 &&
                       (request->arguments[call->flags] & O_TMPFILE) == O_TMPFILE;
    for (size_t i = 0; is_nameless && i < guard.view->scratch.count; i++)
        if (strcmp(guard.view->scratch.items[i], place) == 0)
            return SCRATCH;
    return FORBIDDEN;
}

/* What would fail anyway is no refusal, and neither is a write to a device or a pipe. */
static void list_refusal(const struct call *call, const char *place)
{
    struct stat status;
    if (guard.list < 0 || !place)
        return;
    bool is_there = lstat(place, &status) == 0, counts = true;
    if (call->effect == OPENS)
        counts = !is_there || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
                 S_ISLNK(status.st_mode);
    else if (call->effect != MOVES)
        counts = is_there == (call->effect == REMOVES || call->effect == ALTERS);
    if (counts)
        calls_list(guard.list, ACCESS_DENIED, place);
}

static void remember(const char *made)
{
    if (scratch_folder_of(made) && !is_within_any(&guard.view->writable, made) &&
        !is_within_any(&guard.made, made))
        words_add(&guard.made, made);
}

/* Makes the call itself, with the paths that were judged. Returns its result, or minus errno. */
static long act_for(const struct request *request, const char *target, const char *source)
{
    const struct call *call = request->call;
    long arguments[6];
    for (size_t i = 0; i < 6; i++)
        arguments[i] = (long)request->arguments[i];
    char *text = call->effect == POINTS ? request_text(request, 0) : NULL;
    arguments[call->target.path] = (long)target;
    if (call->effect == POINTS)
        arguments[0] = (long)text;
    if (call->effect == MOVES)
        arguments[call->source.path] = (long)source;
    bool was_there = exists(target);
    long result;
    if (call->effect == OPENS) {
        int flags = call->flags < 0 ? O_CREAT | O_WRONLY | O_TRUNC : (int)arguments[call->flags];
        mode_t mode = (mode_t)arguments[call->flags < 0 ? 1 : call->flags + 1];
        /* A link that dangles could lead anywhere. */
        result = open(target, flags | O_NOFOLLOW | O_CLOEXEC, mode);
    } else {
        result = syscall(call->number, arguments[0], arguments[1], arguments[2], arguments[3],
                         arguments[4]);
    }
    result = result < 0 ? -errno : result;
    if (result >= 0 && !was_there)
        remember(target);
    free(text);
    return result;
}

/* True if that has answered the call. */
static bool hand_over(const struct request *request, uint64_t id, int descriptor)
{
    int position = request->call->flags;
    uint32_t flags = position < 0 ? 0 : (uint32_t)request->arguments[position] & O_CLOEXEC;
    struct gift gift = {id, AS_RESULT, (uint32_t)descriptor, 0, flags};
    bool answered = syscall(SYS_ioctl, guard.listener, ADD_DESCRIPTOR, &gift) >= 0;
    close(descriptor);
    return answered;
}

static void respond(const struct question *question, const struct call *call)
{
    struct request request = {.call = call, .pid = (pid_t)question->pid};
    memcpy(request.arguments, question->arguments, sizeof request.arguments);
    char *target = request_place(&request, call->target);
    char *source = call->effect == MOVES ? request_place(&request, call->source) : allocate(1, 1);
    enum standing first = standing_of(&request, target), second = standing_of(&request, source);
    enum standing standing = first > second ? first : second;

    struct answer answer = {.id = question->id, .flags = CONTINUE};
    bool answered = false;
    if (standing == FORBIDDEN) {
        list_refusal(call, first == FORBIDDEN ? target : source);
        /* Landlock would let these pass. */
        if (call->effect == ALTERS ? !target || exists(target)
                                   : call->effect == LISTENS && !exists(target))
            answer = (struct answer){.id = question->id, .error = -EACCES};
    } else if (standing == SCRATCH && call->effect == LISTENS) {
        if (!exists(target))
            remember(target); /* the command makes it: only it has the socket */
    } else if (standing == SCRATCH && call->effect == OPENS && is_pipe(target)) {
        /* Opening it could block this thread for ever, so Landlock refuses it. */
        if (guard.list >= 0)
            calls_list(guard.list, ACCESS_DENIED, target);
    } else if (standing == SCRATCH && call->effect != ALTERS && target && source) {
        long result = act_for(&request, target, source);
        if (call->effect == OPENS && result >= 0) {
            answered = hand_over(&request, question->id, (int)result);
            result = -EMFILE;
        }
        answer = (struct answer){.id = question->id, .error = (int32_t)result};
    }
    if (!answered)
        syscall(SYS_ioctl, guard.listener, SEND, &answer);
    free(target);
    free(source);
}

/* The scratch folder may be on another disk, and `mv` knows how to cross. */
static void take_what_was_made(void)
{
    for (size_t i = 0; i < guard.made.count; i++) {
        char *from = guard.made.items[i];
        char *to = format_text("%s" VIEW_TEMPORARY "/%s", guard.view->top, file_name(from));
        char *line[] = {"mv", "-fT", "--", from, to, NULL};
        pid_t mover;
        if (exists(from) && rename(from, to) != 0 &&
            posix_spawnp(&mover, "mv", NULL, NULL, line, environ) == 0)
            waitpid(mover, NULL, 0);
        free(to);
    }
}

static void *serve(void *unused)
{
    if (read(guard.orders[0], &guard.listener, sizeof guard.listener) != sizeof guard.listener)
        return unused;
    struct pollfd waiting[] = {{guard.listener, POLLIN, 0}, {guard.orders[0], POLLIN, 0}};
    while (poll(waiting, 2, -1) < 0 || !waiting[1].revents) {
        struct question question = {0};
        if (waiting[0].revents && syscall(SYS_ioctl, guard.listener, RECEIVE, &question) == 0)
            respond(&question, calls_find(question.architecture, question.number));
    }
    take_what_was_made();
    return unused;
}

void guard_start(const struct view *view, int list)
{
    guard.view = view;
    guard.list = list;
    /* The thread inherits the mask, and so leaves every signal to the supervisor. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pipe2(guard.orders, O_CLOEXEC) != 0 || pthread_create(&guard.thread, NULL, serve, NULL))
        die("cannot start the guard");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    int listener = calls_filter(NOTIFY, view->scratch.count == 0, NEW_LISTENER | UNINTERRUPTED);
    if (listener < 0 || write(guard.orders[1], &listener, sizeof listener) != sizeof listener)
        die("cannot filter system calls: %s", strerror(errno));
}

void guard_end(void)
{
    if (guard.view && write(guard.orders[1], "", 1) == 1)
        pthread_join(guard.thread, NULL);
}
