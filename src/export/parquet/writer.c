#include "export/parquet/writer.h"

#include "export/parquet/metadata.h"
#include "export/parquet/thrift.h"

#define MAGIC "PAR1"

/* A page and a row group each end at whichever of their limits comes first. */
#define PAGE_ROWS 65536
#define PAGE_BYTES ((size_t)4 << 20)
#define GROUP_ROWS (16 * PAGE_ROWS)
#define GROUP_BYTES ((size_t)16 << 20)

/* With very many series a page holds each once, and loses little by fitting the CPU's cache. */
#define PLAIN_PAGE_ROWS 32768

void dps_parquet_start(struct dps_parquet *writer, const struct dps_parquet_field *fields,
                       size_t n_fields, struct dps_output *out)
{
    *writer = (struct dps_parquet){ .n_columns = n_fields, .out = out, .offset = strlen(MAGIC) };
    for (size_t i = 0; i < n_fields; i++)
        writer->columns[i].field = fields[i];
    dps_buf_puts(&out->buf, MAGIC);
}

void dps_parquet_free(struct dps_parquet *writer)
{
    for (size_t i = 0; i < writer->n_columns; i++)
        dps_parquet_column_free(&writer->columns[i]);
    dps_buf_free(&writer->groups);
    dps_buf_free(&writer->scratch);
}

static int fail(const struct dps_parquet *writer, int rc, struct dps_error *err)
{
    return dps_fail(err, rc, "cannot write %s", writer->out->name);
}

static int end_pages(struct dps_parquet *writer, struct dps_error *err)
{
    for (size_t i = 0; i < writer->n_columns && writer->n_page_rows; i++) {
        int rc = dps_parquet_end_page(&writer->columns[i], writer->n_page_rows, &writer->scratch);
        if (rc)
            return fail(writer, rc, err);
    }
    writer->n_group_rows += writer->n_page_rows;
    writer->n_page_rows = 0;
    writer->n_pages++;
    return 0;
}

static int end_group(struct dps_parquet *writer, struct dps_error *err)
{
    if (!writer->n_group_rows)
        return 0;
    struct dps_buf *out = &writer->out->buf;
    struct dps_thrift group = { &writer->groups };
    dps_thrift_list(&group, 1, DPS_THRIFT_STRUCT, writer->n_columns);
    uint64_t plain_bytes = 0;
    for (size_t i = 0; i < writer->n_columns; i++) {
        size_t start = out->len;
        int rc = dps_parquet_end_chunk(&writer->columns[i], &writer->scratch, out, writer->offset,
                                       &writer->groups, &plain_bytes);
        writer->offset += out->len - start;
        rc = rc ? fail(writer, rc, err) : dps_output_drain(writer->out, err);
        if (rc)
            return rc;
    }
    dps_thrift_i64(&group, 2, plain_bytes);
    dps_thrift_i64(&group, 3, writer->n_group_rows);
    dps_thrift_end(&group);

    writer->n_rows += writer->n_group_rows;
    writer->n_group_rows = 0;
    writer->n_groups++;
    return 0;
}

int dps_parquet_end_rows(struct dps_parquet *writer, size_t n_rows, struct dps_error *err)
{
    writer->n_page_rows += n_rows;
    size_t max_rows = PAGE_ROWS, page_bytes = 0, group_bytes = 0;
    for (size_t i = 0; i < writer->n_columns; i++) {
        page_bytes += writer->columns[i].values.len + writer->columns[i].plain_words.len;
        group_bytes += writer->columns[i].pages.len + writer->columns[i].word_bytes;
        if (dps_parquet_dictionary_is_full(&writer->columns[i]))
            max_rows = writer->columns[i].is_plain ? PLAIN_PAGE_ROWS : 0;
    }
    if (writer->n_page_rows < max_rows && page_bytes < PAGE_BYTES && group_bytes < GROUP_BYTES)
        return 0;
    int rc = end_pages(writer, err);
    if (!rc && (writer->n_group_rows >= GROUP_ROWS || group_bytes >= GROUP_BYTES))
        rc = end_group(writer, err);
    return rc;
}

static void put_schema(const struct dps_parquet *writer, struct dps_thrift *file)
{
    size_t n_maps = 0;
    for (size_t i = 0; i < writer->n_columns; i++)
        n_maps += writer->columns[i].field.type == DPS_PARQUET_KEYS;
    dps_thrift_list(file, 2, DPS_THRIFT_STRUCT, 1 + writer->n_columns + 2 * n_maps);
    struct dps_thrift root = { file->buf };
    dps_thrift_bytes(&root, 4, DPS_SLICE("schema"));
    dps_thrift_i32(&root, 5, writer->n_columns - n_maps);
    dps_thrift_end(&root);
    for (size_t i = 0; i < writer->n_columns; i++)
        dps_parquet_describe(&writer->columns[i].field, file->buf);
}

/* Readers may ignore statistics unless told that each column has its type's natural order. */
static void put_orders(const struct dps_parquet *writer, struct dps_thrift *file)
{
    dps_thrift_list(file, 7, DPS_THRIFT_STRUCT, writer->n_columns);
    for (size_t i = 0; i < writer->n_columns; i++) {
        struct dps_thrift order = { file->buf }, natural = dps_thrift_struct(&order, 1);
        dps_thrift_end(&natural);
        dps_thrift_end(&order);
    }
}

int dps_parquet_finish(struct dps_parquet *writer, struct dps_error *err)
{
    int rc = end_pages(writer, err) ?: end_group(writer, err);
    if (rc)
        return rc;
    struct dps_buf *out = &writer->out->buf;
    size_t start = out->len;
    struct dps_thrift file = { out };
    dps_thrift_i32(&file, 1, 1);
    put_schema(writer, &file);
    dps_thrift_i64(&file, 3, writer->n_rows);
    dps_thrift_list(&file, 4, DPS_THRIFT_STRUCT, writer->n_groups);
    dps_buf_append(out, &writer->groups);
    dps_thrift_bytes(&file, 6, DPS_SLICE("dpscope version " DPS_VERSION));
    put_orders(writer, &file);
    dps_thrift_end(&file);

    uint32_t len = htole32((uint32_t)(out->len - start));
    dps_buf_add(out, &len, sizeof len);
    dps_buf_puts(out, MAGIC);
    return 0;
}
