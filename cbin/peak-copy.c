/* Copies a tree so that make finds it as it was: modes, links, holes and times to the nanosecond.
 * The options of `cp` that do this are GNU's alone. */
#include "tool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* From linux/fs.h, which is not always installed. */
#define CLONE_FILE _IOW(0x94, 9, int)

static const char usage[] =
    "usage: peak-copy [--share] FROM TO\n"
    "Copies a file or a folder to the new name TO, with modes and times. Links stay links.\n"
    "  --share  standard input lists files that only get a second name, which is much quicker.\n"
    "           Each is relative to FROM and ends with a NUL.\n";

static void *shared_files; /* a search tree of their names */

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void read_shared_files(void)
{
    char *name = NULL;
    for (size_t room = 0; getdelim(&name, &room, '\0', stdin) > 0;) {
        if (!tsearch(format_text("%s", name), &shared_files, compare_names))
            die("out of memory");
    }
    free(name);
}

static void need(bool succeeded, const char *path)
{
    if (!succeeded)
        die("%s: %s", path, strerror(errno));
}

static void copy_range(int in, int out, off_t at, off_t end, const char *to)
{
    /* The kernel refuses this between some file systems; the loop below then takes over. */
    for (off_t out_at = at;
         at < end && copy_file_range(in, &at, out, &out_at, (size_t)(end - at), 0) > 0;)
        continue;
    static char block[1 << 16];
    while (at < end) {
        ssize_t got = pread(in, block,
                            end - at < (off_t)sizeof block ? (size_t)(end - at) : sizeof block, at);
        need(got >= 0, to);
        if (got == 0)
            return;
        ssize_t put = pwrite(out, block, (size_t)got, at);
        need(put > 0, to);
        at += put;
    }
}

static void copy_file(const char *from, const char *to, off_t size)
{
    int in = open(from, O_RDONLY | O_NOFOLLOW);
    need(in >= 0, from);
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    need(out >= 0, to);
    if (size > 0 && ioctl(out, CLONE_FILE, in) != 0) {
        for (off_t at = 0; (at = lseek(in, at, SEEK_DATA)) >= 0;) {
            off_t end = lseek(in, at, SEEK_HOLE);
            need(end > at, from);
            copy_range(in, out, at, end, to);
            at = end;
        }
        need(errno == ENXIO, from);
        need(ftruncate(out, size) == 0, to);
    }
    close(in);
    need(close(out) == 0, to);
}

/* `name` is the part of `from` below the top. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void copy(const char *from, const char *to, const char *name)
{
    struct stat status;
    need(lstat(from, &status) == 0, from);
    if (S_ISREG(status.st_mode)) {
        if (tfind(name, &shared_files, compare_names) && link(from, to) == 0)
            return;
        copy_file(from, to, status.st_size);
    } else if (S_ISDIR(status.st_mode)) {
        DIR *folder = opendir(from);
        need(folder, from);
        need(mkdir(to, S_IRWXU) == 0, to);
        for (const struct dirent *entry; (entry = readdir(folder));) {
            if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
                continue;
            char *inner_from = format_text("%s/%s", from, entry->d_name);
            char *inner_to = format_text("%s/%s", to, entry->d_name);
            copy(inner_from, inner_to, inner_from + strlen(from) - strlen(name) + !*name);
            free(inner_from);
            free(inner_to);
        }
        closedir(folder);
    } else if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX + 1] = "";
        need(readlink(from, target, PATH_MAX) >= 0, from);
        need(symlink(target, to) == 0, to);
    } else {
        need(mknod(to, status.st_mode, status.st_rdev) == 0, to);
    }
    /* The copy may have another owner, whose rights a program in it must not gain. */
    mode_t kept = S_ISDIR(status.st_mode) ? 07777 : 0777;
    need(S_ISLNK(status.st_mode) || chmod(to, status.st_mode & kept) == 0, to);
    struct timespec times[] = {status.st_atim, status.st_mtim};
    need(utimensat(AT_FDCWD, to, times, AT_SYMLINK_NOFOLLOW) == 0, to);
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    bool share = false;
    const struct tool_option options[] = {{"share", .given = &share}, {0}};
    while (next_option(argc, argv, options))
        continue;
    if (argc - optind != 2)
        die("give what to copy and its new name; see --help");
    if (share)
        read_shared_files();
    copy(argv[optind], argv[optind + 1], "");
    return 0;
}
