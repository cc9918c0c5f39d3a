/* Takes a snapshot over JSON-RPC.  It sends only get_schema, select and replies to echo. */
#include "ovs/client/jsonrpc.h"
#include "ovs/db/db.h"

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

/* One transaction, so that the tables fit together.  NULL if memory ran out. */
static json_t *make_query(const struct dps_ovsdb *db, const json_t *schema)
{
    json_t *query = json_pack("[s]", db->name), *tables = json_object_get(schema, "tables");
    for (void *at = json_object_iter(tables); at; at = json_object_iter_next(tables, at)) {
        const char *table = json_object_iter_key(at);
        if (db->wants(table) && json_array_append_new(query, json_pack("{sssss[]}", "op", "select",
                                                                       "table", table, "where"))) {
            json_decref(query);
            return NULL;
        }
    }
    return query;
}

static int keep_rows(struct dps_ovsdb *db, const json_t *operation, const json_t *result,
                     struct dps_error *err)
{
    const json_t *list = json_object_get(result, "rows");
    if (!json_is_array(list))
        return explain(dps_jsonrpc_check_error(result, err), err)
                   ?: dps_reject(err, -EPROTO, "the reply lacks a table");
    json_t *rows = json_object();
    if (json_object_set_new(db->tables, dps_datum_text(json_object_get(operation, "table")), rows))
        return dps_no_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *row = json_array_get(list, i);
        if (json_object_set(rows, dps_datum_text(json_object_get(row, "_uuid")), row))
            return dps_no_memory(err);
    }
    return 0;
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
    json_t *schema = NULL, *results = NULL;
    db->tables = json_object();
    int rc = dps_stream_open(&stream, remote, &db->keys, err);
    rc = rc ?: call(&stream, "get_schema", json_pack("[s]", db->name), &schema, err);
    if (!rc && !json_object_get(schema, "tables"))
        rc = dps_reject(err, -EPROTO, "the server has sent no schema");
    rc = rc ?: check_connected(&stream, db->name, err);
    json_t *query = make_query(db, schema);
    rc = rc ?: call(&stream, "transact", json_incref(query), &results, err);
    for (size_t i = 1; !rc && i < json_array_size(query); i++)
        rc = keep_rows(db, json_array_get(query, i), json_array_get(results, i - 1), err);
    json_decref(schema);
    json_decref(query);
    json_decref(results);
    dps_stream_close(&stream);
    return rc;
}
