#include "pg/sink.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/aggregate.h"
#include "pg/compat.h"
#include "pg/compile.h"

#define ANY_SCALE (-2) /* of NULL */

typedef struct Column {
    Aggregate *aggregate; /* or NULL */
    int cell;
    int16 length;
} Column;

static int shared_scale(int a, int b)
{
    return a == ANY_SCALE ? b : b == ANY_SCALE || a == b ? a : -1;
}

static int scale_of(const Expr *expression);

static int scale_of_call(Oid oid, const List *arguments)
{
    const DeviceFunction *function = device_function(oid);
    uint8 opcode = function ? function->opcode : PS_OP_NONE;

    if (opcode == PS_OP_INT_TO_DECIMAL)
        return 0;
    if (opcode == PS_OP_NEG_DECIMAL || opcode == PS_OP_ABS_DECIMAL)
        return scale_of(linitial(arguments));
    if (opcode != PS_OP_ADD_DECIMAL && opcode != PS_OP_SUB_DECIMAL && opcode != PS_OP_MUL_DECIMAL)
        return -1;

    int a = scale_of(linitial(arguments));
    int b = scale_of(lsecond(arguments));
    return a < 0 || b < 0 ? -1 : opcode == PS_OP_MUL_DECIMAL ? a + b : Max(a, b);
}

static int scale_of(const Expr *expression)
{
    const CaseExpr *choice = (const CaseExpr *)expression;
    const Const *constant = (const Const *)expression;
    ListCell *cell;
    int64 mantissa;
    int32 scale;

    switch (nodeTag(expression)) {
    case T_Var:
        return compile_fixed_scale((const Var *)expression);
    case T_RelabelType:
        return scale_of(((const RelabelType *)expression)->arg);
    case T_Const:
        if (constant->constisnull)
            return ANY_SCALE;
        return value_as_decimal(constant->constvalue, &mantissa, &scale) ? scale : -1;
    case T_OpExpr:
        return scale_of_call(get_opcode(((const OpExpr *)expression)->opno),
                             ((const OpExpr *)expression)->args);
    case T_FuncExpr:
        return scale_of_call(((const FuncExpr *)expression)->funcid,
                             ((const FuncExpr *)expression)->args);
    case T_CaseExpr:
        scale = scale_of(choice->defresult);
        foreach(cell, choice->args)
            scale = shared_scale(scale, scale_of(lfirst_node(CaseWhen, cell)->result));
        return scale;
    default:
        return -1;
    }
}

int operand_fixed_scale(const Expr *expression)
{
    int scale = scale_of(expression);

    return scale >= 0 && scale <= PS_MAX_SCALE ? scale : -1;
}

bool operand_for_order(Operand *operand, Expr *expression, Oid sort_operator, bool *descending)
{
    const DeviceFunction *function = device_function(get_opcode(sort_operator));
    Oid collation = exprCollation((Node *)expression);

    if (!function || (function->imm != PS_LT && function->imm != PS_GT) ||
        (function->prepare[0] && function->prepare[0] != PS_OP_TRIM_PADDING) ||
        (function->collation == COLLATION_BYTEWISE &&
         (!OidIsValid(collation) || !compat_collation_is_bytewise(collation))))
        return false;
    *descending = function->imm == PS_GT;

    switch (function->opcode) {
    case PS_OP_CMP_INT:
        *operand = (Operand){.expression = expression, PS_INT};
        return true;
    case PS_OP_CMP_FLOAT:
        *operand = (Operand){.expression = expression, PS_FLOAT, {PS_OP_FLOAT_KEY}, 0};
        return true;
    case PS_OP_CMP_BYTES:
        *operand = (Operand){
            .expression = expression, PS_BYTES, {function->prepare[0], PS_OP_BYTES_KEY}, 0};
        return true;
    case PS_OP_CMP_NUMERIC:
        *operand = (Operand){.expression = expression,
                             PS_DECIMAL,
                             {PS_OP_MANTISSA},
                             operand_fixed_scale(expression)};
        if (operand->imm < 0)
            operand->steps[0] = PS_OP_DECIMAL_KEY;
        return true;
    default:
        return false;
    }
}

