/* Leaves MPI calls by longjmp() from an error handler and a signal handler, and jumps inside one.
 */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static jmp_buf escape;
static sigjmp_buf timeout;

/* NOLINTBEGIN(readability-non-const-parameter): MPI gives these their types */
static void leave_call(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    longjmp(escape, 1);
}

/* As an interpreter does that catches an error of its own. */
static void stay_in_call(MPI_Comm *comm, int *code, ...)
{
    jmp_buf inner;

    (void)code;
    if (!setjmp(inner))
        longjmp(inner, 1);
    MPI_Barrier(*comm);
}

/* Nothing tells this jump from one that leaves. */
static void seem_to_leave(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    if (!setjmp(escape))
        longjmp(escape, 1);
}
/* NOLINTEND(readability-non-const-parameter) */

static int seem_to_leave_finalize(MPI_Comm comm, int key, void *value, void *data)
{
    (void)value, (void)data;
    seem_to_leave(&comm, &key);
    return MPI_SUCCESS;
}

static void give_up(int number)
{
    siglongjmp(timeout, number);
}

static void fail_with(MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (!setjmp(escape))
        printf("%s\n", MPI_Send(NULL, 0, MPI_INT, 99, 0, MPI_COMM_WORLD) ? "returned" : "sent");
    else
        puts("jumped");
}

static __attribute__((noinline)) void meet_deeper(void)
{
    volatile char untouched[1 << 16];

    untouched[0] = 0;
    MPI_Bcast(NULL, untouched[0], MPI_INT, 0, MPI_COMM_WORLD);
}

/* The timer counts CPU time, which the rank only has once it spins in the call. */
static void time_out(void)
{
    signal(SIGVTALRM, give_up);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL);
    if (!sigsetjmp(timeout, 1))
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    int key;

    MPI_Init(&argc, &argv);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, seem_to_leave_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    fail_with(leave_call);
    meet_deeper();
    time_out();
    meet_deeper();
    fail_with(stay_in_call);
    fail_with(seem_to_leave);
    meet_deeper();
    return MPI_Finalize();
}
