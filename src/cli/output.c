#include "cli/output.h"

#include <stdio.h>

void output_json(json_object *json)
{
    puts(json_object_to_json_string_ext(json, OUTPUT_JSON_STYLE));
    json_object_put(json);
}

void output_put_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text[0] ? json_object_new_string(text) : NULL);
}

void output_put_number(json_object *object, const char *key, int64_t number, int64_t least)
{
    json_object_object_add(object, key, number >= least ? json_object_new_int64(number) : NULL);
}