enum ps_class operand_compile(const Operand *operand, Builder *builder, const Constants *constants,
                              int dst)
{
    enum ps_class value_class = operand->value_class;
    const Var *column = (const Var *)operand->expression;

    if (get_typlen(exprType((Node *)operand->expression)) < PS_VARLENA)
        return PS_NONE;
    /* The cache keeps such a column as scaled integers. */
    if (value_class == PS_NONE && !operand->is_stored && IsA(column, Var) &&
        compile_fixed_scale(column) >= 0)
        value_class = PS_DECIMAL;
    if (compile_value(builder, operand->expression, constants, dst, &value_class) ||
        (operand->is_stored &&
         value_class != compile_column_class(exprType((Node *)operand->expression))))
        return PS_NONE;
    for (size_t i = 0; i < lengthof(operand->steps); i++) {
        if (operand->steps[i] == PS_OP_NONE)
            continue;
        builder_add_instruction(builder, (struct ps_instruction){.opcode = operand->steps[i],
                                                                 .dst = (uint8)dst,
                                                                 .args = {(uint8)dst, (uint8)dst},
                                                                 .imm = operand->imm});
        value_class = ps_signatures[operand->steps[i]].result;
    }
    return value_class;
}

static int add_register(Sink *sink, Operand operand)
{
    if (sink->format.register_count == PS_REGISTERS) {
        sink->is_impossible = true;
        return 0;
    }
    sink->operands[sink->format.register_count] = operand;
    return sink->format.register_count++;
}

static bool same_operand(const Operand *a, const Operand *b)
{
    return a->value_class == b->value_class && memcmp(a->steps, b->steps, sizeof(a->steps)) == 0 &&
           a->imm == b->imm && equal(a->expression, b->expression);
}

int sink_add_accumulator(Sink *sink, enum ps_accumulator_kind kind, Operand operand)
{
    struct ps_sink *format = &sink->format;
    int reg = format->cell_count;

    while (reg < format->register_count && !same_operand(&sink->operands[reg], &operand))
        reg++;
    if (reg == format->register_count)
        reg = add_register(sink, operand);
    for (int i = 0; i < format->accumulator_count; i++)
        if (format->accumulators[i].kind == kind && format->accumulators[i].reg == reg)
            return format->accumulators[i].word;

    int word = format->word_count;
    if (format->accumulator_count == PS_MAX_ACCUMULATORS ||
        word + PS_ACCUMULATOR_WORDS(kind) > PS_MAX_WORDS) {
        sink->is_impossible = true;
        return 0;
    }
    format->accumulators[format->accumulator_count++] =
        (struct ps_accumulator){(uint8)kind, (uint8)reg, (uint16)word};
    format->word_count += PS_ACCUMULATOR_WORDS(kind);
    return word;
}

Sink *sink_create(enum ps_sink_kind kind, List *keys, List *expressions)
{
    Sink *sink = palloc0(sizeof(Sink));
    ListCell *cell;
    ListCell *column_cell;

    sink->format.kind = (uint8)kind;
    foreach(cell, keys)
        add_register(sink, *(Operand *)lfirst(cell));
    foreach(cell, expressions) {
        Column *column = palloc0(sizeof(Column));

        column->length = get_typlen(exprType(lfirst(cell)));
        if (!IsA(lfirst(cell), Aggref))
            column->cell = add_register(sink, (Operand){.expression = lfirst(cell)});
        sink->columns = lappend(sink->columns, column);
    }
    sink->format.cell_count = sink->format.register_count;

    forboth(cell, expressions, column_cell, sink->columns) {
        Column *column = lfirst(column_cell);

        if (IsA(lfirst(cell), Aggref)) {
            column->aggregate = aggregate_create(sink, lfirst(cell), expressions);
            sink->is_impossible |= !column->aggregate;
        }
    }
    return sink;
}

