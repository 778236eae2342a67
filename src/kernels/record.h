/* A table's records and cells: reading, writing, hashing and comparing them. */
#ifndef PENSTOCK_KERNELS_RECORD_H
#define PENSTOCK_KERNELS_RECORD_H

#include "kernels/key_bitmap.h"
#include "kernels/op_text.h"

PS_FN struct ps_record *record_at(const struct table *table, uint32_t number)
{
    return (struct ps_record *)(table->records + (uint64_t)(number - 1) * table->record_bytes);
}

PS_FN struct ps_cell *record_cells(const struct table *table, uint32_t number)
{
    return (struct ps_cell *)(record_at(table, number) + 1);
}

PS_FN uint64_t *record_words(const struct table *table, uint32_t number)
{
    return (uint64_t *)(record_cells(table, number) + table->shape.cell_count);
}

PS_FN bool is_string_class(int value_class)
{
    return value_class == PS_BYTES || value_class == PS_NUMERIC;
}

/* The backend writes cells too, so what one points to is checked. */
PS_FN struct value cell_value(const struct table *table, const struct ps_cell *cell, bool is_string)
{
    uint32_t length = (uint32_t)cell->aux;

    if (cell->state)
        return null_value();
    if (!is_string)
        return make_value(cell->bits, cell->aux, PS_VALID);
    if (length <= PS_INLINE_BYTES)
        return bytes_value((const uint8_t *)&cell->bits, length);
    if ((uint64_t)(uint32_t)cell->bits + length > table->shape.string_capacity)
        return undecided();
    return bytes_value(table->strings + (uint32_t)cell->bits, length);
}

/* The first `length` bytes of a word, for a length up to 8. */
PS_FN uint64_t load_partial(const uint8_t *at, int32_t length)
{
    uint64_t word = 0;

    if (PS_LANES > 1) /* the CPU can load at any alignment */
        return length >= 8 ? load64(at) : load64(at) & ((1ull << 8 * length) - 1);
    for (int32_t i = 0; i < length && i < 8; i++)
        word |= (uint64_t)at[i] << 8 * i;
    return word;
}

/* A register's value as a cell holds it, but with a long string still at its address. */
PS_FN struct value cell_form(struct value value, int value_class)
{
    if (value.state)
        return null_value();
    if (is_string_class(value_class) && value.aux <= PS_INLINE_BYTES)
        value.bits = (int64_t)load_partial(bytes_of(value), value.aux);
    else if (value_class == PS_INT || value_class == PS_FLOAT)
        value.aux = 0;
    return value;
}

PS_FN uint32_t long_string_bytes(struct value form, int value_class)
{
    return is_string_class(value_class) && form.aux > PS_INLINE_BYTES ? (uint32_t)form.aux : 0;
}

PS_FN uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

PS_FN uint64_t hash_form(uint64_t hash, struct value form, int value_class)
{
    if (!long_string_bytes(form, value_class))
        return hash_word(hash + form.state, (uint64_t)form.bits);
    for (int32_t i = 0; i < form.aux; i += 8)
        hash = hash_word(hash, load_partial(bytes_of(form) + i, form.aux - i));
    return hash;
}

PS_FN uint32_t hash_finish(uint64_t hash)
{
    return (uint32_t)(hash_word(hash, 0) >> 32);
}

/* Of a key that is one integer. */
PS_FN uint32_t hash_of_integer(int64_t key)
{
    return hash_finish(hash_form(0, int_value(key), PS_INT));
}

PS_FN bool cell_holds(const struct table *table, const struct ps_cell *cell, struct value form,
                      int value_class)
{
    if (cell->state != form.state || cell->aux != form.aux)
        return false;
    if (!long_string_bytes(form, value_class))
        return cell->bits == form.bits;

    struct value held = cell_value(table, cell, true);
    return !held.state && compare_bytes(held, form) == PS_EQ;
}

/* Returns the offset after the string that it has put at `string_offset`, if any. */
PS_FN uint32_t cell_store(const struct table *table, struct ps_cell *cell, struct value form,
                          int value_class, uint32_t string_offset)
{
    uint32_t length = long_string_bytes(form, value_class);
    struct ps_cell stored = {length ? string_offset : form.bits,
                             form.aux,
                             form.state,
                             is_string_class(value_class),
                             {0, 0}};

    if (length)
        PS_COPY(table->strings + string_offset, bytes_of(form), length);
    *cell = stored;
    return string_offset + length;
}

PS_FN void table_fail(const struct table *table, uint32_t reason)
{
    atomic_or32(&table->counters->failures, reason);
}

/* Takes `amount` of a counter's capacity and sets `start`, or fails the table. */
PS_FN bool table_reserve(const struct table *table, uint32_t *counter, uint32_t capacity,
                         uint32_t amount, uint32_t reason, uint32_t *start)
{
    *start = amount ? atomic_add32(counter, amount) : 0;
    if ((uint64_t)*start + amount <= capacity)
        return true;
    table_fail(table, reason);
    return false;
}

/* `where` is block << 16 | offset number. */
PS_FN void table_add_leftover(const struct table *table, uint64_t where)
{
    uint32_t index;

    if (table_reserve(table, &table->counters->leftovers, PS_MAX_LEFTOVERS, 1, PS_OUT_OF_LEFTOVERS,
                      &index))
        table->leftovers[index] = where;
}

PS_FN void index_key(const struct table *table, int64_t key)
{
    struct key_bitmap bitmap = key_bitmap_of(table);

    if ((!add_key(bitmap, key) || (uint64_t)key - window_start(table) > bitmap.mask) &&
        !atomic_peek64(&table->counters->keys_collide))
        atomic_claim64(&table->counters->keys_collide, 1);
}

/* Links a record into its hash chain. A NULL key matches nothing, so that one stays out. */
PS_FN void index_record(const struct table *table, uint32_t number)
{
    const struct ps_cell *cells = record_cells(table, number);
    struct ps_record *record = record_at(table, number);
    uint64_t hash = 0;

    for (uint32_t i = 0; i < table->shape.key_count; i++) {
        int value_class = cells[i].is_string ? PS_BYTES : PS_INT;
        struct value value = cell_value(table, &cells[i], cells[i].is_string);

        if (value.state)
            return;
        hash = hash_form(hash, cell_form(value, value_class), value_class);
    }
    if (HAS_KEY_BITMAP(&table->shape))
        index_key(table, cells->bits);
    record->hash = hash_finish(hash);
    record->next = atomic_swap32(&table->buckets[record->hash & table->bucket_mask], number);
}

#endif
