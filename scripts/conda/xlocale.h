/*
 * conda-forge builds PostgreSQL against an old glibc, so its c.h includes this header. glibc 2.26
 * moved the contents into locale.h.
 */
#include <locale.h>
