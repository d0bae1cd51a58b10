/* Rows of the table of subcommands. */
#if defined PART_COMMAND_PROTOTYPES /* int command_x(int argc, char **argv); */
int command_report(int argc, char **argv);

#elif defined PART_COMMANDS /* {"x", command_x, "summary"}, */
{"report", command_report, "where a job's time went, and why"},

#endif
