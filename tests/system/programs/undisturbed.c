/* Threads in calls that a stop would cut short. It exits with 0 only if none of them noticed one.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define SIZE (1 << 20)

static int data[2], wake[2];
static atomic_int done, received;

static void expect(int held, const char *what)
{
    if (held)
        return;
    perror(what);
    exit(EXIT_FAILURE);
}

/* Its frame can be left only by the frame pointer, which /proc does not give. */
static __attribute__((noinline)) void *await_event(void *count)
{
    struct epoll_event *events = alloca(*(size_t *)count * sizeof(*events));
    int set = epoll_create1(0);

    epoll_ctl(set, EPOLL_CTL_ADD, wake[0], &(struct epoll_event){.events = EPOLLIN});
    expect(epoll_wait(set, events, 1, -1) == 1, "epoll_wait");
    return NULL;
}

static __attribute__((noinline)) void *write_much(void *size)
{
    expect(write(data[1], calloc(1, SIZE), *(size_t *)size) == SIZE, "write");
    return NULL;
}

static void count_signal(int number)
{
    received += number > 0;
}

static __attribute__((noinline)) void *signal_self(void *unused)
{
    int sent = 0;

    for (; !done; sent++)
        raise(SIGRTMIN);
    expect(sent == received, "signals");
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    static char bytes[SIZE];

    signal(SIGRTMIN, count_signal);
    expect(pipe(data) == 0 && pipe(wake) == 0, "pipe");
    pthread_create(&threads[0], NULL, await_event, &(size_t){4});
    pthread_create(&threads[1], NULL, write_much, &(size_t){SIZE});
    pthread_create(&threads[2], NULL, signal_self, NULL);
    expect(read(STDIN_FILENO, bytes, 1) == 0, "read");
    done = 1;
    close(wake[1]);
    for (ssize_t left = SIZE; left > 0;)
        left -= read(data[0], bytes, SIZE);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
