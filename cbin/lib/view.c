#include "view.h"
#include "tool.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void write_setting(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0)
        die("cannot write %s: %s", path, strerror(errno));
}

static void map_id(const char *path, unsigned id)
{
    char *line = format_text("%u %u 1\n", id, id);
    write_setting(path, line);
    free(line);
}

/* Root needs no user namespace, and would lose access to other users' files in one. */
static void leave_shared_mounts(void)
{
    unsigned user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWNS) != 0) {
        if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
            die("cannot make a mount namespace: %s", strerror(errno));
        write_setting("/proc/self/setgroups", "deny");
        map_id("/proc/self/uid_map", user);
        map_id("/proc/self/gid_map", group);
    }
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        die("cannot make mounts private: %s", strerror(errno));
}

static void bind_mount(const char *from, const char *to)
{
    if (mount(from, to, NULL, MS_BIND | MS_REC, NULL) != 0)
        die("cannot mount %s on %s: %s", from, to, strerror(errno));
}

static void lend(const char *project, const char *copy, const char *item)
{
    char *from = format_text("%s/%s", project, item), *to = format_text("%s/%s", copy, item);
    bind_mount(from, to);
    /* A remount must repeat the restrictions in force; these ST_ bits equal their MS_ twins. */
    struct statvfs status;
    if (statvfs(to, &status) != 0 || mount(NULL, to, NULL,
                                           MS_REMOUNT | MS_BIND | MS_RDONLY |
                                               (status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
                                           NULL) != 0)
        die("cannot make %s read-only: %s", to, strerror(errno));
    free(from);
    free(to);
}

/* The copies are hidden, since a Makefile that lists its sources with `find` would see them. */
static void keep_work_folder(const char *work, const char *place)
{
    if (mount(work, place, NULL, MS_BIND, NULL) != 0)
        die("cannot mount %s on %s: %s", work, place, strerror(errno));
    char *trees = format_text("%s/trees", place);
    if (mount("none", trees, "tmpfs", MS_RDONLY, NULL) != 0)
        die("cannot hide %s: %s", trees, strerror(errno));
    free(trees);
}

void view_enter(const char *copy, const char *description)
{
    size_t size;
    char *project = read_file(description, &size);
    if (!project)
        die("cannot read %s: %s", description, strerror(errno));
    size_t length = strlen(project);
    if (length + 1 >= size)
        die("%s must name the project and the work folder", description);
    const char *work = project + length + 1;

    leave_shared_mounts();
    if (strncmp(work, project, length) == 0 && work[length] == '/') {
        char *place = format_text("%s%s", copy, work + length);
        keep_work_folder(work, place);
        free(place);
    }
    for (const char *item = work + strlen(work) + 1; item < project + size;
         item += strlen(item) + 1)
        lend(project, copy, item);
    bind_mount(copy, project);
    free(project);
}
