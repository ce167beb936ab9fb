/* Re-execution, by Pan and Eigenmann's improved method (their Figure 4), in a forked child.
 * Page protection finds the modified input: a page is saved when it is first written. The first
 * pass preconditions the caches and fixes the window; then each version runs that window from the
 * restored state. A system call or a write to shared memory ends the window before it happens. */
#include "replay.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Addresses come from the kernel as numbers. NOLINTBEGIN(performance-no-int-to-ptr) */

enum { PAGE = 4096, MOST_PAGES = 16384, MOST_RANGES = 1024, STACK_BYTES = 1 << 17 };
/* About what saving a page costs; the first pass is allowed that much longer for each. */
enum { FAULT_NS = 6000 };
/* A pass that takes this many times the first, and LEAST_PATIENCE_US more, has hung. */
enum { PATIENCE = 40, LEAST_PATIENCE_US = 200000, FIRST_CALL_US = 10000000, GAP_US = 20000 };
enum { KERNEL_SA_RESTORER = 0x04000000 };

struct range {
    uintptr_t start, end;
    bool shared;
};

/* Lies in a mapping of its own, which is neither protected nor restored. */
struct replay {
    char stack[STACK_BYTES];
    char vector_registers[512];
    void *entry[5];
    struct control *control;
    uint64_t section, pass, version, window, calls, ns;
    uint64_t start_ticks, start_cpu_ns, first_pass_ns;
    uintptr_t stack_low, stack_high;
    char *stack_copy;
    size_t range_count, page_count;
    struct range ranges[MOST_RANGES];
    uintptr_t addresses[MOST_PAGES];
    char maps[1 << 18];
    _Alignas(PAGE) char pages[MOST_PAGES][PAGE];
};

static struct replay *replay;

SHARED _Noreturn void peak_section_switch(void *top, void (*function)(void));
SHARED void peak_section_sigreturn(void);
SHARED void peak_section_after_syscall(void);

static _Noreturn void leave(void)
{
    for (;;)
        call_kernel(SYS_exit_group, 0, 0, 0, 0);
}

static void must(long result)
{
    if (result < 0)
        leave();
}

