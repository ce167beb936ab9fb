#include "mounts.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <mntent.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The kernel's interface, spelled out because older headers lack it. */
enum { MOUNT_SETATTR = 442, RECURSIVELY = 0x8000, NO_WRITES = 1 };

/* One mount can cover the source of the next, so all sources are opened before the first. */
struct sources {
    int shown;       /* -1: the place has gone, as a server's socket may */
    int upper, work; /* of a layer */
};

static char *layers_work;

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

static int open_place(const char *folder, const char *rest)
{
    char *path = format_text("%s%s", folder, rest);
    int descriptor = open(path, O_PATH | O_CLOEXEC);
    if (descriptor < 0)
        die("cannot open %s: %s", path, strerror(errno));
    free(path);
    return descriptor;
}

static int open_layer_work(const struct view *view, size_t number)
{
    if (!layers_work && !mkdtemp(layers_work = format_text("%s.XXXXXX", view->top)))
        die("cannot make %s: %s", layers_work, strerror(errno));
    char *work = format_text("%s/%zu", layers_work, number);
    mkdir(work, 0700);
    int descriptor = open_place(work, "");
    free(work);
    return descriptor;
}

static struct sources open_sources(const struct view *view, size_t number)
{
    const char *rule = view->rules.items[number], *place = rule + 1;
    if (*rule == FROM_COPY)
        return (struct sources){.shown = open_place(view->top, place)};
    struct sources sources = {.shown = open(place, O_PATH | O_CLOEXEC)};
    if (*rule == LAYERED && sources.shown >= 0) {
        sources.upper = open_place(view->top, place);
        sources.work = open_layer_work(view, number);
    }
    return sources;
}

/* Paths go by descriptor, since a comma or colon in them would be syntax. Without `volatile`, the
 * end of each run would wait until the whole disk is synced. */
static void mount_layer(struct sources sources, const char *folder)
{
    char *options = format_text("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,"
                                "workdir=/proc/self/fd/%d,userxattr,volatile,index=off",
                                sources.shown, sources.upper, sources.work);
    if (mount("overlay", folder, "overlay", 0, options) != 0)
        die("cannot make %s copy-on-write: %s", folder, strerror(errno));
    free(options);
    close(sources.upper);
    close(sources.work);
    /* Git would not look above the project for its history, since that is now another device. */
    setenv("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1", 0);
}

/* False if the copy has removed the place. */
static bool bind_on(int source, const char *place)
{
    char *path = format_text("/proc/self/fd/%d", source);
    bool is_bound = mount(path, place, NULL, MS_BIND | MS_REC, NULL) == 0;
    if (!is_bound && errno != ENOENT && errno != ENOTDIR)
        die("cannot mount on %s: %s", place, strerror(errno));
    free(path);
    return is_bound;
}

/* A remount must repeat the restrictions in force; these ST_ bits equal their MS_ twins. */
static bool remount(const char *place, unsigned long access)
{
    struct statvfs status;
    if (statvfs(place, &status) != 0)
        return false;
    unsigned long kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, place, NULL, MS_REMOUNT | MS_BIND | access | kept, NULL) == 0;
}

/* Before Linux 5.12 it takes a call for each mount. One that is covered or out of this user's
 * reach cannot be written either. */
static void make_all_read_only(void)
{
    uint64_t attributes[4] = {NO_WRITES};
    if (syscall(MOUNT_SETATTR, AT_FDCWD, "/", RECURSIVELY, attributes, sizeof attributes) == 0)
        return;
    FILE *list = setmntent("/proc/self/mounts", "re");
    if (!list)
        die("cannot list the mounts: %s", strerror(errno));
    for (const struct mntent *entry; (entry = getmntent(list));)
        if (!remount(entry->mnt_dir, MS_RDONLY) && errno != EINVAL &&
            access(entry->mnt_dir, W_OK) == 0)
            die("cannot make %s read-only", entry->mnt_dir);
    endmntent(list);
}

void mounts_enter(const struct view *view)
{
    leave_shared_mounts();
    size_t count = view->rules.count;
    struct sources *sources = allocate(count, sizeof *sources);
    for (size_t i = 0; i < count; i++)
        sources[i] = open_sources(view, i);
    struct words writable = {0};
    for (size_t i = 0; i < count; i++) {
        const char *rule = view->rules.items[i], *place = rule + 1;
        if (sources[i].shown < 0)
            continue;
        if (*rule == LAYERED)
            mount_layer(sources[i], place);
        bool is_mounted = *rule == LAYERED || bind_on(sources[i].shown, place);
        if (is_mounted && *rule != READ_ONLY)
            words_add(&writable, place);
        close(sources[i].shown);
    }
    make_all_read_only();
    for (size_t i = 0; i < writable.count; i++)
        if (!remount(writable.items[i], 0))
            die("cannot make %s writable: %s", writable.items[i], strerror(errno));
    /* It holds only settings of processes. A container may keep it read-only. */
    remount("/proc", 0);
    words_free(&writable);
    free(sources);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void mounts_leave(void)
{
    if (layers_work)
        nftw(layers_work, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
