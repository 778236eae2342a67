#include "cli/findings.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/output.h"

#define LABEL_COLUMNS 9
#define TEXT_COLUMNS 88

static const char *const level_names[] = {"ok", "note", "warning", "missing"};

void findings_add(struct findings *findings, enum finding_level level, const char *check,
                  struct phrase text, const char *remedy)
{
    phrase_add(&text, ".");
    for (unsigned i = 0; i < findings->count; i++)
        if (strcmp(findings->at[i].text.text, text.text) == 0)
            return;
    findings->at = reallocarray(findings->at, findings->count + 1, sizeof(*findings->at));
    if (!findings->at)
        err(EXIT_USAGE, "cannot keep the findings");
    findings->at[findings->count++] =
        (struct finding){level, check, text, phrase_of("%s%s", remedy, remedy[0] ? "." : "")};
}

int findings_status(const struct findings *findings)
{
    int status = EXIT_SUCCESS;

    for (unsigned i = 0; i < findings->count; i++) {
        if (findings->at[i].level == FINDING_MISSING)
            return EXIT_MISSING;
        if (findings->at[i].level == FINDING_WARNING)
            status = EXIT_WARNING;
    }
    return status;
}

void findings_print_paragraph(const char *label, const char *text)
{
    do {
        size_t length = strlen(text);

        if (length > TEXT_COLUMNS) {
            const char *space = memrchr(text, ' ', TEXT_COLUMNS + 1);

            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        printf("%-*s%.*s\n", LABEL_COLUMNS, label, (int)length, text);
        text += length + strspn(text + length, " ");
        label = "";
    } while (*text);
}

void findings_print(const struct findings *findings)
{
    for (unsigned i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->at[i];

        findings_print_paragraph(level_names[finding->level], finding->text.text);
        if (finding->remedy.text[0])
            findings_print_paragraph("", phrase_of("Remedy: %s", finding->remedy.text).text);
    }
}

json_object *findings_to_json(const struct findings *findings)
{
    json_object *array = json_object_new_array();

    for (unsigned i = 0; i < findings->count; i++) {
        json_object *object = json_object_new_object();

        output_put_text(object, "level", level_names[findings->at[i].level]);
        output_put_text(object, "check", findings->at[i].check);
        output_put_text(object, "text", findings->at[i].text.text);
        output_put_text(object, "remedy", findings->at[i].remedy.text);
        json_object_array_add(array, object);
    }
    return array;
}
