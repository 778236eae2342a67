/* The subcommands of `penstock`. Each gets its own name as argv[0], and returns the exit status. */
#ifndef PENSTOCK_CLI_COMMANDS_H
#define PENSTOCK_CLI_COMMANDS_H

#define EXIT_USAGE 2

int command_doctor(int argc, char **argv);
int command_topology(int argc, char **argv);
int command_map(int argc, char **argv);
int command_bandwidth(int argc, char **argv);
int command_register(int argc, char **argv);

#endif