static void copy(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

static uint64_t elapsed_ns(void)
{
    return (ticks() - replay->start_ticks) * replay->control->ns_per_tick >> SCALE_BITS;
}

static void save_page(uintptr_t address)
{
    if (replay->page_count == MOST_PAGES)
        leave();
    copy(replay->pages[replay->page_count], (void *)address, PAGE);
    replay->addresses[replay->page_count++] = address;
    must(call_kernel(SYS_mprotect, (long)address, PAGE, PROT_READ | PROT_WRITE, 0));
}

static void limit_cpu_time(uint64_t us)
{
    struct itimerval timer = {{0, 0}, {(long)(us / 1000000), (long)(us % 1000000)}};
    must(call_kernel(SYS_setitimer, ITIMER_PROF, (long)&timer, 0, 0));
}

static _Noreturn void next_pass(void)
{
    struct control *control = replay->control;
    const struct orders *orders = &control->orders[replay->section];
    if (replay->pass == 0) {
        replay->window = replay->calls;
        replay->first_pass_ns = elapsed_ns();
    }
    /* Before a version is chosen, or it would be blamed for a limit that was set for another pass.
     */
    limit_cpu_time(LEAST_PATIENCE_US + PATIENCE * replay->first_pass_ns / 1000);
    do {
        if (replay->window == 0 || replay->pass == orders->versions)
            leave();
        replay->version = version_at(control, orders, orders->turn, replay->pass++);
    } while (control->failed[replay->version]);

    for (size_t i = 0; i < replay->page_count; i++)
        copy((void *)replay->addresses[i], replay->pages[i], PAGE);
    copy((void *)replay->stack_low, replay->stack_copy, replay->stack_high - replay->stack_low);
    replay->calls = replay->ns = 0;
    replay->start_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    replay->start_ticks = ticks();
    __asm__ volatile("fxrstor %0" : : "m"(replay->vector_registers));
    __builtin_longjmp(replay->entry, 1);
}

static _Noreturn void end_pass(void)
{
    peak_section_switch(replay->stack + STACK_BYTES, next_pass);
}

void peak_section_replayed(uint64_t ns)
{
    const struct orders *orders = &replay->control->orders[replay->section];
    replay->calls++;
    replay->ns += ns;
    if (replay->pass == 0 && replay->calls == 1) /* the next call may be far off */
        limit_cpu_time(GAP_US + 2 * ns / 1000);
    if (replay->pass == 0 ? elapsed_ns() < orders->window_ns + FAULT_NS * replay->page_count
                          : replay->calls < replay->window)
        return;
    uint64_t wall_ns = elapsed_ns();
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - replay->start_cpu_ns;
    struct record *record =
        replay->pass > 0 ? peak_section_record(replay->control, replay->section, 0) : NULL;
    if (record) {
        /* Time given to another process is taken out, if it can have fallen inside the section. */
        uint64_t away_ns = !orders->cpu_clock && wall_ns > cpu_ns ? wall_ns - cpu_ns : 0;
        record->version = replay->version;
        record->placement = placement_at(replay->control, orders->turn);
        record->ns = replay->ns - (away_ns < replay->ns ? away_ns : 0);
        record->turn_calls = replay->calls;
    }
    end_pass();
}

static const struct range *range_of(uintptr_t address)
{
    for (size_t i = 0; i < replay->range_count; i++)
        if (address >= replay->ranges[i].start && address < replay->ranges[i].end)
            return &replay->ranges[i];
    return NULL;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    uintptr_t address = (uintptr_t)info->si_addr;
    const struct range *range = number == SIGSEGV ? range_of(address) : NULL;
    if (range && !range->shared) {
        save_page(address & -(uintptr_t)PAGE);
        return;
    }
    if (replay->pass > 0 && number != SIGSYS && !range)
        replay->control->failed[replay->version] = (uint64_t)number;
    end_pass();
}

static uintptr_t read_hex(const char **text)
{
    uintptr_t value = 0;
    for (; **text != '-' && **text != ' '; ++*text)
        value = value * 16 + (uintptr_t)(**text <= '9' ? **text - '0' : **text - 'a' + 10);
    ++*text;
    return value;
}

/* A child maps its code afresh, a fault at a time, and the first pass touches only the host's. */
static void touch_pages(uintptr_t start, uintptr_t end)
{
    for (uintptr_t page = start; page < end; page += PAGE)
        (void)*(volatile const char *)page;
}

/* Lists the writable mappings, the stack apart, and maps the versions' code and constants. */
static void read_maps(void)
{
    long file = call_kernel(SYS_open, (long)"/proc/self/maps", O_RDONLY, 0, 0), size = 0, got = 0;
    do {
        size += got;
        long room = (long)sizeof replay->maps - 1 - size;
        got = room > 0 ? call_kernel(SYS_read, file, (long)(replay->maps + size), room, 0) : -1;
        must(got);
    } while (got > 0);
    uintptr_t code = (uintptr_t)touch_pages, code_end = 0;
    for (const char *text = replay->maps; *text; text++) {
        uintptr_t start = read_hex(&text), end = read_hex(&text);
        bool writable = text[1] == 'w', shared = text[3] == 's';
        if (code >= start && code < end)
            code_end = end;
        if (start && text[0] == 'r' && !writable && (end == code_end || start == code_end))
            touch_pages(start, end);
        while (*text != '\n')
            text++;
        if (replay->stack_low >= start && replay->stack_low < end) {
            must(text[-1] == ']' && text[-2] == 'k' ? 0 : -1); /* [stack], and not a coroutine's */
            replay->stack_high = end;
        } else if (writable && start != (uintptr_t)replay && start != (uintptr_t)replay->control) {
            must(replay->range_count < MOST_RANGES ? 0 : -1);
            replay->ranges[replay->range_count++] = (struct range){start, end, shared};
        }
    }
}

static void protect(uintptr_t start, uintptr_t end)
{
    if (start < end)
        must(call_kernel(SYS_mprotect, (long)start, (long)(end - start), PROT_READ, 0));
}

static void protect_memory(void)
{
    /* The kernel writes to the thread's control block when it pleases, and cannot take a fault. */
    uintptr_t low = thread_pointer() & -(uintptr_t)PAGE, high = low + 2 * (uintptr_t)PAGE;
    for (uintptr_t page = low; page < high; page += PAGE)
        if (range_of(page) && !range_of(page)->shared)
            save_page(page);
    for (size_t i = 0; i < replay->range_count; i++) {
        const struct range *range = &replay->ranges[i];
        protect(range->start, range->shared || range->end < low ? range->end : low);
        protect(range->start > high ? range->start : high, range->end);
    }
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF};
    stack_t stack = {.ss_sp = replay->stack, .ss_size = STACK_BYTES};
    uintptr_t action[] = {(uintptr_t)on_signal,
                          SA_SIGINFO | SA_ONSTACK | SA_NODEFER | KERNEL_SA_RESTORER,
                          (uintptr_t)peak_section_sigreturn, 0};
    uint64_t blocked = UINT64_MAX; /* the program's own handlers never run here */
    must(call_kernel(SYS_sigaltstack, (long)&stack, 0, 0, 0));
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        must(call_kernel(SYS_rt_sigaction, numbers[i], (long)action, 0, sizeof blocked));
        blocked &= ~((uint64_t)1 << (numbers[i] - 1));
    }
    must(call_kernel(SYS_rt_sigprocmask, SIG_SETMASK, (long)&blocked, 0, sizeof blocked));
}