bool sink_compile(Sink *sink, Builder *builder, const Constants *constants)
{
    for (int reg = 0; reg < sink->format.register_count && !sink->is_impossible; reg++) {
        sink->format.classes[reg] = operand_compile(&sink->operands[reg], builder, constants, reg);
        if (sink->format.classes[reg] == PS_NONE)
            return false;
    }
    builder_add_instruction(builder, (struct ps_instruction){.opcode = PS_OP_SINK});
    builder->header.sink = sink->format;
    return !sink->is_impossible;
}

bool sink_is_possible(enum ps_sink_kind kind, List *expressions)
{
    Constants *constants = constants_create(NULL);
    Builder builder;

    builder_init(&builder);
    expressions = (List *)constants_extract(constants, (Expr *)expressions);
    return sink_compile(sink_create(kind, NIL, expressions), &builder, constants);
}

struct ps_table_shape sink_layout(const Sink *sink, int key_count)
{
    bool grouped = sink->format.kind == PS_SINK_GROUP;

    return (struct ps_table_shape){.cell_count = sink->format.cell_count,
                                   .key_count =
                                       grouped ? sink->format.cell_count : (uint16)key_count,
                                   .word_count = sink->format.word_count,
                                   .is_grouped = grouped};
}

static Datum cell_datum(const struct ps_cell *cell, enum ps_class value_class, int length,
                        const char *strings)
{
    if (!cell->is_string)
        return value_from_word(value_class, cell->bits, cell->aux, length);
    return value_from_bytes(
        (Bytes){cell->aux <= PS_INLINE_BYTES ? (const char *)&cell->bits : strings + cell->bits,
                cell->aux},
        length);
}

static const uint64 *record_words(const Sink *sink, const uint8 *record)
{
    return (const uint64 *)(record + sizeof(struct ps_record) +
                            sink->format.cell_count * sizeof(struct ps_cell));
}

bool sink_is_precise(const Sink *sink, const uint8 *records, uint32 count, Size record_bytes)
{
    ListCell *cell;

    foreach(cell, sink->columns) {
        const Aggregate *aggregate = ((Column *)lfirst(cell))->aggregate;

        for (uint32 i = 0; aggregate && i < count; i++)
            if (!aggregate_is_precise(aggregate, record_words(sink, records + i * record_bytes)))
                return false;
    }
    return true;
}

void sink_store_record(const Sink *sink, const uint8 *record, const char *strings,
                       TupleTableSlot *slot)
{
    const struct ps_cell *cells = (const struct ps_cell *)(record + sizeof(struct ps_record));
    const uint64 *words = record_words(sink, record);

    ExecClearTuple(slot);
    for (int i = 0; i < list_length(sink->columns); i++) {
        const Column *column = list_nth(sink->columns, i);
        const struct ps_cell *cell = &cells[column->cell];

        if (column->aggregate) {
            slot->tts_values[i] = aggregate_state(column->aggregate, words, &slot->tts_isnull[i]);
        } else {
            slot->tts_isnull[i] = cell->state != PS_VALID;
            slot->tts_values[i] = cell->state ? 0
                                              : cell_datum(cell, sink->format.classes[column->cell],
                                                           column->length, strings);
        }
    }
    ExecStoreVirtualTuple(slot);
}

bool sink_rank_record(const Sink *sink, const uint8 *record, int column, int64 *rank)
{
    const struct ps_cell *cells = (const struct ps_cell *)(record + sizeof(struct ps_record));

    if (sink->format.kind == PS_SINK_GROUP)
        return aggregate_rank(((Column *)list_nth(sink->columns, column))->aggregate,
                              record_words(sink, record), rank);
    *rank = cells[0].bits;
    return cells[0].state == PS_VALID;
}

int sink_rank_scale(const Sink *sink, int column)
{
    return aggregate_rank_scale(((Column *)list_nth(sink->columns, column))->aggregate);
}
