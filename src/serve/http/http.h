/* The little of HTTP/1.1 that a scrape needs.  libevent 2.1's own server can limit neither its
 * connections nor the time that a request may take, and so is not used. */
#pragma once

#include "base/slice.h"

struct dps_http_request {
    int status; /* The status that the response is to have. */
    bool is_head, takes_gzip;
    bool is_last; /* The connection ends after the response. */
};

/* Returns how many bytes the first request in 'input' has, or 0 if more are needed.  One with a
 * body, or with more than 'max_bytes', is refused. */
size_t dps_http_parse(struct dps_slice input, size_t max_bytes, struct dps_http_request *request);

/* Appends the status line and headers of a response with status 200. */
void dps_http_put_head(struct dps_buf *out, const struct dps_http_request *request,
                       const char *content_type, size_t len);

/* Appends the whole response, for any other status. */
void dps_http_put_refusal(struct dps_buf *out, const struct dps_http_request *request);
