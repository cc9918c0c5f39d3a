#include "serve/http/http.h"

#include "base/array.h"

static const struct refusal {
    int status;
    const char *title, *text;
} refusals[] = {
    { 400, "Bad Request", "This port speaks HTTP/1.1.\n" },
    { 404, "Not Found", "The metrics are at /metrics.\n" },
    { 405, "Method Not Allowed", "Only GET and HEAD are answered.\n" },
    { 413, "Content Too Large", "A request may have no body.\n" },
    { 431, "Request Header Fields Too Large", "The request is too long.\n" },
    { 505, "HTTP Version Not Supported", "This port speaks HTTP/1.1.\n" },
    { 500, "Internal Server Error", "Out of memory.\n" },
};

static bool is_word(struct dps_slice text, const char *word)
{
    return dps_slice_equal_nocase(dps_slice_trim(text), dps_slice_of(word));
}

static void refuse(struct dps_http_request *request, int status)
{
    request->status = status;
    request->is_last = true;
}

static struct dps_slice path_of(struct dps_slice target)
{
    if (dps_slice_eat(&target, "http://") || dps_slice_eat(&target, "https://")) {
        const char *slash = dps_slice_chr(target, '/');
        target = slash ? dps_slice_span(slash, dps_slice_end(target)) : DPS_SLICE("/");
    }
    return dps_slice_cut(&target, '?');
}

static void read_request_line(struct dps_slice line, struct dps_http_request *request)
{
    struct dps_slice method = dps_slice_cut(&line, ' '), target = dps_slice_cut(&line, ' ');
    request->is_head = dps_slice_is(method, "HEAD");
    request->is_last = !dps_slice_is(line, "HTTP/1.1");
    if (request->is_last && !dps_slice_is(line, "HTTP/1.0"))
        request->status = dps_slice_starts(line, "HTTP/") ? 505 : 400;
    else if (!dps_slice_is(path_of(target), "/metrics"))
        request->status = 404;
    else
        request->status = request->is_head || dps_slice_is(method, "GET") ? 200 : 405;
}

static bool offers_gzip(struct dps_slice list)
{
    while (list.len) {
        struct dps_slice weight = dps_slice_cut(&list, ',');
        if (!is_word(dps_slice_cut(&weight, ';'), "gzip"))
            continue;
        return !is_word(dps_slice_cut(&weight, '='), "q") ||
               !dps_slice_only(dps_slice_trim(weight), "0.");
    }
    return false;
}

static void read_header(struct dps_slice value, struct dps_http_request *request)
{
    bool has_colon = dps_slice_chr(value, ':');
    struct dps_slice name = dps_slice_cut(&value, ':');
    if (!has_colon || !name.len || dps_slice_trim(name).len != name.len)
        refuse(request, 400);
    else if (is_word(name, "Transfer-Encoding") ||
             (is_word(name, "Content-Length") && !is_word(value, "0")))
        refuse(request, request->status == 200 ? 413 : request->status);
    else if (is_word(name, "Accept-Encoding"))
        request->takes_gzip |= offers_gzip(value);
    else if (is_word(name, "Connection"))
        while (value.len)
            request->is_last |= is_word(dps_slice_cut(&value, ','), "close");
}

size_t dps_http_parse(struct dps_slice input, size_t max_bytes, struct dps_http_request *request)
{
    *request = (struct dps_http_request){ 0 };
    /* A client of TLS would wait for ever for the end of a line that it never sends. */
    if (input.len && !dps_is_letter(*input.at) && !dps_is_one_of(*input.at, "\r\n")) {
        refuse(request, 400);
        return input.len;
    }
    for (struct dps_slice rest = dps_slice_take(input, max_bytes); dps_slice_chr(rest, '\n');) {
        struct dps_slice line = dps_slice_cut(&rest, '\n');
        line.len -= dps_slice_last(line) == '\r';
        if (line.len)
            (request->status ? read_header : read_request_line)(line, request);
        if (request->status == 400 || (request->status && !line.len))
            return (size_t)(rest.at - input.at);
    }
    if (input.len < max_bytes)
        return 0;
    refuse(request, 431);
    return input.len;
}

static void end_head(struct dps_buf *out, const struct dps_http_request *request,
                     const char *content_type, size_t len)
{
    dps_buf_printf(out, "Content-Type: %s\r\nContent-Length: %zu\r\n%s\r\n", content_type, len,
                   request->is_last ? "Connection: close\r\n" : "");
}

void dps_http_put_head(struct dps_buf *out, const struct dps_http_request *request,
                       const char *content_type, size_t len)
{
    dps_buf_printf(out, "HTTP/1.1 200 OK\r\nCache-Control: no-store\r\n%s",
                   request->takes_gzip ? "Content-Encoding: gzip\r\n" : "");
    end_head(out, request, content_type, len);
}

void dps_http_put_refusal(struct dps_buf *out, const struct dps_http_request *request)
{
    const struct refusal *refusal = refusals;
    while (refusal->status != request->status && refusal < refusals + DPS_COUNT(refusals) - 1)
        refusal++;
    dps_buf_printf(out, "HTTP/1.1 %d %s\r\n%s", refusal->status, refusal->title,
                   refusal->status == 405 ? "Allow: GET, HEAD\r\n" : "");
    end_head(out, request, "text/plain", strlen(refusal->text));
    dps_buf_puts(out, request->is_head ? "" : refusal->text);
}
