/* Takes a snapshot over JSON-RPC.  It sends only get_schema, select and replies to echo. */
#include <stdlib.h>

#include "ovs/client/stream.h"

#define LONGEST_CALL_S 120

struct ovsdb_client {
    struct dps_stream stream;
    struct dps_buf input;
};

/* Messages follow each other without framing. */
struct reply_scan {
    size_t len, depth;
    bool quoted, escaped;
};

static bool find_end(struct reply_scan *scan, const struct dps_buf *input)
{
    while (scan->len < input->len) {
        char c = input->data[scan->len++];
        if (scan->escaped)
            scan->escaped = false;
        else if (c == '\\')
            scan->escaped = true;
        else if (c == '"')
            scan->quoted = !scan->quoted;
        else if (c == '{' && !scan->quoted)
            scan->depth++;
        else if (scan->depth ? c == '}' && !scan->quoted && !--scan->depth
                             : !dps_is_one_of(c, " \t\r\n"))
            return true;
    }
    return false;
}

static int receive(struct ovsdb_client *client, json_t **messagep, struct dps_error *err)
{
    struct reply_scan scan = { 0 };
    *messagep = NULL;
    while (!find_end(&scan, &client->input)) {
        int rc = dps_stream_receive(&client->stream, &client->input, err);
        if (rc)
            return rc;
    }
    *messagep = json_loadb(client->input.data, scan.len, 0, NULL);
    dps_buf_drop(&client->input, scan.len);
    return *messagep ? 0 : dps_reject(err, -EPROTO, "the server does not speak OVSDB");
}

/* Frees 'message', which is NULL if memory ran out. */
static int send_message(struct ovsdb_client *client, json_t *message, struct dps_error *err)
{
    char *text = json_dumps(message, JSON_COMPACT);
    int rc = text ? dps_stream_send(&client->stream, dps_slice_of(text), err) : dps_no_memory(err);
    free(text);
    json_decref(message);
    return rc;
}

static int answer_echo(struct ovsdb_client *client, const json_t *request, struct dps_error *err)
{
    if (strcmp(dps_datum_text(json_object_get(request, "method")), "echo") != 0)
        return 0;
    return send_message(client,
                        json_pack("{sO?sO?sn}", "id", json_object_get(request, "id"), "result",
                                  json_object_get(request, "params"), "error"),
                        err);
}

/* Of a reply, or of one operation's result. */
static int check_error(const json_t *outcome, struct dps_error *err)
{
    const json_t *error = json_object_get(outcome, "error");
    if (!error || json_is_null(error))
        return 0;
    return dps_reject(err, -EPROTO, "the server says: %s",
                      dps_datum_text(json_object_get(error, "error") ?: error));
}

/* Frees 'params'.  The caller frees '*resultp'. */
static int call(struct ovsdb_client *client, const char *method, json_t *params, json_t **resultp,
                struct dps_error *err)
{
    dps_stream_allow(&client->stream, LONGEST_CALL_S, DPS_MAX_OVSDB_BYTES);
    int rc = send_message(client,
                          json_pack("{sissso}", "id", 1, "method", method, "params", params), err);
    for (bool answered = false; !rc && !answered;) {
        json_t *message;
        rc = receive(client, &message, err);
        answered = !json_object_get(message, "method");
        rc = rc ?: answered ? check_error(message, err) : answer_echo(client, message, err);
        *resultp = answered ? json_incref(json_object_get(message, "result")) : NULL;
        json_decref(message);
    }
    return rc;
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
        return check_error(result, err) ?: dps_reject(err, -EPROTO, "the reply lacks a table");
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

/* A member that has lost its cluster, or a relay its source, still answers, with what may be long
 * out of date.  A server too old to have _Server is neither. */
static int check_connected(struct ovsdb_client *client, const char *name, struct dps_error *err)
{
    json_t *results = NULL;
    int rc = call(client, "transact",
                  json_pack("[s{sssss[[sss]]s[s]}]", "_Server", "op", "select", "table", "Database",
                            "where", "name", "==", name, "columns", "connected"),
                  &results, err);
    const json_t *rows = json_object_get(json_array_get(results, 0), "rows");
    bool is_cut_off = json_is_false(json_object_get(json_array_get(rows, 0), "connected"));
    json_decref(results);
    if (is_cut_off)
        return dps_reject(err, -ENOTCONN, "the server is cut off from its cluster");
    return rc == -EPROTO ? 0 : rc;
}

int dps_ovsdb_ask(struct dps_ovsdb *db, const char *remote, struct dps_error *err)
{
    struct ovsdb_client client = { 0 };
    json_t *schema = NULL, *results = NULL;
    db->tables = json_object();
    int rc = dps_stream_open(&client.stream, remote, &db->keys, err);
    rc = rc ?: call(&client, "get_schema", json_pack("[s]", db->name), &schema, err);
    if (!rc && !json_object_get(schema, "tables"))
        rc = dps_reject(err, -EPROTO, "the server has sent no schema");
    rc = rc ?: check_connected(&client, db->name, err);
    json_t *query = make_query(db, schema);
    rc = rc ?: call(&client, "transact", json_incref(query), &results, err);
    for (size_t i = 1; !rc && i < json_array_size(query); i++)
        rc = keep_rows(db, json_array_get(query, i), json_array_get(results, i - 1), err);
    json_decref(schema);
    json_decref(query);
    json_decref(results);
    dps_buf_free(&client.input);
    dps_stream_close(&client.stream);
    return rc;
}
