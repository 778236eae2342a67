/* Quantities as people type them. Each returns false if the text is not one. */
#ifndef PENSTOCK_CLI_UNITS_H
#define PENSTOCK_CLI_UNITS_H

/* "64k", "64KB", "1 MiB", "0.5m" or "8192". As in PostgreSQL, a kB is 1024 bytes. */
bool units_parse_bytes(const char *text, double *bytes);

/* "500ms", "2 s", "1min", or a number of seconds. */
bool units_parse_seconds(const char *text, double *seconds);

bool units_parse_count(const char *text, double *count);

#endif
