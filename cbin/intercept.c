/* Preloaded into a variant's build. A compiler that was started by its absolute path, past the
 * shims on PATH, is replaced by peak-cc before its main function runs.
 * It is also preloaded into a server that is trained, so that a signal leaves it time to write its
 * profile.
 * It is linked to no C library and borrows that of each program, glibc or musl. These macros would
 * make it call names that only glibc has. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include "driver.h"
#include "words.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Absent from a program that has no C library. */
#pragma weak program_invocation_short_name

/* Only glibc hands constructors the arguments, so they are read from the kernel. */
static void run_with_own_arguments(const char *program)
{
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    size_t room = (size_t)sysconf(_SC_ARG_MAX), size = 0, count = 0;
    char *text = malloc(room), **arguments;
    for (ssize_t got; text && (got = read(file, text + size, room - size)) > 0;)
        size += (size_t)got;
    if (size > 0 && (arguments = calloc(size + 1, sizeof *arguments))) {
        for (char *word = text; word < text + size; word += strlen(word) + 1)
            arguments[count++] = word;
        execv(program, arguments);
        free(arguments);
    }
    free(text);
    close(file);
}

/* Unsafe in a handler, but a server that hangs here is killed, and only its profile is lost. */
static void exit_in_order(int signal)
{
    (void)signal;
    exit(0); /* NOLINT(bugprone-signal-handler) */
}

__attribute__((constructor)) static void intercept(void)
{
    if (!&program_invocation_short_name)
        return;
    const char *wrapper = getenv("_PEAK_WRAPPER"), *tree = getenv("_PEAK_TREE");
    bool trained = getenv("_PEAK_TRAINED"), driver = is_driver_name(program_invocation_short_name);
    char self[PATH_MAX] = "";
    if (!(trained || driver) || !tree || readlink("/proc/self/exe", self, sizeof self - 1) <= 0)
        return;
    /* A compiler that the project itself builds is one of its programs. */
    bool own = path_under(tree, self);
    if (own && trained)
        signal(SIGTERM, exit_in_order);
    else if (!own && wrapper && !getenv("_PEAK_INSIDE") && strcmp(file_name(self), "peak-cc") != 0)
        run_with_own_arguments(wrapper);
}
