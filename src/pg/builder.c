#include "pg/builder.h"

#include "access/htup_details.h"
#include "access/tupmacs.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/float.h"

#include "pg/compat.h"
#include "pg/streamline.h"

void builder_init(Builder *builder)
{
    builder->header = (struct ps_program){.utf8 = GetDatabaseEncoding() == PG_UTF8};
    initStringInfo(&builder->instructions);
    initStringInfo(&builder->constants);
    initStringInfo(&builder->data);
}

void builder_add_instruction(Builder *builder, struct ps_instruction instruction)
{
    appendBinaryStringInfo(&builder->instructions, (char *)&instruction, sizeof(instruction));
}

static int instruction_count(const Builder *builder)
{
    return builder->instructions.len / (int)sizeof(struct ps_instruction);
}

static int constant_count(const Builder *builder)
{
    return builder->constants.len / (int)sizeof(struct ps_constant);
}

bool builder_fits(const Builder *builder)
{
    return instruction_count(builder) <= PS_MAX_INSTRUCTIONS &&
           (Size)builder->instructions.len + builder->constants.len + builder->data.len <=
               PS_MAX_PROGRAM_BYTES;
}

/* Returns the offset of the bytes within the data section. */
static uint32 add_data(Builder *builder, const void *bytes, Size length)
{
    while (builder->data.len % MAXIMUM_ALIGNOF != 0)
        appendStringInfoChar(&builder->data, 0);

    uint32 offset = (uint32)builder->data.len;
    /* Enough of an oversized value to fail builder_fits(). */
    appendBinaryStringInfo(&builder->data, bytes, (int)Min(length, PS_MAX_PROGRAM_BYTES + 1));
    return offset;
}

static int64 int_of(const Const *value)
{
    return value_as_int(value->constvalue, value->constlen);
}

static double float_of(const Const *value)
{
    return value_as_float(value->constvalue, value->constlen);
}

static Bytes bytes_of(const Const *value, bool unpadded)
{
    return value_as_bytes(value->constvalue, value->constlen, unpadded);
}

static int add_constant(Builder *builder, const Const *value, enum ps_class value_class,
                        bool unpadded)
{
    struct ps_constant constant = {.value_class = (uint8)value_class};

    if (!value || value->constisnull) {
        constant.state = value ? PS_NULL : PS_UNDECIDED;
    } else if (value_class == PS_INT) {
        constant.bits = int_of(value);
    } else if (value_class == PS_FLOAT) {
        double number = float_of(value);

        memcpy(&constant.bits, &number, sizeof(number));
    } else if (value_class == PS_DECIMAL) {
        constant.state = value_as_decimal(value->constvalue, &constant.bits, &constant.aux)
                             ? PS_VALID
                             : PS_UNDECIDED;
    } else {
        Bytes bytes = bytes_of(value, unpadded);

        constant.bits = add_data(builder, bytes.data, (Size)bytes.length);
        constant.aux = bytes.length;
    }
    appendBinaryStringInfo(&builder->constants, (char *)&constant, sizeof(constant));
    return constant_count(builder) - 1;
}

int builder_add_constant(Builder *builder, const Const *value, enum ps_class value_class)
{
    return add_constant(builder, value, value_class, false);
}

int builder_add_bounds(Builder *builder, int64 low, int64 high, int scale)
{
    struct ps_constant bound = {.aux = Max(scale, 0),
                                .value_class = scale < 0 ? PS_INT : PS_DECIMAL};
    struct ps_constant bounds[] = {bound, bound};

    bounds[0].bits = low;
    bounds[1].bits = high;
    appendBinaryStringInfo(&builder->constants, (char *)bounds, sizeof(bounds));
    return constant_count(builder) - 2;
}

typedef struct SetOrder {
    enum ps_class value_class;
    bool unpadded;
} SetOrder;

static int compare_members(const void *left, const void *right, void *argument)
{
    const SetOrder *order = argument;
    const Const *a = lfirst((const ListCell *)left);
    const Const *b = lfirst((const ListCell *)right);

    if (order->value_class == PS_INT)
        return (int_of(a) > int_of(b)) - (int_of(a) < int_of(b));
    if (order->value_class == PS_FLOAT)
        return float8_cmp_internal(float_of(a), float_of(b));
    if (order->value_class == PS_NUMERIC)
        return DatumGetInt32(DirectFunctionCall2(numeric_cmp, a->constvalue, b->constvalue));

    Bytes x = bytes_of(a, order->unpadded);
    Bytes y = bytes_of(b, order->unpadded);
    int difference = memcmp(x.data, y.data, (Size)Min(x.length, y.length));
    return difference != 0 ? difference : x.length - y.length;
}

