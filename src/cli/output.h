/* What every command's --json shares. */
#ifndef PENSTOCK_CLI_OUTPUT_H
#define PENSTOCK_CLI_OUTPUT_H

#include <json-c/json.h>

#define OUTPUT_JSON_STYLE \
    (JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

/* Prints and releases it. */
void output_json(json_object *json);

/* These give JSON's null for what is unknown: an empty text, a number below `least`. */
void output_put_text(json_object *object, const char *key, const char *text);
void output_put_number(json_object *object, const char *key, int64_t number, int64_t least);

#endif
