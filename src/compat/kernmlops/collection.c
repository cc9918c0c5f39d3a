#include "compat/kernmlops/collection.h"

#include <stdio.h>
#include <sys/random.h>

#include "base/paths.h"

struct dps_table_name dps_safe_name(const char *text, const char *keep)
{
    struct dps_table_name name = { "" };
    size_t len = 0;
    bool has_skipped = false;
    for (; *text && len + has_skipped < DPS_MAX_TABLE_NAME; text++) {
        bool is_kept = dps_is_alnum(*text) || dps_is_one_of(*text, keep);
        if (is_kept && has_skipped)
            name.text[len++] = '_';
        if (is_kept)
            name.text[len++] = *text;
        has_skipped = !is_kept && len;
    }
    return len ? name : (struct dps_table_name){ "unnamed" };
}

/* A version 4 UUID. */
static int choose_id(struct dps_collection *collection, struct dps_error *err)
{
    uint16_t parts[8];
    if (getrandom(parts, sizeof parts, 0) < 0)
        return dps_fail(err, -errno, "cannot choose a collection id");
    snprintf(collection->id, sizeof collection->id, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x",
             parts[0], parts[1], parts[2], parts[3] & 0xfff, (parts[4] & 0x3fff) | 0x8000, parts[5],
             parts[6], parts[7]);
    return 0;
}

static int remember(struct dps_collection *collection, const char *path, struct dps_error *err)
{
    if (dps_names_add(&collection->made, path))
        return 0;
    dps_paths_remove(path);
    return dps_no_memory(err);
}

static int make_staging(struct dps_collection *collection, struct dps_error *err)
{
    int rc = choose_id(collection, err);
    if (rc)
        return rc;
    char *path;
    if (asprintf(&path, "%s/.%s.part/", collection->directory, collection->id) < 0)
        return dps_no_memory(err);
    collection->staging = path;
    return dps_paths_make_parents(&collection->made, path, err);
}

int dps_part_open(struct dps_part_file *file, struct dps_collection *collection,
                  struct dps_table_name table, const struct dps_parquet_field *fields,
                  size_t n_fields, struct dps_error *err)
{
    int rc = collection->staging ? 0 : make_staging(collection, err);
    if (rc)
        return rc;
    size_t index = collection->parts.n;
    char *path;
    if (!dps_array_push(&collection->parts, (struct dps_collection_part){ table, DPS_LAST_PART }) ||
        asprintf(&path, "%s%zu", collection->staging, index) < 0)
        return dps_no_memory(err);

    *file = (struct dps_part_file){ .index = index, .path = path };
    rc = dps_output_open(&file->out, path, err) ?: remember(collection, path, err);
    if (!rc)
        dps_parquet_start(&file->writer, fields, n_fields, &file->out);
    return rc;
}

void dps_part_discard(struct dps_part_file *file)
{
    if (!file->path)
        return;
    dps_parquet_free(&file->writer);
    dps_output_close(&file->out);
    free(file->path);
    file->path = NULL;
}

int dps_part_finish(struct dps_part_file *file, struct dps_error *err)
{
    if (!file->path)
        return 0;
    int rc = dps_parquet_finish(&file->writer, err) ?: dps_output_commit(&file->out, err);
    dps_part_discard(file);
    return rc;
}

static void put_place(struct dps_buf *path, const struct dps_collection *collection,
                      const struct dps_collection_part *part, const char *benchmark)
{
    const char *table = part->table.text;
    dps_buf_printf(path, "%s/", collection->directory);
    if (collection->layout == DPS_LAYOUT_TABLES)
        dps_buf_printf(path, "%s/%s.%s", table, collection->id, benchmark);
    else if (part->minute == DPS_LAST_PART)
        dps_buf_printf(path, "%s/%s/%s.end", benchmark, collection->id, table);
    else
        dps_buf_printf(path, "%s/%s/%s.%lld", benchmark, collection->id, table,
                       (long long)part->minute);
    dps_buf_puts(path, ".parquet");
}

static int place_part(struct dps_collection *collection, size_t index, const char *benchmark,
                      struct dps_error *err)
{
    struct dps_buf from = { 0 }, to = { 0 };
    dps_buf_printf(&from, "%s%zu", collection->staging, index);
    put_place(&to, collection, &collection->parts.at[index], benchmark);
    int rc = 0;
    if (from.failed || to.failed)
        rc = dps_no_memory(err);
    else if (collection->parts.at[index].is_dropped)
        dps_paths_remove(dps_buf_str(&from));
    else
        rc = dps_paths_make_parents(&collection->made, dps_buf_str(&to), err) ?: dps_paths_rename(dps_buf_str(&from), dps_buf_str(&to), err) ?: remember(collection, dps_buf_str(&to), err);
    dps_buf_free(&from);
    dps_buf_free(&to);
    return rc;
}

int dps_collection_publish(struct dps_collection *collection, const char *benchmark,
                           struct dps_error *err)
{
    struct dps_table_name name = dps_safe_name(benchmark, "_-");
    for (size_t i = 0; i < collection->parts.n; i++) {
        int rc = place_part(collection, i, name.text, err);
        if (rc)
            return rc;
    }
    dps_paths_remove(collection->staging);
    dps_names_free(&collection->made);
    return 0;
}

void dps_collection_close(struct dps_collection *collection)
{
    dps_paths_take_back(&collection->made);
    dps_names_free(&collection->made);
    dps_array_free(&collection->parts);
    free(collection->staging);
}
