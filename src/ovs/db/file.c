/* The files of ovsdb-server: standalone, of which a backup is a case, and clustered.  A record ends
 * where its JSON does, not where its header says, so a file whose line ends have changed reads. */
#include <sha1.h>

#include "input/kind.h"
#include "ovs/db/replay.h"

#define STANDALONE "OVSDB JSON "
#define CLUSTERED "OVSDB CLUSTER "
#define WHITE_SPACE " \t\r\n"

struct db_file_reader {
    struct dps_ovsdb *db;
    struct dps_slice rest;
    size_t n_records;
    json_t *schema;
    json_t *log; /* A cluster's entries, which later ones may take back. */
};

/* The last word of a record's header is the SHA-1 of its JSON and line end. */
static void verify(struct db_file_reader *reader, struct dps_slice header, struct dps_slice json)
{
    SHA1_CTX sha1;
    char hex[SHA1_DIGEST_STRING_LENGTH];
    SHA1Init(&sha1);
    SHA1Update(&sha1, (const uint8_t *)json.at, json.len);
    SHA1Update(&sha1, (const uint8_t *)"\n", 1);
    if (!dps_slice_find(header, SHA1End(&sha1, hex)) && !reader->db->n_altered++)
        reader->db->first_altered = reader->n_records;
}

/* Sets '*recordp' to NULL at the end. */
static int read_record(struct db_file_reader *reader, const char *magic, json_t **recordp,
                       struct dps_error *err)
{
    struct dps_slice *rest = &reader->rest;
    *recordp = NULL;
    *rest = dps_slice_skip_any(*rest, WHITE_SPACE);
    if (!rest->len)
        return 0;
    struct dps_slice header = dps_slice_cut(rest, '\n');
    if (rest->len && !dps_slice_starts(header, magic))
        return dps_reject(err, -EINVAL, "record %zu has no header", reader->n_records + 1);

    json_error_t problem;
    *recordp = json_loadb(rest->at, rest->len, JSON_DISABLE_EOF_CHECK, &problem);
    if (*recordp) {
        reader->n_records++;
        verify(reader, header, dps_slice_take(*rest, (size_t)problem.position));
        *rest = dps_slice_skip(*rest, (size_t)problem.position);
        return 0;
    }
    if (json_error_code(&problem) == json_error_out_of_memory)
        return dps_no_memory(err);
    /* A whole record ends its line; the last one of a running server may not have got so far. */
    if (dps_slice_chr(dps_slice_skip(*rest, problem.position ? problem.position - 1 : 0), '\n'))
        return dps_reject(err, -EINVAL, "record %zu is damaged: %s", reader->n_records + 1,
                          problem.text);
    reader->db->cut_short = true;
    return 0;
}

static int take_schema(struct db_file_reader *reader, json_t *schema, struct dps_error *err)
{
    const char *name = json_string_value(json_object_get(schema, "name"));
    if (!name)
        return dps_reject(err, -EINVAL, "its schema has no name");
    if (strcmp(name, reader->db->name) != 0)
        return dps_reject(err, -EINVAL, "this is the database %s", name);
    json_decref(reader->schema);
    reader->schema = json_incref(schema);
    return 0;
}

static int apply(struct db_file_reader *reader, json_t *transaction, struct dps_error *err)
{
    return dps_ovsdb_apply(reader->db, reader->schema, transaction) ? 0 : dps_no_memory(err);
}

static long long index_of(const json_t *entry)
{
    return json_integer_value(json_object_get(entry, "index"));
}

/* A Raft entry replaces those from its index on.  The first record has no index, and so stays. */
static int take_clustered(struct db_file_reader *reader, json_t *record, struct dps_error *err)
{
    long long index = index_of(record);
    if (index <= 0 && reader->n_records > 1)
        return 0;
    for (size_t n = json_array_size(reader->log);
         n && index_of(json_array_get(reader->log, n - 1)) >= index; n--)
        json_array_remove(reader->log, n - 1);
    return json_array_append(reader->log, record) ? dps_no_memory(err) : 0;
}

static int apply_entry(struct db_file_reader *reader, const json_t *entry, struct dps_error *err)
{
    const json_t *data = json_object_get(entry, "data") ?: json_object_get(entry, "prev_data");
    json_t *schema = json_array_get(data, 0), *transaction = json_array_get(data, 1);
    int rc = json_is_object(schema) ? take_schema(reader, schema, err) : 0;
    if (json_is_object(schema) && json_is_object(transaction))
        json_object_clear(reader->db->tables);
    return rc ?: apply(reader, transaction, err);
}

static int read_all(struct db_file_reader *reader, bool clustered, struct dps_error *err)
{
    json_t *record;
    int rc = 0;
    while (!rc && !(rc = read_record(reader, clustered ? CLUSTERED : STANDALONE, &record, err)) &&
           record) {
        if (clustered)
            rc = take_clustered(reader, record, err);
        else
            rc = reader->schema ? apply(reader, record, err) : take_schema(reader, record, err);
        json_decref(record);
    }
    for (size_t i = 0; !rc && i < json_array_size(reader->log); i++)
        rc = apply_entry(reader, json_array_get(reader->log, i), err);
    if (!rc && !reader->schema)
        rc = dps_reject(err, -EINVAL, "%s",
                        reader->db->cut_short ? "it ends within its first record"
                                              : "it has no data: its server has not joined yet");
    return rc ?: dps_ovsdb_settle(reader->db) ? 0 : dps_no_memory(err);
}

int dps_ovsdb_read_text(struct dps_ovsdb *db, struct dps_slice text, struct dps_error *err)
{
    struct dps_slice start = dps_slice_skip_any(text, WHITE_SPACE);
    bool clustered = dps_slice_starts(start, CLUSTERED);
    if (!clustered && !dps_slice_starts(start, STANDALONE)) {
        dps_reject(err, -EINVAL, "this is no OVSDB file");
        if (!dps_input_explain(text, err))
            dps_error_remedy(err, "'ovsdb-client backup' writes one");
        return -EINVAL;
    }
    struct db_file_reader reader = { db, text, .log = json_array() };
    db->tables = json_object();
    int rc = db->tables && reader.log ? read_all(&reader, clustered, err) : dps_no_memory(err);
    json_decref(reader.schema);
    json_decref(reader.log);
    return rc;
}
