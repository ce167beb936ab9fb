#include "landlock.h"
#include "tool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The kernel's interface, spelled out because older headers lack parts of it. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum { ASK_VERSION = 1, RULE_PATH_BENEATH = 1 };
enum { WRITE_FILE = 1 << 1, MAKE_REMOVE_MOVE = 0x3ff << 4, TRUNCATE = 1 << 14 };
enum { MAKE_SOCKET_OR_PIPE = 3 << 9 };

struct __attribute__((packed)) rule {
    uint64_t access;
    int32_t descriptor;
};

struct ruleset {
    int descriptor;
    uint64_t access;
};

static void grant(struct ruleset set, int folder, const char *path)
{
    struct stat status;
    struct rule rule = {set.access, openat(folder, path, O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (rule.descriptor < 0)
        return;
    if (fstat(rule.descriptor, &status) == 0) {
        if (!S_ISDIR(status.st_mode))
            rule.access &= WRITE_FILE | TRUNCATE;
        /* What cannot be granted stays forbidden, which is the safe side. */
        syscall(ADD_RULE, set.descriptor, RULE_PATH_BENEATH, &rule, 0);
    }
    close(rule.descriptor);
}

/* One by one, since /dev/shm holds ordinary files. Disks and consoles are left out too. */
static void grant_devices(struct ruleset set)
{
    DIR *folder = opendir("/dev");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        bool is_console = starts_with(name, "tty") && name[3] >= '0' && name[3] <= '9';
        if (entry->d_type != DT_BLK && !is_console && !is_listed(name, ". .. shm"))
            grant(set, dirfd(folder), name);
    }
    closedir(folder);
}

void landlock_allow_only(const struct words *writable, const struct words *scratch)
{
    /* Version 1 forbids every move between folders, which builds need. */
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    if (version < 2)
        die("this kernel lacks Landlock, which Linux 5.19 and later can have");
    struct ruleset set = {.access = WRITE_FILE | MAKE_REMOVE_MOVE | (version > 2 ? TRUNCATE : 0)};
    set.descriptor = (int)syscall(CREATE_RULESET, &set.access, sizeof set.access, 0);
    if (set.descriptor < 0)
        die("cannot make Landlock rules: %s", strerror(errno));
    grant_devices(set);
    grant(set, AT_FDCWD, "/proc");
    for (size_t i = 0; i < writable->count; i++)
        grant(set, AT_FDCWD, writable->items[i]);
    for (size_t i = 0; i < scratch->count; i++)
        grant((struct ruleset){set.descriptor, MAKE_SOCKET_OR_PIPE}, AT_FDCWD, scratch->items[i]);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(RESTRICT_SELF, set.descriptor, 0) != 0)
        die("cannot apply Landlock rules: %s", strerror(errno));
    close(set.descriptor);
}
