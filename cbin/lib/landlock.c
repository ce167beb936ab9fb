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

struct __attribute__((packed)) rule {
    uint64_t access;
    int32_t descriptor;
};

struct ruleset {
    int descriptor;
    uint64_t access;
};

/* A rule is tied to the inode, so a file with a second name, perhaps a protected one, gets none. */
static void grant(struct ruleset set, const char *path)
{
    struct stat status;
    struct rule rule = {set.access, open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    if (rule.descriptor < 0)
        return;
    if (fstat(rule.descriptor, &status) == 0 && (S_ISDIR(status.st_mode) || status.st_nlink == 1)) {
        if (!S_ISDIR(status.st_mode))
            rule.access &= WRITE_FILE | TRUNCATE;
        /* What cannot be granted stays forbidden, which is the safe side. */
        syscall(ADD_RULE, set.descriptor, RULE_PATH_BENEATH, &rule, 0);
    }
    close(rule.descriptor);
}

/* The root is named "". */
static void grant_around(struct ruleset set, const char *path, const struct words *protected)
{
    bool above = false;
    size_t length = strlen(path);
    for (size_t i = 0; i < protected->count; i++) {
        if (strcmp(protected->items[i], path) == 0)
            return;
        above |= starts_with(protected->items[i], path) && protected->items[i][length] == '/';
    }
    if (!above) {
        grant(set, path);
        return;
    }
    DIR *folder = opendir(length ? path : "/");
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char *child = format_text("%s/%s", path, entry->d_name);
        grant_around(set, child, protected);
        free(child);
    }
    closedir(folder);
}

void landlock_forbid(const struct words *protected, const struct words *writable)
{
    /* Version 1 forbids every move between folders, which builds need. */
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    if (version < 2)
        die("this kernel lacks Landlock, which Linux 5.19 and later can have");
    struct ruleset set = {.access = WRITE_FILE | MAKE_REMOVE_MOVE | (version > 2 ? TRUNCATE : 0)};
    set.descriptor = (int)syscall(CREATE_RULESET, &set.access, sizeof set.access, 0);
    if (set.descriptor < 0)
        die("cannot make Landlock rules: %s", strerror(errno));
    grant_around(set, "", protected);
    for (size_t i = 0; i < writable->count; i++)
        grant(set, writable->items[i]);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(RESTRICT_SELF, set.descriptor, 0) != 0)
        die("cannot apply Landlock rules: %s", strerror(errno));
    close(set.descriptor);
}
