/* The numbers of fields and of their values are those of parquet.thrift. */
#include "export/parquet/metadata.h"

#include <endian.h>

#include "export/parquet/thrift.h"

#define DECIMAL_DIGITS 20

enum {
    TYPE_INT64 = 2,
    TYPE_DOUBLE = 5,
    TYPE_BYTES = 6,
    TYPE_FIXED_BYTES = 7
};
enum {
    REQUIRED,
    OPTIONAL,
    REPEATED
};
enum {
    MEANS_UTF8 = 0,
    MEANS_MAP = 1,
    MEANS_DECIMAL = 5
};
enum {
    PLAIN = 0,
    RLE = 3,
    RLE_DICTIONARY = 8
};
enum {
    CODEC_ZSTD = 6
};

static bool is_of_map(const struct dps_parquet_field *field)
{
    return field->type >= DPS_PARQUET_KEYS;
}

static const char *leaf_name(const struct dps_parquet_field *field)
{
    if (!is_of_map(field))
        return field->name;
    return field->type == DPS_PARQUET_KEYS ? "key" : "value";
}

static unsigned physical_type(const struct dps_parquet_field *field)
{
    static const unsigned types[] = { TYPE_INT64, TYPE_DOUBLE, TYPE_FIXED_BYTES, TYPE_BYTES };
    return types[DPS_MIN(field->type, DPS_PARQUET_TEXT)];
}

void dps_parquet_describe_page(struct dps_buf *out, const struct dps_parquet_column *column,
                               unsigned type, size_t n_entries, size_t plain_len, size_t packed_len)
{
    struct dps_thrift header = { out };
    dps_thrift_i32(&header, 1, type);
    dps_thrift_i32(&header, 2, plain_len);
    dps_thrift_i32(&header, 3, packed_len);
    struct dps_thrift details = dps_thrift_struct(&header, type == DPS_PARQUET_DATA_PAGE ? 5 : 7);
    dps_thrift_i32(&details, 1, n_entries);
    bool has_words = type == DPS_PARQUET_DATA_PAGE && dps_parquet_has_dictionary(&column->field) &&
                     !column->is_plain;
    dps_thrift_i32(&details, 2, has_words ? RLE_DICTIONARY : PLAIN);
    if (type == DPS_PARQUET_DATA_PAGE) {
        dps_thrift_i32(&details, 3, RLE);
        dps_thrift_i32(&details, 4, RLE);
    }
    dps_thrift_end(&details);
    dps_thrift_end(&header);
}

static void put_path(struct dps_thrift *meta, const struct dps_parquet_field *field)
{
    dps_thrift_list(meta, 3, DPS_THRIFT_BINARY, is_of_map(field) ? 3 : 1);
    if (is_of_map(field)) {
        dps_thrift_put_bytes(meta->buf, dps_slice_of(field->name));
        dps_thrift_put_bytes(meta->buf, DPS_SLICE("key_value"));
    }
    dps_thrift_put_bytes(meta->buf, dps_slice_of(leaf_name(field)));
}

static void put_statistics(struct dps_thrift *meta, const struct dps_parquet_column *column)
{
    struct dps_thrift statistics = dps_thrift_struct(meta, 12);
    dps_thrift_i64(&statistics, 3, column->n_nulls);
    if (column->field.type == DPS_PARQUET_INT64 && column->min <= column->max) {
        uint64_t max = htole64((uint64_t)column->max), min = htole64((uint64_t)column->min);
        dps_thrift_bytes(&statistics, 5, DPS_BYTES_OF(max));
        dps_thrift_bytes(&statistics, 6, DPS_BYTES_OF(min));
    }
    dps_thrift_end(&statistics);
}

void dps_parquet_describe_chunk(const struct dps_parquet_column *column, uint64_t offset,
                                size_t dictionary_len, struct dps_buf *footer)
{
    struct dps_thrift chunk = { footer };
    dps_thrift_i64(&chunk, 2, 0); /* Required, but of no use. */
    struct dps_thrift meta = dps_thrift_struct(&chunk, 3);
    dps_thrift_i32(&meta, 1, physical_type(&column->field));
    dps_thrift_list(&meta, 2, DPS_THRIFT_I32, dictionary_len ? 3 : 2);
    dps_thrift_put_number(footer, PLAIN);
    dps_thrift_put_number(footer, RLE);
    if (dictionary_len)
        dps_thrift_put_number(footer, RLE_DICTIONARY);
    put_path(&meta, &column->field);
    dps_thrift_i32(&meta, 4, CODEC_ZSTD);
    dps_thrift_i64(&meta, 5, column->n_entries);
    dps_thrift_i64(&meta, 6, column->plain_bytes);
    dps_thrift_i64(&meta, 7, dictionary_len + column->pages.len);
    dps_thrift_i64(&meta, 9, offset + dictionary_len);
    if (dictionary_len)
        dps_thrift_i64(&meta, 11, offset);
    put_statistics(&meta, column);
    dps_thrift_end(&meta);
    dps_thrift_end(&chunk);
}

static void describe_map(const char *name, struct dps_buf *footer)
{
    struct dps_thrift map = { footer }, entries = { footer };
    dps_thrift_i32(&map, 3, REQUIRED);
    dps_thrift_bytes(&map, 4, dps_slice_of(name));
    dps_thrift_i32(&map, 5, 1);
    dps_thrift_i32(&map, 6, MEANS_MAP);
    dps_thrift_end(&map);

    dps_thrift_i32(&entries, 3, REPEATED);
    dps_thrift_bytes(&entries, 4, DPS_SLICE("key_value"));
    dps_thrift_i32(&entries, 5, 2);
    dps_thrift_end(&entries);
}

void dps_parquet_describe(const struct dps_parquet_field *field, struct dps_buf *footer)
{
    if (field->type == DPS_PARQUET_KEYS)
        describe_map(field->name, footer);
    struct dps_thrift element = { footer };
    dps_thrift_i32(&element, 1, physical_type(field));
    if (field->type == DPS_PARQUET_DECIMAL)
        dps_thrift_i32(&element, 2, DPS_PARQUET_DECIMAL_BYTES);
    dps_thrift_i32(&element, 3, field->optional ? OPTIONAL : REQUIRED);
    dps_thrift_bytes(&element, 4, dps_slice_of(leaf_name(field)));
    if (field->type == DPS_PARQUET_DECIMAL) {
        dps_thrift_i32(&element, 6, MEANS_DECIMAL);
        dps_thrift_i32(&element, 7, 0);
        dps_thrift_i32(&element, 8, DECIMAL_DIGITS);
    } else if (physical_type(field) == TYPE_BYTES) {
        dps_thrift_i32(&element, 6, MEANS_UTF8);
    }
    dps_thrift_end(&element);
}
