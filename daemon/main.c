/* rankmond: reads the command line, and runs the daemon. */
#include "base/log.h"
#include "base/options.h"
#include "daemon/daemon.h"
#include "daemon/pin.h"

#include <signal.h>

int main(int argc, char **argv)
{
    struct daemon_flags flags = {0};
    const struct flag table[] = {
        {"config", 0, "FILE", "the configuration file", .text = &flags.config},
        {"collector", 0, "ADDRESS", "HOST[:7460] or a socket's path; several with commas",
         .text = &flags.collector},
        {"keys", 0, "DIR", "the folder with this node's key", .text = &flags.keys},
        {"node", 0, "NAME", "this node's name (default: the host name)", .text = &flags.node},
        {"interval", 0, "TIME", "between samples, from 10ms (default: 1s)",
         .text = &flags.interval},
        {"state", 0, "DIR", "where unsent samples wait", .text = &flags.state},
        {"sources", 0, "LIST", "such as cpu,memory,disk,net,load,tasks (default: all)",
         .text = &flags.sources},
        {"counters", 0, "LIST", "groups and events for the source perf (default: ipc)",
         .text = &flags.counters},
        {"counters-interval", 0, "TIME", "between reads of them (default: 5s)",
         .text = &flags.counters_interval},
        {"pin", 0, "CPUS", "run only on these CPUs, such as 0 or 0-1,64", .text = &flags.pin},
        {"agent-socket", 0, "ADDRESS", "where ranks' agents reach the daemon",
         .text = &flags.agent_socket},
        {"output", 0, "FILE", "append to this file, in place of a collector",
         .text = &flags.output},
        {"follow", 0, "PID", "this process's descendants are the only job", .text = &flags.follow},
        {"job-id", 0, "ID", "that job's id", .text = &flags.job_id},
        {"job-name", 0, "NAME", "that job's name (default: its id)", .text = &flags.job_name},
        {0}};
    const struct usage usage = {
        .command = "rankmond",
        .synopsis = "[OPTION...]",
        .summary = "Sample this node and its jobs, and send the samples to rankmon-collector.",
        .flags = table};
    AUTO(settings_free) struct settings settings = {.flags = &flags};
    struct error err;

    options_parse(&usage, argc, argv);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);

    if (config_load(flags.config, &settings.config, &err) == 0) {
        if (settings_settle(&settings, &err) < 0 ||
            (settings.pin && config_blame(&settings.config, CONFIG_DAEMON_PIN, flags.pin,
                                          pin_to(settings.pin, &err), &err) < 0))
            return options_wrong(&usage, "%s", err.text);
        if (daemon_run(&settings, &err) == 0)
            return EXIT_SUCCESS;
    }
    log_error("%s", err.text);
    return EXIT_FAILURE;
}
