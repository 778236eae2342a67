/* The interpreter, compiled for each level of the CPU. */
#include "kernels/evaluate.h"

/* `restrict` lets the compiler keep the batch's fields in registers across stores to its lanes. */
FOR_EACH_CPU_LEVEL
bool cpu_run_steps(struct batch *restrict batch, uint32_t first, uint32_t end)
{
    run_steps(batch, first, end);
    return true;
}
