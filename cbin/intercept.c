/* Preloaded into a variant's build. A compiler that was started by its absolute path, past the
 * shims on PATH, is replaced by peak-cc before its main function runs. */
#include "driver.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* glibc hands constructors the program's arguments. */
__attribute__((constructor)) static void intercept(int argc, char **argv)
{
    const char *wrapper = getenv("_PEAK_WRAPPER"), *tree = getenv("_PEAK_TREE");
    if (argc < 1 || !wrapper || !tree || getenv("_PEAK_INSIDE") ||
        !is_driver_name(basename(argv[0])))
        return;
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof self - 1);
    if (length <= 0)
        return;
    self[length] = '\0';
    /* A compiler that the project itself builds is one of its programs. */
    bool built_here = strncmp(self, tree, strlen(tree)) == 0 && self[strlen(tree)] == '/';
    if (!built_here && strcmp(basename(self), "peak-cc") != 0)
        execv(wrapper, argv);
}
