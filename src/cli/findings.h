/* What the doctor has to say: a sentence for each finding, and a remedy where there is one. */
#ifndef PENSTOCK_CLI_FINDINGS_H
#define PENSTOCK_CLI_FINDINGS_H

#include <json-c/json.h>

#include "storage/phrase.h"

#define EXIT_WARNING 1
#define EXIT_MISSING 3

enum finding_level {
    FINDING_OK,
    FINDING_NOTE,
    FINDING_WARNING, /* it works, but more slowly than it could */
    FINDING_MISSING, /* a prerequisite */
};

struct finding {
    enum finding_level level;
    const char *check; /* a stable name, for scripts */
    struct phrase text, remedy;
};

struct findings {
    unsigned count;
    struct finding *at;
};

/* Neither text has a full stop; `remedy` may be empty. A repeat is dropped. */
void findings_add(struct findings *findings, enum finding_level level, const char *check,
                  struct phrase text, const char *remedy);

int findings_status(const struct findings *findings);
void findings_print(const struct findings *findings);
json_object *findings_to_json(const struct findings *findings);

/* Wraps `text` in the findings' layout. */
void findings_print_paragraph(const char *label, const char *text);

#endif
