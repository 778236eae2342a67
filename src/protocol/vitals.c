#include "protocol/vitals.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEXT_OF(...) #__VA_ARGS__

const char *ps_version(void)
{
    static const size_t sizes[] = {
        sizeof(struct ps_greeting), sizeof(struct ps_request), sizeof(struct ps_reply),
        sizeof(struct ps_arena),    sizeof(struct ps_program), sizeof(struct ps_vitals),
        PS_REQUEST_TYPES,           PS_OPCODE_COUNT,           PS_ACCUMULATOR_KINDS};
    static char version[32];
    uint32_t digest = 0;

    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
        digest = digest * 131 + (uint32_t)sizes[i];
    for (const char *next = PS_OPERATORS(TEXT_OF); *next; next++)
        digest = digest * 131 + (uint8_t)next[0];
    snprintf(version, sizeof(version), "%d.%08x", PS_PROTOCOL_VERSION, digest);
    return version;
}

struct ps_thread_status ps_thread_status(pid_t thread)
{
    struct ps_thread_status status = {.state = 'X'};
    unsigned long user = 0;
    unsigned long system = 0;
    char text[512];

    snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", thread, thread);

    FILE *file = fopen(text, "re");
    if (!file)
        return status;
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);

    /* The name before this may contain anything. */
    const char *fields = strrchr(text, ')');
    if (fields)
        sscanf(fields, ") %c %d %*d %*d %*d %*d %*u %*u %*u %*u %*u %lu %lu", &status.state,
               &status.parent, &user, &system);
    status.cpu_ms = (user + system) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    return status;
}
