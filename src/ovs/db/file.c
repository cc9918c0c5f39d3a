/* The files of ovsdb-server: standalone, of which a backup is a case, and clustered.  A record ends
 * where its JSON does, not where its header says, so a file whose line ends have changed reads. */
#include <sha1.h>

#include "base/parallel.h"
#include "input/kind.h"
#include "ovs/db/db.h"
#include "ovs/db/replay.h"

#define STANDALONE "OVSDB JSON "
#define CLUSTERED "OVSDB CLUSTER "
#define WHITE_SPACE " \t\r\n"
#define LONGEST_HEADER 128
#define LONGEST_SCHEMA ((size_t)64 << 10)

/* A record of twice this size is worth a thread for its checksum. */
#define LEAST_BYTES_PER_WORKER ((size_t)128 << 10)

/* What an entry of a cluster's log does. */
struct raft_entry {
    long long index;
    json_t *schema; /* May be NULL. */
    bool has_transaction, is_diff;
    size_t first_change, end_change;
};

struct db_file_reader {
    struct dps_ovsdb *db;
    bool is_clustered;
    struct dps_slice rest;
    char line_end;
    size_t n_records;
    bool has_schema;

    struct dps_ovsdb_parser *parser;
    dps_ovsdb_changes changes;
    DPS_ARRAY(struct raft_entry) log; /* Later entries may take earlier ones back. */
    struct dps_ovsdb_replay replay;
};

/* A record is nearly always one line, whose checksum can be had while the record is parsed. */
struct record_job {
    struct db_file_reader *reader;
    struct dps_error *err;
    int rc;
    json_t *envelope;

    struct dps_slice hashed;
    char checksum[SHA1_DIGEST_STRING_LENGTH];
};

/* The last word of a record's header is the SHA-1 of its JSON and line end. */
static void hash(struct record_job *job)
{
    SHA1_CTX sha1;
    SHA1Init(&sha1);
    SHA1Update(&sha1, (const uint8_t *)job->hashed.at, job->hashed.len);
    SHA1Update(&sha1, (const uint8_t *)"\n", 1);
    SHA1End(&sha1, job->checksum);
}

static void parse_or_hash(void *context, size_t piece)
{
    struct record_job *job = context;
    if (piece)
        hash(job);
    else
        job->rc = dps_ovsdb_parser_feed(job->reader->parser, &job->reader->rest, &job->envelope,
                                        job->err);
}

static void verify(struct record_job *job, struct dps_slice header, struct dps_slice json)
{
    struct dps_ovsdb *db = job->reader->db;
    if (json.len != job->hashed.len) {
        job->hashed = json;
        hash(job);
    }
    if (!dps_slice_find(header, job->checksum) && !db->n_altered++)
        db->first_altered = job->reader->n_records;
}

static struct dps_slice first_line(struct dps_slice text, char line_end)
{
    struct dps_slice line = dps_slice_cut(&text, line_end);
    return dps_slice_take(line, line.len - dps_slice_ends(line, "\r"));
}

/* Sets '*envelopep' to NULL at the end. */
static int read_record(struct db_file_reader *reader, json_t **envelopep, struct dps_error *err)
{
    struct dps_slice *rest = &reader->rest;
    *envelopep = NULL;
    *rest = dps_slice_skip_any(*rest, WHITE_SPACE);
    if (!rest->len)
        return 0;
    struct dps_slice header = dps_slice_cut(rest, reader->line_end), text = *rest;
    if (rest->len && !dps_slice_starts(header, reader->is_clustered ? CLUSTERED : STANDALONE))
        return dps_reject(err, -EINVAL, "record %zu has no header", reader->n_records + 1);

    dps_ovsdb_parser_start(reader->parser, reader->is_clustered ? DPS_OVSDB_RAFT_ENTRY
                                           : reader->has_schema ? DPS_OVSDB_TRANSACTION
                                                                : DPS_OVSDB_NO_ROWS);
    struct dps_error problem = { "it ends too soon" };
    struct record_job job = { reader, &problem, .hashed = first_line(text, reader->line_end) };
    size_t n_workers = dps_count_workers(job.hashed.len, LEAST_BYTES_PER_WORKER);
    dps_parallel_pieces(DPS_MIN(n_workers, 2), 2, parse_or_hash, &job);
    size_t len = text.len - rest->len;
    if (job.envelope) {
        reader->n_records++;
        verify(&job, header, dps_slice_take(text, len));
        *envelopep = job.envelope;
        return 0;
    }
    if (job.rc == -ENOMEM)
        return dps_no_memory(err);
    /* A whole record ends its line; the last one of a running server may not have got so far. */
    if (dps_slice_chr(dps_slice_skip(text, len ? len - 1 : 0), reader->line_end))
        return dps_reject(err, -EINVAL, "record %zu is damaged: %s", reader->n_records + 1,
                          problem.text);
    reader->db->cut_short = true;
    return 0;
}

static int take_schema(struct db_file_reader *reader, const json_t *schema, struct dps_error *err)
{
    const char *name = json_string_value(json_object_get(schema, "name"));
    if (!name)
        return dps_reject(err, -EINVAL, "its schema has no name");
    if (strcmp(name, reader->db->name) != 0)
        return dps_reject(err, -EINVAL, "this is the database %s", name);
    dps_ovsdb_take_schema(&reader->db->store, schema);
    reader->has_schema = true;
    return 0;
}

static bool is_diff(const json_t *transaction)
{
    return json_is_true(json_object_get(transaction, "_is_diff"));
}