int builder_add_set(Builder *builder, List *values, enum ps_class value_class, bool unpadded)
{
    SetOrder order = {value_class, unpadded};
    int first = constant_count(builder);
    ListCell *cell;

    if (values)
        qsort_arg(list_head(values), (Size)list_length(values), sizeof(ListCell), compare_members,
                  &order);
    foreach(cell, values)
        if (builder_fits(builder))
            add_constant(builder, lfirst(cell), value_class, unpadded);
    return first;
}

uint8 attribute_align_mask(Form_pg_attribute attribute)
{
    return (uint8)(att_align_nominal(1, attribute->attalign) - 1);
}

static void add_missing_value(Builder *builder, TupleDesc descriptor, int index,
                              struct ps_attribute *to)
{
    Form_pg_attribute attribute = TupleDescAttr(descriptor, index);
    bool is_null;
    Datum value = getmissingattr(descriptor, index + 1, &is_null);
    Datum stored = 0;

    if (is_null)
        return;
    to->missing_bytes = (uint32)datumGetSize(value, attribute->attbyval, attribute->attlen);
    if (attribute->attbyval)
        store_att_byval(&stored, value, attribute->attlen);
    to->missing_offset = add_data(
        builder, attribute->attbyval ? (void *)&stored : DatumGetPointer(value), to->missing_bytes);
}

/* The attributes up to the last that is used. */
static struct ps_attribute *describe_attributes(Builder *builder, TupleDesc descriptor,
                                                const uint8 *outputs, struct ps_program *header)
{
    struct ps_attribute *attributes = palloc0((Size)descriptor->natts * sizeof(*attributes));
    bool *loaded = palloc0((Size)descriptor->natts);
    const struct ps_instruction *steps = (struct ps_instruction *)builder->instructions.data;

    for (int i = 0; i < instruction_count(builder); i++)
        if (steps[i].opcode == PS_OP_COLUMN)
            loaded[steps[i].imm] = true;
    for (int i = 0; i < descriptor->natts; i++) {
        attributes[i].length = TupleDescAttr(descriptor, i)->attlen;
        attributes[i].align_mask = attribute_align_mask(TupleDescAttr(descriptor, i));
        attributes[i].output = outputs ? outputs[i] : PS_OUTPUT_NEVER;
        if (!loaded[i] && attributes[i].output == PS_OUTPUT_NEVER)
            continue;
        add_missing_value(builder, descriptor, i, &attributes[i]);
        header->attribute_count = (uint32)i + 1;
        header->output_columns[0] += attributes[i].output == PS_OUTPUT_ALWAYS;
        header->output_columns[1] += attributes[i].output != PS_OUTPUT_NEVER;
    }
    return attributes;
}

/* Makes offsets into the data section relative to the program. */
static void relocate(Builder *builder, struct ps_attribute *attributes, uint32 attribute_count,
                     uint32 data_offset)
{
    struct ps_constant *constants = (struct ps_constant *)builder->constants.data;

    for (uint32 i = 0; i < attribute_count; i++)
        attributes[i].missing_offset += data_offset;
    for (int i = 0; i < constant_count(builder); i++)
        if (constants[i].value_class == PS_BYTES || constants[i].value_class == PS_NUMERIC)
            constants[i].bits += data_offset;
}

struct ps_program *builder_finish(Builder *builder, TupleDesc descriptor, const uint8 *outputs)
{
    struct ps_program header = builder->header;
    struct ps_attribute *attributes = describe_attributes(builder, descriptor, outputs, &header);
    uint32 attribute_bytes = header.attribute_count * (uint32)sizeof(*attributes);
    StringInfoData program;

    if (!builder_fits(builder))
        return NULL;
    streamline(builder);
    header.instruction_count = (uint32)instruction_count(builder);
    header.constant_count = (uint32)constant_count(builder);
    header.instructions_offset = (uint32)sizeof(header) + attribute_bytes;
    header.constants_offset = header.instructions_offset + (uint32)builder->instructions.len;

    uint32 data_offset = header.constants_offset + (uint32)builder->constants.len;
    header.bytes = data_offset + (uint32)builder->data.len;
    if (header.bytes > PS_MAX_PROGRAM_BYTES)
        return NULL;
    relocate(builder, attributes, header.attribute_count, data_offset);

    initStringInfo(&program);
    appendBinaryStringInfo(&program, (char *)&header, sizeof(header));
    appendBinaryStringInfo(&program, (char *)attributes, (int)attribute_bytes);
    appendBinaryStringInfo(&program, builder->instructions.data, builder->instructions.len);
    appendBinaryStringInfo(&program, builder->constants.data, builder->constants.len);
    appendBinaryStringInfo(&program, builder->data.data, builder->data.len);
    return (struct ps_program *)program.data;
}
