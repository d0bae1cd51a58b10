/* Rows of the table of subcommands. */
#if defined PART_COMMAND_PROTOTYPES /* int command_x(int argc, char **argv); */
int command_top(int argc, char **argv);
#elif defined PART_COMMANDS /* {"x", command_x, "summary"}, */
{"top", command_top, "watch nodes, jobs, ranks and threads live"},
#endif
