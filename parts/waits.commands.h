/* Rows of the table of subcommands. */
#if defined PART_COMMAND_PROTOTYPES /* int command_x(int argc, char **argv); */
int command_stacks(int argc, char **argv);

#elif defined PART_COMMANDS /* {"x", command_x, "summary"}, */
{"stacks", command_stacks, "show where each thread of a running job is"},

#endif
