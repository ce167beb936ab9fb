#include "family.h"
#include "tool.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct pids {
    pid_t *items;
    size_t count;
};

/* A process may vanish at any point here; it then simply has no children. */
static void add_children(struct pids *pids, pid_t parent)
{
    char path[320];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.')
            continue;
        snprintf(path, sizeof path, "/proc/%d/task/%s/children", parent, thread->d_name);
        FILE *children = fopen(path, "re");
        if (!children)
            continue;
        for (pid_t child; fscanf(children, "%d", &child) == 1;) {
            pids->items = resize(pids->items, pids->count + 1, sizeof child);
            pids->items[pids->count++] = child;
        }
        fclose(children);
    }
    closedir(threads);
}

struct census family_census(size_t limit)
{
    struct pids pids = {0};
    uint64_t private_pages = 0, most_shared_pages = 0;
    add_children(&pids, getpid());
    for (size_t i = 0; i < pids.count && pids.count <= limit; i++) {
        add_children(&pids, pids.items[i]);
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/statm", pids.items[i]);
        FILE *file = fopen(path, "re");
        if (!file)
            continue;
        unsigned long resident, shared;
        if (fscanf(file, "%*u %lu %lu", &resident, &shared) == 2 && resident >= shared) {
            private_pages += resident - shared;
            most_shared_pages = shared > most_shared_pages ? shared : most_shared_pages;
        }
        fclose(file);
    }
    free(pids.items);
    uint64_t page_kb = (uint64_t)sysconf(_SC_PAGESIZE) / 1024;
    return (struct census){pids.count, (private_pages + most_shared_pages) * page_kb};
}

uint64_t family_cpu_ns(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000000 +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

void family_signal(int signal)
{
    struct pids pids = {0};
    add_children(&pids, getpid());
    for (size_t i = 0; i < pids.count; i++) {
        add_children(&pids, pids.items[i]);
        kill(pids.items[i], signal);
    }
    free(pids.items);
}

/* Only direct children are signalled: their pids cannot be reused until they are reaped here.
 * Their own children are handed to this process as they die, and go in the next pass. */
void family_end(void)
{
    do {
        struct pids pids = {0};
        add_children(&pids, getpid());
        for (size_t i = 0; i < pids.count; i++) {
            kill(-pids.items[i], SIGKILL);
            kill(pids.items[i], SIGKILL);
        }
        for (size_t i = 0; i < pids.count; i++)
            waitpid(pids.items[i], NULL, 0);
        free(pids.items);
    } while (waitpid(-1, NULL, WNOHANG) >= 0);
}

void family_check(bool ok, const char *action)
{
    if (!ok) {
        int error = errno;
        family_end();
        die("cannot %s: %s", action, strerror(error));
    }
}
