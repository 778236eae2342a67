/* The socket that backends connect to. One thread turns their requests into tasks. */
#ifndef PENSTOCK_ENGINE_SERVER_H
#define PENSTOCK_ENGINE_SERVER_H

#include "protocol/message.h"

/* Serves until standard input closes. `engine` holds what never changes in a greeting. */
void server_run(const char *socket_path, const struct ps_greeting *engine);

#endif
