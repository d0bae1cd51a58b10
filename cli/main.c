/* rankmon: finds the subcommand. */
#include "base/log.h"
#include "base/options.h"
#include "cli/commands.h"

#include <fcntl.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "run a command, and leave its trace and samples in a folder"},
    {"env", command_env, "print shell lines that give later MPI jobs their mpi_time"},
    {"finish", command_finish, "make the results of a run that was cut short"},
    {"view", command_view, "serve a run folder's API on loopback"},
    {"profile", command_profile, "show the routines, call graph and messages of a trace"},
    {"attach", command_attach, "add counter tracks to a trace"},
    {"convert", command_convert, "write a trace, or a part of it, as OTF2 or JSON"},
    {"import", command_import, "put a trace beside its job in the collector"},
    {"query", command_query, "print the samples of tracks"},
    {"tracks", command_tracks, "list the tracks"},
    {"nodes", command_nodes, "list the nodes"},
    {"jobs", command_jobs, "list the jobs, or the ranks of one"},
    {"tasks", command_tasks, "list a node's processes, LWPs and kernel threads"},
    {"doctor", command_doctor, "check the collector and the nodes, and say what to change"},
    {"token", command_token, "make, list and revoke tokens for browsers and scrapers"},
    {"key", command_key, "make, rotate and revoke the keys of nodes"},
    {"remove-node", command_remove_node, "remove a node and its samples from the store"},
    {"delete-job", command_delete_job, "delete a job from the store"},
    {"report", command_report, "where a job's time went, and why"},
    {"stacks", command_stacks, "show where each thread of a running job is"},
    {"slow-nodes", command_slow_nodes, "list the nodes on which jobs are slowed again and again"},
    {"top", command_top, "watch nodes, jobs, ranks and threads live"},
};

static void print_help(FILE *to)
{
    fputs("Usage: rankmon COMMAND [ARGUMENT...]\n\n"
          "Put a job's MPI calls and its nodes' counters on one clock.\n\n",
          to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-12s %s\n", commands[i].name, commands[i].summary);
    fputs("\n'rankmon COMMAND --help' says more, and 'rankmon --version' gives the version.\n", to);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help"))
        print_help(stdout);
    else if (text_equal(argv[1], "--version"))
        puts("rankmon " PACKAGE_VERSION);
    else
        return options_wrong(&(struct usage){.command = "rankmon"}, "unknown %s '%s'",
                             argv[1][0] == '-' ? "flag" : "command", argv[1]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    int status;

    /* A closed standard stream must not be taken by a socket. `run` passes it on closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) < 0)
            return EXIT_FAILURE;
    }
    status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        log_error("cannot write the output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
