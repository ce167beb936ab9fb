#include "shim.h"
#include "driver.h"
#include "tool.h"
#include "words.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char *copy_of_path(void)
{
    const char *path = getenv("PATH");
    return format_text("%s", path ? path : "/usr/bin:/bin");
}

void shim_fill(const char *folder)
{
    char *self = realpath("/proc/self/exe", NULL), *path = copy_of_path(), *rest = path;
    if (!self)
        die("cannot find this program: %s", strerror(errno));
    for (const char *place; (place = strsep(&rest, ":"));) {
        DIR *programs = opendir(place);
        if (!programs)
            continue;
        for (struct dirent *entry; (entry = readdir(programs));) {
            if (!is_driver_name(entry->d_name) && !is_listed(entry->d_name, LAUNCHERS))
                continue;
            char *link = format_text("%s/%s", folder, entry->d_name);
            if (symlink(self, link) != 0 && errno != EEXIST)
                die("cannot make %s: %s", link, strerror(errno));
            free(link);
        }
        closedir(programs);
    }
    free(path);
    free(self);
}

bool shim_is_self(const char *path)
{
    struct stat self, other;
    return stat("/proc/self/exe", &self) == 0 && stat(path, &other) == 0 &&
           self.st_dev == other.st_dev && self.st_ino == other.st_ino;
}

static char *program_in(const char *place, const char *name)
{
    return format_text("%s/%s", *place ? place : ".", name);
}

/* A result's wrapper stands on PATH under the compilers' names too. */
static bool is_result_folder(const char *place)
{
    return strcmp(file_name(place), ".peak-state") == 0;
}

char *shim_find(const char *name)
{
    char *path = copy_of_path(), *rest = path, *found = NULL;
    for (const char *place; !found && (place = strsep(&rest, ":"));) {
        char *program = program_in(place, name);
        if (!shim_is_self(program) && !is_result_folder(place) && access(program, X_OK) == 0)
            found = program;
        else
            free(program);
    }
    free(path);
    return found;
}

void shim_step_aside(const char *name)
{
    char *path = copy_of_path(), *rest = path;
    char *kept = allocate(strlen(path) + 2, 1), *end = kept;
    for (const char *place; (place = strsep(&rest, ":"));) {
        char *program = program_in(place, name);
        if (!shim_is_self(program))
            end = stpcpy(stpcpy(end, ":"), place);
        free(program);
    }
    setenv("PATH", kept + 1, 1);
    free(kept);
    free(path);
}
