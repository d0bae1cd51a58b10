/* The subcommands. argv[0] is the subcommand's name, and the result is the exit status. */
#pragma once

#include "cli/attach.h"

int command_convert(int argc, char **argv);
int command_delete_job(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_env(int argc, char **argv);
int command_finish(int argc, char **argv);
int command_import(int argc, char **argv);
int command_jobs(int argc, char **argv);
int command_key(int argc, char **argv);
int command_nodes(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_query(int argc, char **argv);
int command_remove_node(int argc, char **argv);
int command_run(int argc, char **argv);
int command_tasks(int argc, char **argv);
int command_token(int argc, char **argv);
int command_tracks(int argc, char **argv);
int command_view(int argc, char **argv);
int command_report(int argc, char **argv);
int command_stacks(int argc, char **argv);
int command_slow_nodes(int argc, char **argv);
int command_top(int argc, char **argv);