static int apply(struct db_file_reader *reader, size_t first, size_t end, bool are_diffs,
                 struct dps_error *err)
{
    for (size_t i = first; i < end; i++) {
        if (!dps_ovsdb_apply(&reader->replay, &reader->changes.at[i], are_diffs))
            return dps_no_memory(err);
    }
    return 0;
}

static int take_standalone(struct db_file_reader *reader, const json_t *record,
                           struct dps_error *err)
{
    int rc = reader->has_schema ? apply(reader, 0, reader->changes.n, is_diff(record), err)
                                : take_schema(reader, record, err);
    reader->changes.n = 0;
    return rc;
}

/* A Raft entry replaces those from its index on.  The first record has no index, and so stays. */
static int take_clustered(struct db_file_reader *reader, const json_t *record, size_t first_change,
                          struct dps_error *err)
{
    long long index = json_integer_value(json_object_get(record, "index"));
    if (index <= 0 && reader->n_records > 1)
        return 0;
    while (reader->log.n && reader->log.at[reader->log.n - 1].index >= index)
        json_decref(reader->log.at[--reader->log.n].schema);

    const json_t *data = json_object_get(record, "data") ?: json_object_get(record, "prev_data");
    json_t *schema = json_array_get(data, 0), *transaction = json_array_get(data, 1);
    struct raft_entry entry = {
        .index = index,
        .schema = json_is_object(schema) ? schema : NULL,
        .has_transaction = json_is_object(transaction),
        .is_diff = is_diff(transaction),
        .first_change = first_change,
        .end_change = reader->changes.n,
    };
    if (!dps_array_push(&reader->log, entry))
        return dps_no_memory(err);
    json_incref(entry.schema);
    return 0;
}

/* An entry with both a schema and a transaction has the whole database. */
static int apply_entry(struct db_file_reader *reader, const struct raft_entry *entry,
                       struct dps_error *err)
{
    int rc = entry->schema ? take_schema(reader, entry->schema, err) : 0;
    if (entry->schema && entry->has_transaction) {
        DPS_EACH (table, &reader->db->store.tables)
            dps_map_free(&table->rows);
    }
    return rc ?: apply(reader, entry->first_change, entry->end_change, entry->is_diff, err);
}

static int read_all(struct db_file_reader *reader, struct dps_error *err)
{
    json_t *record;
    int rc = 0;
    for (size_t first_change = 0; !rc && !(rc = read_record(reader, &record, err)) && record;
         first_change = reader->changes.n)
        rc = reader->is_clustered ? take_clustered(reader, record, first_change, err)
                                  : take_standalone(reader, record, err);
    DPS_EACH (entry, &reader->log)
        rc = rc ?: apply_entry(reader, entry, err);
    if (!rc && !reader->has_schema)
        rc = dps_reject(err, -EINVAL, "%s",
                        reader->db->cut_short ? "it ends within its first record"
                                              : "it has no data: its server has not joined yet");
    return rc ?: dps_ovsdb_settle(&reader->replay) ? 0 : dps_no_memory(err);
}

/* Skips what an editor may have put before the first record. */
static struct dps_slice first_record(struct dps_slice text)
{
    dps_slice_eat(&text, "\xef\xbb\xbf");
    return dps_slice_skip_any(text, WHITE_SPACE);
}

/* A file starts with its schema, in a cluster's first snapshot too. */
enum dps_ovsdb_kind dps_ovsdb_kind_of_file(struct dps_slice text)
{
    struct dps_slice rest = dps_slice_take(first_record(text), LONGEST_SCHEMA);
    if (!dps_slice_starts(rest, "OVSDB "))
        return DPS_OVSDB_NO_FILE;
    for (const char *key; (key = dps_slice_find(rest, "\"name\""));) {
        rest = dps_slice_span(key + strlen("\"name\""), dps_slice_end(rest));
        struct dps_slice value = dps_slice_skip_any(rest, " :\"");
        int index = dps_slice_index(dps_slice_cut(&value, '"'),
                                    "OVN_Southbound OVN_Northbound Open_vSwitch");
        if (index >= 0)
            return DPS_OVSDB_SOUTHBOUND + index;
    }
    return DPS_OVSDB_OTHER;
}

int dps_ovsdb_read_text(struct dps_ovsdb *db, struct dps_slice text, struct dps_error *err)
{
    struct dps_slice start = first_record(text);
    bool clustered = dps_slice_starts(start, CLUSTERED);
    if (!clustered && !dps_slice_starts(start, STANDALONE)) {
        dps_reject(err, -EINVAL, "this is no OVSDB file");
        if (!dps_input_explain(text, err))
            dps_error_remedy(err, "'ovsdb-client backup' writes one");
        return -EINVAL;
    }
    struct dps_slice header = dps_slice_take(start, LONGEST_HEADER);
    char line_end = dps_slice_chr(header, '\r') && !dps_slice_chr(header, '\n') ? '\r' : '\n';
    struct db_file_reader reader = { db, clustered, start, line_end, .replay.store = &db->store };
    reader.parser = dps_ovsdb_parser_new(&db->store, &reader.changes);
    int rc = reader.parser && dps_ovsdb_store_init(&db->store, db->selections)
                 ? read_all(&reader, err)
                 : dps_no_memory(err);
    DPS_EACH (entry, &reader.log)
        json_decref(entry->schema);
    dps_array_free(&reader.log);
    dps_array_free(&reader.changes);
    dps_ovsdb_replay_free(&reader.replay);
    dps_ovsdb_parser_free(reader.parser);
    return rc;
}
