/* rankmon view: serves a run folder until it is told to stop. */
#include "base/log.h"
#include "base/options.h"
#include "cli/commands.h"
#include "cli/import.h"
#include "cli/run-folder.h"

#include <netinet/in.h>
#include <signal.h>

/* Gives the socket, and the port that it got if `*port` is 0. */
static int listen_on(int *port)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)*port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof(address);

    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -errno;
    *port = ntohs(address.sin_port);
    return TAKE_FD(fd);
}

/* `wanted` is -1 for the usual port or else any. */
static int view(const char *folder, int wanted, struct error *err)
{
    AUTO(service_close) struct service collector = NO_SERVICE;
    int port = wanted < 0 ? HTTP_PORT_DEFAULT : wanted;
    AUTO_CLOSE int fd = listen_on(&port);
    sigset_t ends;
    int r;

    if (fd == -EADDRINUSE && wanted < 0) {
        port = 0;
        fd = listen_on(&port);
    }
    if (fd < 0)
        return error_system(err, fd, "cannot listen on port %d of 127.0.0.1", port);

    r = run_folder_recover(folder, err);
    if (r < 0)
        return r;
    import_run_folder(folder);

    sigemptyset(&ends);
    sigaddset(&ends, SIGINT);
    sigaddset(&ends, SIGTERM);
    sigaddset(&ends, SIGHUP);
    sigaddset(&ends, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ends, NULL);
    r = run_folder_serve(folder, fd, &collector, err);
    if (r < 0)
        return r;

    printf("http://127.0.0.1:%d/\n", port);
    fflush(stdout);
    log_info("serving %s until Ctrl-C; open that URL in a browser, from another host after "
             "'ssh -L %d:127.0.0.1:%d THIS-HOST'",
             folder, port, port);
    for (siginfo_t info = {0}; !info.si_signo;) {
        if (sigwaitinfo(&ends, &info) == SIGCHLD &&
            (info.si_pid != collector.pid || info.si_code == CLD_STOPPED ||
             info.si_code == CLD_CONTINUED))
            info.si_signo = 0;
    }
    return service_stop(&collector, err);
}

int command_view(int argc, char **argv)
{
    const char *port_text = NULL;
    const struct flag flags[] = {
        {"port", 0, "PORT", "this port, 0 for any (default 7461 if it is free)",
         .text = &port_text},
        {0},
    };
    const struct usage usage = {
        .command = "rankmon view",
        .synopsis = "[OPTION...] DIR",
        .summary = "Serve the page and API of the run folder DIR on loopback, and print the URL.",
        .flags = flags,
        .operands_least = 1,
        .operands_most = 1,
    };
    int first = options_parse(&usage, argc, argv);
    int64_t port = -1;
    struct error err;

    if (port_text && text_to_integer(port_text, 0, UINT16_MAX, &port) < 0)
        return options_wrong(&usage, "--port: '%s' is not a number from 0 to 65535", port_text);
    if (view(argv[first], (int)port, &err) < 0) {
        log_error("%s", err.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
