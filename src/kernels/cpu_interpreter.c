/* The interpreter, compiled for each level of the CPU. */
#include "kernels/evaluate.h"

FOR_EACH_CPU_LEVEL
void cpu_run_steps(struct batch *restrict batch, uint32_t first, uint32_t end)
{
    run_steps(batch, first, end);
}
