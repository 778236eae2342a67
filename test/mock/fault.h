/*
 * The mocks misbehave as the file "mock_fault" in the data directory says: "FUNCTION ACTION N".
 * Each time, they add a line to "mock_hits".
 */
#ifndef PENSTOCK_TEST_MOCK_FAULT_H
#define PENSTOCK_TEST_MOCK_FAULT_H

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void note_hit(const char *function)
{
    FILE *hits = fopen("mock_hits", "ae");

    if (hits) {
        fprintf(hits, "%s\n", function);
        fclose(hits);
    }
}

/* Actions: "return" N; "sleep" or "spin" for N seconds, once; "crash". */
static int fault(const char *function)
{
    char named[64] = "";
    char action[16] = "";
    int number = 0;
    FILE *file = fopen("mock_fault", "re");

    if (!file)
        return 0;

    int fields = fscanf(file, "%63s %15s %d", named, action, &number);
    fclose(file);
    if (fields < 2 || strcmp(named, function) != 0)
        return 0;
    note_hit(function);
    if (strcmp(action, "return") == 0)
        return number;
    if (strcmp(action, "crash") == 0) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (unlink("mock_fault") < 0)
        return 0;
    if (strcmp(action, "sleep") == 0)
        sleep((unsigned)number);
    else
        for (time_t end = time(NULL) + number; time(NULL) <= end;)
            ;
    return 0;
}

#endif
