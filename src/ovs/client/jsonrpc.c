#include "ovs/client/jsonrpc.h"

struct message_reader {
    struct dps_stream *stream;
    size_t n_given;
    int rc;
    struct dps_error *err;
};

static size_t give_bytes(void *bytes, size_t room, void *context)
{
    struct message_reader *reader = context;
    struct dps_stream *stream = reader->stream;
    if (!dps_stream_unread(stream).len && (reader->rc = dps_stream_receive(stream, reader->err)))
        return (size_t)-1;
    struct dps_slice piece = dps_slice_take(dps_stream_unread(stream), room);
    memcpy(bytes, piece.at, piece.len);
    stream->n_taken += piece.len;
    reader->n_given += piece.len;
    return piece.len;
}

/* Messages have no framing, so what jansson has taken beyond the end of one is put back. */
static int receive(struct dps_stream *stream, json_t **messagep, struct dps_error *err)
{
    struct message_reader reader = { .stream = stream, .err = err };
    json_error_t end;
    *messagep = json_load_callback(give_bytes, &reader, JSON_DISABLE_EOF_CHECK, &end);
    if (!*messagep)
        return reader.rc ?: dps_reject(err, -EPROTO, "the reply makes no sense");
    stream->n_taken -= reader.n_given - (size_t)end.position;
    return 0;
}

/* Frees 'message', which is NULL if memory ran out. */
static int send_message(struct dps_stream *stream, json_t *message, struct dps_error *err)
{
    char *text = json_dumps(message, JSON_COMPACT);
    int rc = text ? dps_stream_send(stream, dps_slice_of(text), err) : dps_no_memory(err);
    free(text);
    json_decref(message);
    return rc;
}

int dps_jsonrpc_request(struct dps_stream *stream, const char *method, json_t *params,
                        struct dps_error *err)
{
    return send_message(stream, json_pack("{sissso}", "id", 1, "method", method, "params", params),
                        err);
}

static int answer_echo(struct dps_stream *stream, const json_t *request, struct dps_error *err)
{
    if (strcmp(json_string_value(json_object_get(request, "method")) ?: "", "echo") != 0)
        return 0;
    return send_message(stream,
                        json_pack("{sO?sO?sn}", "id", json_object_get(request, "id"), "result",
                                  json_object_get(request, "params"), "error"),
                        err);
}

int dps_jsonrpc_check_error(const json_t *outcome, struct dps_error *err)
{
    const json_t *error = json_object_get(outcome, "error");
    if (!error || json_is_null(error))
        return 0;
    const char *text = json_string_value(json_object_get(error, "error") ?: error) ?: "";
    return dps_reject(err, -EREMOTEIO, "%.*s", (int)strcspn(text, "\n"), text);
}

int dps_jsonrpc_reply(struct dps_stream *stream, json_t **resultp, struct dps_error *err)
{
    int rc = 0;
    for (bool is_reply = false; !rc && !is_reply;) {
        json_t *message;
        rc = receive(stream, &message, err);
        is_reply = !json_object_get(message, "method");
        if (!rc)
            rc = is_reply ? dps_jsonrpc_check_error(message, err)
                          : answer_echo(stream, message, err);
        *resultp = is_reply ? json_incref(json_object_get(message, "result")) : NULL;
        json_decref(message);
    }
    return rc;
}
