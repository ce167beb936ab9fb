/* Preloaded into one run of the baseline, to make its clocks run fast. To the program, the machine
 * is then that many times slower: every time or rate that it prints changes, and a benchmark that
 * runs for a fixed time ends early.
 * _PEAK_HASTEN holds the factor and the moment, in microseconds since 1970, from which the clocks
 * gain. All processes of the run therefore agree on the time.
 * The macros below would give the functions other names than those that most programs call.
 * Without _GNU_SOURCE, glibc declares them with the types that POSIX and musl use. */
#undef _GNU_SOURCE
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

/* The C library's declarations name their parameters in its reserved style. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_US 1000
/* Before 2.36, glibc defines this only under _GNU_SOURCE. */
#ifndef RTLD_NEXT
#define RTLD_NEXT ((void *)-1)
#endif
/* The C library's own function of that name. */
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static int (*true_clock)(clockid_t, struct timespec *);
static int64_t factor = 1, since_ns;

/* Also called on demand, since another library's constructor may ask for the time first. */
__attribute__((constructor)) static void prepare(void)
{
    if (true_clock)
        return;
    char *setting = getenv("_PEAK_HASTEN");
    if (setting) {
        factor = strtol(setting, &setting, 10);
        factor = factor > 0 ? factor : 1;
        since_ns = strtoll(setting, NULL, 10) * NS_PER_US;
    }
    true_clock = NEXT(clock_gettime);
}

static int64_t to_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

/* How far the clocks on the wall are ahead by now. */
static int64_t lead_ns(void)
{
    struct timespec now;
    prepare();
    true_clock(CLOCK_REALTIME, &now);
    return (factor - 1) * (to_ns(now) - since_ns);
}

/* A wait that was not zero stays so, since zero would switch a timer off. */
static struct timespec shorten(struct timespec wait)
{
    prepare();
    bool is_finite = wait.tv_sec >= 0 && wait.tv_sec < INT32_MAX;
    return is_finite ? from_ns((to_ns(wait) + factor - 1) / factor) : wait;
}

static struct timeval shorten_us(struct timeval wait)
{
    struct timespec shorter = shorten((struct timespec){wait.tv_sec, wait.tv_usec * NS_PER_US});
    shorter = from_ns(to_ns(shorter) + NS_PER_US - 1);
    return (struct timeval){shorter.tv_sec, shorter.tv_nsec / NS_PER_US};
}

static struct timeval lengthen_us(struct timeval time)
{
    struct timespec longer = from_ns(factor * (time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US));
    return (struct timeval){longer.tv_sec, longer.tv_nsec / NS_PER_US};
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    prepare();
    int status = true_clock(clock, time);
    bool counts_cpu =
        clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
    if (status == 0)
        *time = from_ns(counts_cpu ? factor * to_ns(*time) : to_ns(*time) + lead_ns());
    return status;
}

int timespec_get(struct timespec *time, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    struct timespec now;
    int status = zone ? NEXT(gettimeofday)(time, zone) : 0;
    clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / NS_PER_US};
    return status;
}

time_t time(time_t *copy)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy)
        *copy = now.tv_sec;
    return now.tv_sec;
}

clock_t clock(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (clock_t)(to_ns(used) / (NS_PER_S / CLOCKS_PER_SEC));
}

clock_t times(struct tms *used)
{
    clock_t ticks = NEXT(times)(used) + (clock_t)(lead_ns() / (NS_PER_S / sysconf(_SC_CLK_TCK)));
    if (used) {
        clock_t by = (clock_t)factor;
        *used = (struct tms){used->tms_utime * by, used->tms_stime * by, used->tms_cutime * by,
                             used->tms_cstime * by};
    }
    return ticks;
}

int getrusage(int who, struct rusage *used)
{
    prepare();
    int status = NEXT(getrusage)(who, used);
    if (status == 0) {
        used->ru_utime = lengthen_us(used->ru_utime);
        used->ru_stime = lengthen_us(used->ru_stime);
    }
    return status;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *wait, struct timespec *left)
{
    struct timespec span = *wait, now;
    if ((flags & TIMER_ABSTIME) && wait->tv_sec < INT32_MAX && clock_gettime(clock, &now) == 0)
        span = from_ns(to_ns(*wait) > to_ns(now) ? to_ns(*wait) - to_ns(now) : 0);
    span = shorten(span);
    int error = NEXT(clock_nanosleep)(clock, 0, &span, &span);
    if (error == EINTR && left && !(flags & TIMER_ABSTIME))
        *left = from_ns(factor * to_ns(span));
    return error;
}

int nanosleep(const struct timespec *wait, struct timespec *left)
{
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, wait, left);
    if (error)
        errno = error;
    return error ? -1 : 0;
}

int usleep(useconds_t microseconds)
{
    struct timespec wait = from_ns((int64_t)microseconds * NS_PER_US);
    return nanosleep(&wait, NULL);
}

unsigned sleep(unsigned seconds)
{
    struct timespec wait = {(time_t)seconds, 0};
    return nanosleep(&wait, &wait) == 0 ? 0 : (unsigned)wait.tv_sec;
}

int setitimer(int which, const struct itimerval *restrict timer, struct itimerval *restrict old)
{
    struct itimerval sooner = {0};
    if (timer)
        sooner = (struct itimerval){shorten_us(timer->it_interval), shorten_us(timer->it_value)};
    int status = NEXT(setitimer)(which, &sooner, old);
    if (status == 0 && old)
        *old = (struct itimerval){lengthen_us(old->it_interval), lengthen_us(old->it_value)};
    return status;
}

unsigned alarm(unsigned seconds)
{
    struct itimerval timer = {.it_value = {(time_t)seconds, 0}}, old = {0};
    setitimer(ITIMER_REAL, &timer, &old);
    return (unsigned)old.it_value.tv_sec + (old.it_value.tv_usec > 0);
}

int timer_settime(timer_t id, int flags, const struct itimerspec *restrict timer,
                  struct itimerspec *restrict old)
{
    struct itimerspec sooner = {shorten(timer->it_interval), shorten(timer->it_value)};
    return NEXT(timer_settime)(id, flags, flags & TIMER_ABSTIME ? timer : &sooner, old);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
