/* Copies a thread's registers and stack, from /proc where that will do, and else by ptrace. */
#include "sampler/thread-copy.h"

#include "base/clock.h"
#include "base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#define NO_SYSTEM_CALL (-1)
#define SYSCALL_TEXT_SIZE 256

struct copy {
    pid_t pid;
    pid_t tid;
    uint64_t registers[REGISTER_COUNT]; /* as in struct snapshot */
    uint8_t *stack;
    size_t room;
    size_t size;
    int result;
};

/* The calls that go on after a stop as if there had been none. A transfer might end early. */
static const long resumed_calls[] = {
    NO_SYSTEM_CALL,  SYS_futex,  SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
    SYS_pselect6,    SYS_wait4,  SYS_waitid,    SYS_rt_sigsuspend,   SYS_restart_syscall,
    SYS_sched_yield,
#if defined(__x86_64__)
    SYS_poll,        SYS_select, SYS_pause,     SYS_epoll_wait,      SYS_epoll_pwait,
#endif
};

#if defined(__x86_64__)
enum {
    PLACE_SP = 7,
    PLACE_PC = 8
};

#define RESTART_UNLESS_HANDLED 514 /* the kernel's ERESTARTNOHAND */

static long take_registers(struct copy *copy)
{
    struct user_regs_struct r;

    if (ptrace(PTRACE_GETREGS, copy->tid, NULL, &r) < 0)
        return -1;
    const uint64_t ordered[] = {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                                r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};

    memcpy(copy->registers, ordered, sizeof(ordered));
    /* A few calls, epoll_wait among them, would fail for the stop alone. */
    if ((long long)r.orig_rax < 0 || (long long)r.rax != -EINTR || r.orig_rax == SYS_close ||
        r.orig_rax == SYS_connect)
        return 0;
    r.rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
    return ptrace(PTRACE_SETREGS, copy->tid, NULL, &r);
}
#else
enum {
    PLACE_SP = 31,
    PLACE_PC = 32
};

/* On arm64 the kernel has them in the order that is wanted. */
static long take_registers(struct copy *copy)
{
    struct iovec place = {copy->registers, sizeof(copy->registers)};

    return ptrace(PTRACE_GETREGSET, copy->tid, (long)NT_PRSTATUS, &place);
}
#endif

static void take_stack(struct copy *copy)
{
    struct iovec to = {copy->stack, copy->room};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process */
    struct iovec from = {(void *)(uintptr_t)copy->registers[PLACE_SP], copy->room};
    ssize_t size = process_vm_readv(copy->tid, &to, 1, &from, 1, 0);

    copy->size = (size_t)MAX(size, 0);
}

static int read_call(const struct copy *copy, char text[SYSCALL_TEXT_SIZE])
{
    char path[64];
    AUTO_CLOSE int fd = -1;
    ssize_t size;

    snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", copy->pid, copy->tid);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    size = fd < 0 ? -1 : read(fd, text, SYSCALL_TEXT_SIZE - 1);
    text[MAX(size, 0)] = '\0';
    return size > 0 && !text_after(text, "running") ? 0 : -EAGAIN;
}

/* The file ends with the stack pointer and the PC, and gives no other register. */
static int copy_sleeping(struct copy *copy, long *call)
{
    char before[SYSCALL_TEXT_SIZE], after[SYSCALL_TEXT_SIZE], *at;
    int r = read_call(copy, before);

    if (r < 0)
        return r;
    memset(copy->registers, 0, sizeof(copy->registers));
    *call = strtol(before, &at, 10);
    while (*at == ' ' && at[1] == '0') {
        copy->registers[PLACE_SP] = copy->registers[PLACE_PC];
        copy->registers[PLACE_PC] = strtoull(at, &at, 16);
    }
    take_stack(copy);
    return read_call(copy, after) == 0 && text_equal(before, after) ? 0 : -EAGAIN;
}

static int await_stop(pid_t tid, int *status)
{
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + THREAD_STOP_WAIT;
    pid_t found;

    while ((found = waitpid(tid, status, __WALL | WNOHANG)) == 0) {
        if (clock_now(CLOCK_MONOTONIC) > deadline)
            return -ETIMEDOUT;
        nanosleep(&(struct timespec){0, THREAD_STOP_POLL}, NULL);
    }
    return found < 0 || !WIFSTOPPED(*status) ? -ESRCH : 0;
}

static void *copy_stopped(void *data)
{
    struct copy *copy = data;
    int status = 0;

    if (ptrace(PTRACE_SEIZE, copy->tid, NULL, NULL) < 0 ||
        ptrace(PTRACE_INTERRUPT, copy->tid, NULL, NULL) < 0)
        copy->result = error_code(errno);
    else
        copy->result = await_stop(copy->tid, &status);
    if (copy->result < 0)
        return NULL;
    if (take_registers(copy) < 0)
        copy->result = error_code(errno);
    else
        take_stack(copy);
    /* It may have stopped for a signal of its own, which it must still get. */
    ptrace(PTRACE_DETACH, copy->tid, NULL, (long)(status >> 16 ? 0 : WSTOPSIG(status)));
    return NULL;
}

static bool may_stop(long call)
{
    for (size_t i = 0; i < COUNT_OF(resumed_calls); i++) {
        if (call == resumed_calls[i])
            return true;
    }
    return false;
}

static void unwind_copy(struct space *space, const struct copy *copy, struct thread_stack *stack)
{
    stack->count = unwind(space, &(struct snapshot){copy->registers, copy->stack, copy->size},
                          stack->sites, THREAD_FRAMES_MAX, &stack->whole);
    /* A link register that is not known reads as the root's mark. */
    stack->whole &= stack->count > 1;
}

static int unwind_within(struct space *space, struct copy *copy, char state,
                         struct thread_stack *stack)
{
    long call = NO_SYSTEM_CALL;
    pthread_t tracer;
    int r;

    if (copy_sleeping(copy, &call) == 0) {
        unwind_copy(space, copy, stack);
        if (stack->whole || state == 'D')
            return 0;
    }
    if (stack->count > 0 && !may_stop(call))
        return 0;
    r = -pthread_create(&tracer, NULL, copy_stopped, copy);
    if (r == 0) {
        pthread_join(tracer, NULL);
        r = copy->result;
    }
    if (r == 0)
        unwind_copy(space, copy, stack);
    return stack->count > 0 ? 0 : r;
}

int thread_unwind(struct space *space, pid_t tid, char state, struct thread_stack *stack,
                  struct error *err)
{
    AUTO_FREE uint8_t *memory = malloc(THREAD_STACK_MAX);
    struct copy copy = {space->pid, tid, .stack = memory, .room = THREAD_STACK_USUAL};
    int r;

    if (!memory)
        return error_memory(err);
    if (!unwind_register_mask())
        return error_set(err, ENOTSUP, "stacks can be read only on x86-64 and arm64");
    stack->count = 0;
    r = unwind_within(space, &copy, state, stack);
    if (r == 0 && !stack->whole && copy.size == copy.room) {
        copy.room = THREAD_STACK_MAX;
        r = unwind_within(space, &copy, state, stack);
    }
    if (r == -EPERM || r == -EACCES)
        return error_set(err, r,
                         "tracing it is not permitted; ask as its owner or as root, detach any "
                         "debugger, and see that kernel.yama.ptrace_scope is 0");
    if (r == -ETIMEDOUT)
        return error_set(err, r, "it stays inside the kernel; try again");
    return r < 0 ? error_system(err, r, "it cannot be read") : 0;
}
