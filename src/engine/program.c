#include "engine/program.h"

#include <stdlib.h>
#include <string.h>

#include "engine/host.h"

/* The place of a load in the list, or the place where it belongs. */
static uint32_t place_of(const struct program *program, const struct ps_instruction *load)
{
    uint32_t at = 0;

    while (at < program->load_count &&
           (program->loads[at].imm < load->imm ||
            (program->loads[at].imm == load->imm && program->loads[at].count < load->count)))
        at++;
    return at;
}

static void list_load(struct program *program, const struct ps_instruction *load)
{
    uint32_t at = place_of(program, load);
    struct ps_instruction *place = &program->loads[at];

    if (program->load_count > MAX_CACHED_COLUMNS ||
        (at < program->load_count && place->imm == load->imm && place->count == load->count))
        return;
    memmove(place + 1, place, (program->load_count++ - at) * sizeof(*place));
    *place = *load;
}

static void list_range(struct program *program, const struct ps_instruction *load,
                       const struct ps_instruction *filter)
{
    const struct ps_constant *bounds = &PS_CONSTANTS(program->code)[filter->imm];

    if (filter->args[0] == load->dst && program->range_count < MAX_RANGES)
        program->ranges[program->range_count++] = (struct range){
            load->slot, (uint32_t)bounds[0].aux, filter->count, bounds[0].bits, bounds[1].bits};
}

static void analyse(struct program *program)
{
    struct ps_instruction *steps = (struct ps_instruction *)PS_INSTRUCTIONS(program->code);
    uint32_t count = program->code->instruction_count;

    for (uint32_t i = 0; i < count; i++)
        if (steps[i].opcode == PS_OP_COLUMN)
            list_load(program, &steps[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (steps[i].opcode != PS_OP_COLUMN)
            continue;
        steps[i].slot = (uint8_t)place_of(program, &steps[i]);
        if (i + 1 < count && steps[i + 1].opcode == PS_OP_RANGE)
            list_range(program, &steps[i], &steps[i + 1]);
    }
}

struct program *program_copy(const void *bytes, size_t size, const char **problem)
{
    static _Atomic uint64_t last_id;
    struct program *program = host_allocate(sizeof(*program) + size + PS_READ_SLACK);

    memcpy(program->code, bytes, size);
    *problem = ps_program_validate(program->code, size);
    if (*problem) {
        free(program);
        return NULL;
    }
    program->references = 1;
    program->id = ++last_id;
    analyse(program);
    return program;
}

void program_release(struct program *program)
{
    if (program && --program->references == 0)
        free(program);
}
