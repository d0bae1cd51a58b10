/* A longjmp() that has nothing to do with the call that another context has left open. */
#include "check-cases.h"

#include <setjmp.h>
#include <ucontext.h>

#define STACK_SIZE (1 << 18)

static ucontext_t first, second;

/* It overwrites the frames of earlier calls. */
static __attribute__((noinline)) void jump_on_the_spot(void)
{
    static jmp_buf spot;
    char frames[STACK_SIZE / 4];

    explicit_bzero(frames, sizeof(frames));
    if (!setjmp(spot))
        longjmp(spot, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI gives it its type */
static void leave_call(MPI_Comm *failed UNUSED, int *code UNUSED, ...)
{
    setcontext(&first);
}

CASE(abandoned_call)
{
    static volatile bool called;
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(leave_call, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    getcontext(&first);
    if (!called) {
        called = true;
        SEND(NULL, 0, MPI_INT, size);
    }
    jump_on_the_spot();
}

static int yield(MPI_Comm freed UNUSED, int key UNUSED, void *value UNUSED, void *data UNUSED)
{
    return swapcontext(&first, &second);
}

CASE(suspended_call)
{
    static char stack[STACK_SIZE];
    int key;

    getcontext(&second);
    second.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    second.uc_link = &first;
    makecontext(&second, jump_on_the_spot, 0);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, yield, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    EXPECT(MPI_Comm_free(&comm) == MPI_SUCCESS);
}
