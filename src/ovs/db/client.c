/* Takes a snapshot over JSON-RPC.  It sends only get_schema, select and replies to echo. */
#include "ovs/client/jsonrpc.h"
#include "ovs/db/db.h"
#include "ovs/db/replay.h"

#define LONGEST_CALL_S 120

static int explain(int rc, struct dps_error *err)
{
    if (rc == -EREMOTEIO)
        dps_error_prefix(err, "the server says");
    return rc == -EPROTO ? dps_reject(err, rc, "the server does not speak OVSDB") : rc;
}

/* Frees 'params'.  The caller frees '*resultp'. */
static int call(struct dps_stream *stream, const char *method, json_t *params, json_t **resultp,
                struct dps_error *err)
{
    dps_stream_allow(stream, LONGEST_CALL_S, DPS_MAX_OVSDB_BYTES);
    return explain(dps_jsonrpc_request(stream, method, params, err)
                       ?: dps_jsonrpc_reply(stream, resultp, err),
                   err);
}

/* These return NULL if memory ran out. */
static json_t *make_select(const struct dps_ovsdb_table *table)
{
    json_t *columns = json_array();
    DPS_EACH_BIT (i, table->present) {
        if (json_array_append_new(columns,
                                  json_stringn(table->columns[i].at, table->columns[i].len))) {
            json_decref(columns);
            return NULL;
        }
    }
    return json_pack("{sssss[]so}", "op", "select", "table", table->name, "where", "columns",
                     columns);
}

/* One transaction, so that the tables fit together. */
static json_t *make_query(const struct dps_ovsdb *db)
{
    json_t *query = json_pack("[s]", db->name);
    DPS_EACH (table, &db->store.tables) {
        if (table->exists && json_array_append_new(query, make_select(table))) {
            json_decref(query);
            return NULL;
        }
    }
    return query;
}

/* Parses a message as its bytes arrive, so that the text is never held whole. */
static int receive_rows(struct dps_stream *stream, struct dps_ovsdb_parser *parser,
                        json_t **messagep, struct dps_error *err)
{
    dps_ovsdb_parser_start(parser, DPS_OVSDB_REPLY);
    int rc = 0;
    for (*messagep = NULL; !rc && !*messagep;) {
        rc = dps_stream_unread(stream).len ? 0 : dps_stream_receive(stream, err);
        struct dps_slice text = dps_stream_unread(stream);
        if (!rc && (rc = dps_ovsdb_parser_feed(parser, &text, messagep, err)) == -EINVAL)
            rc = -EPROTO;
        stream->n_taken = stream->input.len - text.len;
    }
    return rc;
}

/* A server that is slow to reply may ask meanwhile whether we are still there. */
static int answer(struct dps_stream *stream, json_t *request, struct dps_error *err)
{
    if (strcmp(json_string_value(json_object_get(request, "method")) ?: "", "echo") != 0)
        return 0;
    json_t *reply = json_pack("{sO?sO?sn}", "id", json_object_get(request, "id"), "result",
                              json_object_get(request, "params"), "error");
    char *text = json_dumps(reply, JSON_COMPACT);
    json_decref(reply);
    int rc = text ? dps_stream_send(stream, dps_slice_of(text), err) : dps_no_memory(err);
    free(text);
    return rc;
}

static int check_results(const struct dps_ovsdb_store *store, const json_t *results,
                         struct dps_error *err)
{
    size_t n_results = 0;
    DPS_EACH (table, &store->tables) {
        if (!table->exists)
            continue;
        const json_t *result = json_array_get(results, n_results++);
        if (!json_is_array(json_object_get(result, "rows")))
            return explain(dps_jsonrpc_check_error(result, err), err)
                       ?: dps_reject(err, -EPROTO, "the reply lacks a table");
    }
    return 0;
}

static int select_rows(struct dps_ovsdb *db, struct dps_stream *stream, struct dps_error *err)
{
    dps_ovsdb_changes rows = { 0 };
    struct dps_ovsdb_parser *parser = dps_ovsdb_parser_new(&db->store, &rows);
    if (!parser)
        return dps_no_memory(err);
    dps_stream_allow(stream, LONGEST_CALL_S, DPS_MAX_OVSDB_BYTES);
    json_t *message = NULL;
    int rc = dps_jsonrpc_request(stream, "transact", make_query(db), err);
    while (!rc && !(rc = receive_rows(stream, parser, &message, err)) &&
           json_object_get(message, "method")) {
        rows.n = 0;
        rc = answer(stream, message, err);
    }
    rc = explain(rc ?: dps_jsonrpc_check_error(message, err), err);
    rc = rc ?: check_results(&db->store, json_object_get(message, "result"), err);
    struct dps_ovsdb_replay replay = { &db->store };
    DPS_EACH (row, &rows)
        rc = rc ?: dps_ovsdb_apply(&replay, row, false) ? 0 : dps_no_memory(err);
    dps_ovsdb_replay_free(&replay);
    dps_ovsdb_parser_free(parser);
    dps_array_free(&rows);
    return rc;
}

/* A server that has lost its cluster, or a relay its source, still answers, with what may be long
 * out of date.  A server too old to have _Server is neither. */
static int check_connected(struct dps_stream *stream, const char *name, struct dps_error *err)
{
    json_t *results = NULL;
    int rc = call(stream, "transact",
                  json_pack("[s{sssss[[sss]]s[s]}]", "_Server", "op", "select", "table", "Database",
                            "where", "name", "==", name, "columns", "connected"),
                  &results, err);
    const json_t *rows = json_object_get(json_array_get(results, 0), "rows");
    bool is_cut_off = json_is_false(json_object_get(json_array_get(rows, 0), "connected"));
    json_decref(results);
    if (is_cut_off)
        return dps_reject(err, -ENOTCONN, "the server is cut off from its cluster");
    return rc == -EREMOTEIO || rc == -EPROTO ? 0 : rc;
}

int dps_ovsdb_ask(struct dps_ovsdb *db, const char *remote, struct dps_error *err)
{
    struct dps_stream stream;
    json_t *schema = NULL;
    if (!dps_ovsdb_store_init(&db->store, db->selections))
        return dps_no_memory(err);
    int rc = dps_stream_open(&stream, remote, &db->keys, err);
    rc = rc ?: call(&stream, "get_schema", json_pack("[s]", db->name), &schema, err);
    if (!rc && !json_object_get(schema, "tables"))
        rc = dps_reject(err, -EPROTO, "the server has sent no schema");
    rc = rc ?: check_connected(&stream, db->name, err);
    dps_ovsdb_take_schema(&db->store, schema);
    json_decref(schema);
    rc = rc ?: select_rows(db, &stream, err);
    dps_stream_close(&stream);
    return rc;
}
