#include "pg/explain.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "pg/settings.h"
#include "pg/stream.h"

static const struct {
    Counter counter;
    const char *key;
    const char *label; /* in the text format */
} block_kinds[] = {
    {COUNT_BLOCKS_P2P, "Blocks P2P", "p2p"},
    {COUNT_BLOCKS_DIRECT, "Blocks Direct", "direct"},
    {COUNT_BLOCKS_PAGE_CACHE, "Blocks Page Cache", "page_cache"},
    {COUNT_BLOCKS_SHARED_BUFFERS, "Blocks Shared Buffers", "shared_buffers"},
    {COUNT_BLOCKS_CACHED, "Blocks Cached", "cached"},
    {COUNT_BLOCKS_SKIPPED, "Blocks Skipped", "skipped"},
};

static const char *device_used(const Counters *counters)
{
    if (counters->of[COUNT_CHUNKS_GPU] > 0)
        return device_name(PS_DEVICE_GPU);
    if (counters->of[COUNT_CHUNKS_CPU] > 0)
        return device_name(PS_DEVICE_CPU);
    return counters->of[COUNT_BLOCKS_SHARED_BUFFERS] > 0 ? "none" : stream_expected_device();
}

static void show_device_filter(CustomScan *plan, List *ancestors, ExplainState *output)
{
    List *context = set_deparse_context_plan(output->deparse_cxt, &plan->scan.plan, ancestors);
    Node *filter = (Node *)make_ands_explicit(plan->custom_exprs);

    ExplainPropertyText("Device Filter",
                        deparse_expression(filter, context, output->verbose, false), output);
}

static double gigabytes_per_second(const Counters *counters)
{
    uint64 blocks = 0;

    for (size_t i = 0; i < lengthof(block_kinds); i++)
        blocks += counters->of[block_kinds[i].counter];
    return (double)blocks * BLCKSZ * (double)counters->of[COUNT_PROCESSES] /
           (double)Max(counters->of[COUNT_ELAPSED_NS], 1);
}

static const char *bottleneck(const Counters *counters)
{
    if (counters->of[COUNT_WAIT_NS] <= counters->of[COUNT_ELAPSED_NS] / 2)
        return "backend";
    return counters->of[COUNT_READ_NS] > counters->of[COUNT_DEVICE_NS] ? "reads" : "device";
}

static void show_blocks_as_text(const Counters *counters, ExplainState *output)
{
    StringInfoData line;

    initStringInfo(&line);
    for (size_t i = 0; i < lengthof(block_kinds); i++)
        if (counters->of[block_kinds[i].counter] > 0)
            appendStringInfo(&line, "%s%s=" UINT64_FORMAT, line.len > 0 ? " " : "",
                             block_kinds[i].label, counters->of[block_kinds[i].counter]);
    if (line.len == 0)
        return;
    if (output->timing)
        appendStringInfo(&line, ", %.2f GB/s, mostly waiting for %s",
                         gigabytes_per_second(counters), bottleneck(counters));
    ExplainPropertyText("Blocks", line.data, output);
}

static void show_blocks_as_properties(const Counters *counters, ExplainState *output)
{
    for (size_t i = 0; i < lengthof(block_kinds); i++)
        ExplainPropertyUInteger(block_kinds[i].key, NULL, counters->of[block_kinds[i].counter],
                                output);
    if (output->timing) {
        ExplainPropertyFloat("Throughput", "GB/s", gigabytes_per_second(counters), 2, output);
        ExplainPropertyText("Mostly Waiting For", bottleneck(counters), output);
    }
}

static void show_rows(const char *key, uint64 rows, ExplainState *output)
{
    if (rows > 0 || output->format != EXPLAIN_FORMAT_TEXT)
        ExplainPropertyUInteger(key, NULL, rows, output);
}

void explain_scan(CustomScanState *node, const Counters *counters, List *ancestors,
                  ExplainState *output)
{
    CustomScan *plan = (CustomScan *)node->ss.ps.plan;

    ExplainPropertyText("Device", device_used(counters), output);
    if (plan->custom_exprs)
        show_device_filter(plan, ancestors, output);
    if (!output->analyze)
        return;
    show_rows("Rows Removed by Device Filter", counters->of[COUNT_ROWS_REMOVED], output);
    show_rows("Rows Rechecked", counters->of[COUNT_ROWS_RECHECKED], output);
    if (output->format == EXPLAIN_FORMAT_TEXT)
        show_blocks_as_text(counters, output);
    else
        show_blocks_as_properties(counters, output);
}
