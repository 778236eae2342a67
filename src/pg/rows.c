#include "pg/rows.h"

#include "access/sysattr.h"
#include "access/tupmacs.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"

#include "pg/builder.h"
#include "pg/compat.h"

static void mark_columns(uint8 *outputs, TupleDesc descriptor, List *expressions, Index relid,
                         enum ps_output output)
{
    Bitmapset *used = NULL;

    pull_varattnos((Node *)expressions, relid, &used);

    bool whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, used);
    for (int i = 0; i < descriptor->natts; i++)
        if (!TupleDescAttr(descriptor, i)->attisdropped &&
            (whole_row || bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used)))
            outputs[i] = (uint8)output;
}

static void list_columns(RowFormat *format, TupleDesc descriptor, bool recheck)
{
    RowColumn *columns = palloc((Size)descriptor->natts * sizeof(RowColumn));
    int count = 0;

    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (format->outputs[i] >= (recheck ? PS_OUTPUT_ON_RECHECK : PS_OUTPUT_ALWAYS))
            columns[count++] = (RowColumn){(int16)i, attribute->attlen,
                                           attribute_align_mask(attribute), attribute->attbyval};
    }
    format->columns[recheck] = columns;
    format->column_count[recheck] = count;
}

void rows_init(RowFormat *format, const CustomScan *plan, TupleTableSlot *slot, List **tuple_table)
{
    TupleDesc descriptor = slot->tts_tupleDescriptor;
    Index relid = plan->scan.scanrelid;

    format->outputs = palloc0((Size)descriptor->natts);
    mark_columns(format->outputs, descriptor, plan->custom_exprs, relid, PS_OUTPUT_ON_RECHECK);
    mark_columns(format->outputs, descriptor, plan->scan.plan.qual, relid, PS_OUTPUT_ALWAYS);
    mark_columns(format->outputs, descriptor, plan->scan.plan.targetlist, relid, PS_OUTPUT_ALWAYS);
    list_columns(format, descriptor, false);
    list_columns(format, descriptor, true);
    format->heap_slot = ExecAllocTableSlot(tuple_table, descriptor, &TTSOpsHeapTuple);
    memset(slot->tts_isnull, true, (Size)descriptor->natts);
}

const uint8 *rows_store_result(const RowFormat *format, const uint8 *row, TupleTableSlot *slot)
{
    bool recheck = ((const struct ps_row_header *)row)->recheck;
    const RowColumn *columns = format->columns[recheck];
    int count = format->column_count[recheck];
    const uint8 *nulls = row + PS_ROW_NULLS_OFFSET;
    Size at = PS_ROW_NULLS_OFFSET + (Size)(count + 7) / 8;

    ExecClearTuple(slot);
    for (int i = 0; i < count; i++) {
        RowColumn column = columns[i];
        bool is_null = nulls[i >> 3] >> (i & 7) & 1;

        slot->tts_isnull[column.index] = is_null;
        if (is_null)
            continue;
        if (column.length > 0 || !VARATT_NOT_PAD_BYTE(row + at))
            at = (at + column.align_mask) & ~(Size)column.align_mask;
        slot->tts_values[column.index] = fetch_att(row + at, column.by_value, column.length);
        at += column.length > 0 ? (Size)column.length : VARSIZE_ANY(row + at);
    }
    ExecStoreVirtualTuple(slot);
    return row + TYPEALIGN(PS_ROW_ALIGN, at);
}

void rows_store_tuple(const RowFormat *format, HeapTuple tuple, TupleTableSlot *slot)
{
    const RowColumn *columns = format->columns[true];
    int count = format->column_count[true];

    ExecClearTuple(slot);
    ExecStoreHeapTuple(tuple, format->heap_slot, false);
    if (count > 0)
        slot_getsomeattrs(format->heap_slot, columns[count - 1].index + 1);
    for (int i = 0; i < count; i++) {
        int index = columns[i].index;

        slot->tts_values[index] = format->heap_slot->tts_values[index];
        slot->tts_isnull[index] = format->heap_slot->tts_isnull[index];
    }
    ExecStoreVirtualTuple(slot);
}
