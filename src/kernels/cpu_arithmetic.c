/* Checking each result for overflow keeps a loop from using vectors. These check the operands. */
#include "kernels/batch.h"
#include "kernels/op_numeric.h"

PS_FN uint32_t width_of(uint64_t magnitude)
{
    return 64 - (uint32_t)__builtin_clzll(magnitude | 1);
}

FOR_EACH_CPU_LEVEL
struct survey cpu_survey(const struct batch *batch, uint32_t reg, bool has_scale)
{
    const int64_t *bits = batch->registers->bits[reg];
    const int32_t *scales = batch->registers->aux[reg];
    const uint8_t *states = batch->registers->state[reg];
    uint32_t count = batch->count;
    uint64_t magnitudes = 0;
    int32_t in_any = 0;
    int32_t in_all = -1;
    uint8_t any_state = 0;

    FOR_LANES(lane, count)
        any_state |= states[lane];
    /* What is left in a lane that is not valid can only make this an overestimate. */
    FOR_LANES(lane, count)
        magnitudes |= (uint64_t)(bits[lane] ^ bits[lane] >> 63);
    if (has_scale)
        FOR_LANES(lane, count) {
            int32_t counts = -(int32_t)(!any_state || !states[lane]);

            in_any |= scales[lane] & counts;
            in_all &= scales[lane] | ~counts;
        }
    return (struct survey){width_of(magnitudes), in_any & ~in_all ? -1 : in_any, !any_state};
}

/* The operands are first multiplied by their factors. */
struct calculation {
    uint64_t a_factor;
    uint64_t b_factor;
    int32_t scale;
};

static bool plan_calculation(uint8_t opcode, struct survey a, struct survey b,
                             struct calculation *plan)
{
    if (a.scale < 0 || b.scale < 0)
        return false;
    if (opcode == PS_OP_MUL_DECIMAL || opcode == PS_OP_MUL_INT) {
        *plan = (struct calculation){1, 1, a.scale + b.scale};
        return plan->scale <= PS_MAX_SCALE && a.width + b.width < 63;
    }
    plan->scale = a.scale > b.scale ? a.scale : b.scale;
    plan->a_factor = (uint64_t)powers_of_ten[plan->scale - a.scale];
    plan->b_factor = (uint64_t)powers_of_ten[plan->scale - b.scale];
    return a.width + width_of(plan->a_factor) < 62 && b.width + width_of(plan->b_factor) < 62;
}

#define CALCULATE(result)                                           \
    FOR_LANES(lane, count) {                                        \
        uint64_t a = (uint64_t)registers->bits[step.args[0]][lane]; \
        uint64_t b = (uint64_t)registers->bits[step.args[1]][lane]; \
                                                                    \
        registers->bits[step.dst][lane] = (int64_t)(result);        \
    }

FOR_EACH_CPU_LEVEL
static void calculate(struct registers *registers, uint32_t count, struct ps_instruction step,
                      struct calculation plan)
{
    uint64_t b_factor = step.opcode == PS_OP_ADD_DECIMAL ? plan.b_factor : -plan.b_factor;

    if (step.opcode == PS_OP_MUL_DECIMAL || step.opcode == PS_OP_MUL_INT)
        CALCULATE(a * b)
    else if (step.opcode == PS_OP_CMP_DECIMAL)
        CALCULATE((step.imm & PS_ORDER((int64_t)(a * plan.a_factor + b * b_factor), 0)) != 0)
    else
        CALCULATE(a * plan.a_factor + b * b_factor)
    FOR_LANES(lane, count)
        registers->state[step.dst][lane] =
            registers->state[step.args[0]][lane] | registers->state[step.args[1]][lane];
    FOR_LANES(lane, count)
        registers->aux[step.dst][lane] = plan.scale;
}

bool cpu_calculate(struct batch *batch, struct ps_instruction step)
{
    bool on_decimals = step.opcode == PS_OP_ADD_DECIMAL || step.opcode == PS_OP_SUB_DECIMAL ||
                       step.opcode == PS_OP_MUL_DECIMAL || step.opcode == PS_OP_CMP_DECIMAL;
    struct calculation plan;

    if (!on_decimals && step.opcode != PS_OP_MUL_INT)
        return false;

    struct survey a = cpu_survey(batch, step.args[0], on_decimals);
    struct survey b = cpu_survey(batch, step.args[1], on_decimals);

    if (!plan_calculation(step.opcode, a, b, &plan) ||
        (!on_decimals && (int32_t)(a.width + b.width) + 1 >= step.imm))
        return false;
    calculate(batch->registers, batch->count, step, plan);
    return true;
}
