#include "confine.h"
#include "landlock.h"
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

static void bind_read_only(const char *from, const char *to)
{
    bind_mount(from, to);
    /* A remount must repeat the restrictions in force; these ST_ bits equal their MS_ twins. */
    struct statvfs status;
    if (statvfs(to, &status) != 0 || mount(NULL, to, NULL,
                                           MS_REMOUNT | MS_BIND | MS_RDONLY |
                                               (status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
                                           NULL) != 0)
        die("cannot make %s read-only: %s", to, strerror(errno));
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

struct view {
    const char *project, *work;
    struct words borrowed, protected, writable;
};

static struct view view_read(const char *description)
{
    static char *text; /* lives as long as the process */
    size_t size;
    if (!(text = read_file(description, &size)))
        die("cannot read %s: %s", description, strerror(errno));
    if (strlen(text) + 1 >= size)
        die("%s must name the project and the work folder", description);
    struct view view = {.project = text, .work = text + strlen(text) + 1};
    words_add(&view.writable, view.work);
    for (const char *item = view.work + strlen(view.work) + 1; item < text + size;
         item += strlen(item) + 1) {
        if (*item == 'b')
            words_add(&view.borrowed, item + 1);
        else if (*item == 'p')
            words_add(&view.protected, item + 1);
        else if (*item == 'w')
            words_add(&view.writable, item + 1);
    }
    return view;
}

static void view_free(struct view *view)
{
    words_free(&view->borrowed);
    words_free(&view->protected);
    words_free(&view->writable);
}

void view_mount(const char *copy, const char *description)
{
    struct view view = view_read(description);
    leave_shared_mounts();
    /* What has a mount of its own stays writable when a folder above it no longer is. */
    for (size_t i = 0; i < view.writable.count; i++)
        if (access(view.writable.items[i], F_OK) == 0)
            bind_mount(view.writable.items[i], view.writable.items[i]);
    for (size_t i = 0; i < view.protected.count; i++)
        if (access(view.protected.items[i], F_OK) == 0)
            bind_read_only(view.protected.items[i], view.protected.items[i]);
    const char *inside = path_under(view.project, view.work);
    if (inside) {
        char *place = format_text("%s%s", copy, inside);
        keep_work_folder(view.work, place);
        free(place);
    }
    for (size_t i = 0; i < view.borrowed.count; i++) {
        char *from = format_text("%s/%s", view.project, view.borrowed.items[i]);
        char *to = format_text("%s/%s", copy, view.borrowed.items[i]);
        bind_read_only(from, to);
        free(from);
        free(to);
    }
    bind_mount(copy, view.project);
    view_free(&view);
}

void view_restrict(const char *description)
{
    struct view view = view_read(description);
    words_add(&view.protected, view.project);
    landlock_forbid(&view.protected, &view.writable);
    view_free(&view);
}