static void forbid_system_calls(void)
{
    uint64_t allowed = (uintptr_t)peak_section_after_syscall;
    uint32_t caller = offsetof(struct seccomp_data, instruction_pointer);
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, caller),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)allowed, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, caller + 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)(allowed >> 32), 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_TRAP),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    must(call_kernel(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0));
    /* Without SPEC_ALLOW some kernels turn off speculation, which would change the timings. */
    must(call_kernel(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                     (long)&program, 0));
}

/* Not inlined, so that its caller's whole frame lies in the saved part of the stack. */
static __attribute__((noinline)) void prepare_child(void)
{
    replay->stack_low = (uintptr_t)__builtin_frame_address(0);
    read_maps();
    size_t bytes = replay->stack_high - replay->stack_low;
    replay->stack_copy = map_memory(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (!replay->stack_copy)
        leave();
    copy(replay->stack_copy, (void *)replay->stack_low, bytes);
    catch_signals();
    protect_memory();
    forbid_system_calls();
    limit_cpu_time(FIRST_CALL_US);
    replay->start_ticks = ticks();
}

int peak_section_replay(struct control *control, uint64_t section)
{
    /* A child that sends no signal when it ends is invisible to the program's own wait(). */
    long child = call_kernel(SYS_clone, 0, 0, 0, 0);
    if (child != 0) {
        while (child > 0 && call_kernel(SYS_wait4, child, 0, __WALL, 0) == -EINTR)
            continue;
        return -1;
    }
    must(call_kernel(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0));
    /* Shared, so that the kernel does not merge it with a neighbour. */
    replay = map_memory(sizeof *replay, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (!replay)
        leave();
    replay->control = control;
    replay->section = section;
    __asm__ volatile("fxsave %0" : "=m"(replay->vector_registers));
    if (__builtin_setjmp(replay->entry) == 0)
        prepare_child();
    return (int)replay->version;
}

/* NOLINTEND(performance-no-int-to-ptr) */
