/* Rows of the table of subcommands. */
#if defined PART_COMMAND_PROTOTYPES /* int command_x(int argc, char **argv); */
int command_slow_nodes(int argc, char **argv);

#elif defined PART_COMMANDS /* {"x", command_x, "summary"}, */
{"slow-nodes", command_slow_nodes, "list the nodes on which jobs are slowed again and again"},

#endif
