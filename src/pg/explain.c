#include "pg/explain.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg/link.h"
#include "pg/scan.h"
#include "pg/settings.h"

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

static const char *device_used(Relation table, const Counters *counters)
{
    if (counters->of[COUNT_CHUNKS_GPU] > 0)
        return device_name(PS_DEVICE_GPU);
    if (counters->of[COUNT_CHUNKS_CPU] > 0)
        return device_name(PS_DEVICE_CPU);
    return counters->of[COUNT_BLOCKS_SHARED_BUFFERS] > 0 ? "none" : link_expected_device(table);
}

static char *deparse(Node *expression, Plan *plan, bool qualified, List *ancestors,
                     ExplainState *output)
{
    return deparse_expression(expression,
                              set_deparse_context_plan(output->deparse_cxt, plan, ancestors),
                              qualified || output->verbose, false);
}

/* It reveals the hardware. */
static void show_route(Relation table, ExplainState *output)
{
    Route route;

    if (!output->verbose || !has_privs_of_role(GetUserId(), ROLE_PG_MONITOR) ||
        !link_describe_route(table, &route))
        return;
    ExplainPropertyText("Device Route", route.way.path, output);
    ExplainPropertyText("Device Route Reason", route.way.reason, output);
}

static void show_device(CustomScanState *node, const Counters *counters, List *ancestors,
                        ExplainState *output)
{
    CustomScan *plan = (CustomScan *)node->ss.ps.plan;

    ExplainPropertyText("Device", device_used(node->ss.ss_currentRelation, counters), output);
    show_route(node->ss.ss_currentRelation, output);
    if (plan->custom_exprs)
        ExplainPropertyText("Device Filter",
                            deparse((Node *)make_ands_explicit(plan->custom_exprs),
                                    &plan->scan.plan, false, ancestors, output),
                            output);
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

static void show_work(const Counters *counters, ExplainState *output)
{
    if (!output->analyze)
        return;
    show_rows("Rows Removed by Device Filter", counters->of[COUNT_ROWS_REMOVED], output);
    show_rows("Rows Rechecked", counters->of[COUNT_ROWS_RECHECKED], output);
    if (counters->of[COUNT_CHUNKS_GPU] > 0 && counters->of[COUNT_CHUNKS_CPU] > 0) {
        ExplainPropertyUInteger("Chunks on GPU", NULL, counters->of[COUNT_CHUNKS_GPU], output);
        ExplainPropertyUInteger("Chunks on CPU", NULL, counters->of[COUNT_CHUNKS_CPU], output);
    }
    if (output->format == EXPLAIN_FORMAT_TEXT)
        show_blocks_as_text(counters, output);
    else
        show_blocks_as_properties(counters, output);
}

void explain_scan(CustomScanState *node, const Counters *counters, List *ancestors,
                  ExplainState *output)
{
    show_device(node, counters, ancestors, output);
    show_work(counters, output);
}

static char *describe_join(const Stage *stage, List *ancestors, ExplainState *output)
{
    static const char *const kinds[] = {
        [JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_SEMI] = "Semi", [JOIN_ANTI] = "Anti"};
    HashJoin *join = (HashJoin *)stage->join->js.ps.plan;
    Plan *plan = &join->join.plan;
    List *conditions = list_concat_copy(join->hashclauses, join->join.joinqual);
    StringInfoData text;

    initStringInfo(&text);
    appendStringInfo(
        &text, "%s on %s", kinds[join->join.jointype],
        deparse((Node *)make_ands_explicit(conditions), plan, true, ancestors, output));
    if (plan->qual)
        appendStringInfo(
            &text, " where %s",
            deparse((Node *)make_ands_explicit(plan->qual), plan, true, ancestors, output));
    if (output->analyze)
        appendStringInfo(&text, " (inner rows=" UINT64_FORMAT ", rows=" UINT64_FORMAT ")",
                         stage->inner_rows, stage->rows_out);
    return text.data;
}

/* In the order in which they run: those that build an inner side come before its join. */
static List *describe_joins(const Pipeline *pipeline, List *ancestors, ExplainState *output)
{
    List *joins = NIL;
    ListCell *cell;

    foreach(cell, pipeline->stages) {
        const Stage *stage = lfirst(cell);

        if (stage->inner_pipeline)
            joins = list_concat(joins, describe_joins(stage->inner_pipeline, ancestors, output));
        joins = lappend(joins, describe_join(stage, ancestors, output));
    }
    return joins;
}

static void show_joins(const Pipeline *pipeline, List *ancestors, ExplainState *output)
{
    List *joins = describe_joins(pipeline, ancestors, output);
    ListCell *cell;

    if (output->format == EXPLAIN_FORMAT_TEXT)
        foreach(cell, joins)
            ExplainPropertyText("Device Join", lfirst(cell), output);
    else if (joins)
        ExplainPropertyList("Device Joins", joins, output);
}

static void show_table(const Pipeline *pipeline, ExplainState *output)
{
    Oid table = RelationGetRelid(((Leaf *)linitial(pipeline->leaves))->scan->ss.ss_currentRelation);

    if (IsA(pipeline->source, AppendState)) {
        const Append *append = (const Append *)pipeline->source->plan;

        table = rt_fetch(bms_next_member(append->apprelids, -1), output->rtable)->relid;
    }
    ExplainPropertyText("Device Table", get_rel_name(table), output);
    if (IsA(pipeline->source, AppendState))
        ExplainPropertyInteger("Device Partitions", NULL, list_length(pipeline->leaves), output);
}

void explain_pipeline(const Pipeline *pipeline, int top_n, List *ancestors, ExplainState *output)
{
    CustomScanState *first = ((Leaf *)linitial(pipeline->leaves))->scan;
    Counters total = {{0}};
    ListCell *cell;

    foreach(cell, pipeline->leaves) {
        Counters counters = scan_counters(((Leaf *)lfirst(cell))->scan);

        for (int i = 0; i < ALL_COUNTERS; i++)
            total.of[i] += counters.of[i];
    }
    total.of[COUNT_PROCESSES] = 1;

    show_table(pipeline, output);
    show_device(first, &total, ancestors, output);
    show_joins(pipeline, ancestors, output);
    if (pipeline->threshold)
        ExplainPropertyInteger("Device Top-N", NULL, top_n, output);
    show_work(&total, output);
}
