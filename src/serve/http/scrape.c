#include "serve/http/scrape.h"

#include "base/deflate.h"
#include "serve/http/http.h"

/* Without a new frame a page still ages: its sources turn stale. */
#define MAX_PAGE_AGE_NS (100 * DPS_MS)

/* However often samples and scrapes come, rendering leaves the loop time for its other work. */
#define REST_FACTOR 3
#define MAX_REST_NS DPS_SECOND

struct scrape_client {
    struct dps_scrapes *scrapes;
    struct dps_net_link *link;
    int64_t request_ns; /* When the request that is due began; 0 if none is. */
    char host[NI_MAXHOST];
    struct dps_audience audience;
    bool is_identified;
};

static void note_news(struct dps_scrapes *scrapes)
{
    for (size_t i = 0; i < DPS_N_CLEARANCES; i++)
        scrapes->renderings[i].has_news = true;
}

void dps_scrapes_add(struct dps_scrapes *scrapes, const struct dps_frame *frame)
{
    dps_prometheus_add(scrapes->prometheus, frame);
    note_news(scrapes);
}

static void forget_page(struct dps_rendering *rendering)
{
    dps_reply_unref(rendering->page);
    dps_reply_unref(rendering->packed);
    rendering->page = rendering->packed = NULL;
}

void dps_scrapes_free(struct dps_scrapes *scrapes)
{
    for (size_t i = 0; i < DPS_N_CLEARANCES; i++)
        forget_page(&scrapes->renderings[i]);
    dps_prometheus_free(scrapes->prometheus);
}

static bool render(struct dps_scrapes *scrapes, struct dps_audience audience)
{
    struct dps_rendering *rendering = &scrapes->renderings[audience.clearance];
    struct dps_error err;
    forget_page(rendering);
    rendering->has_news = false;
    rendering->rendered_ns = dps_now_ns();
    rendering->cost_ns = 0;
    rendering->page_serial = dps_prometheus_serial(scrapes->prometheus);
    rendering->page = dps_reply_new();
    return rendering->page &&
           !dps_prometheus_render(scrapes->prometheus, audience, rendering->rendered_ns,
                                  &rendering->page->bytes, &err);
}

static bool pack(struct dps_rendering *rendering)
{
    if (!(rendering->packed = dps_reply_new()))
        return false;
    dps_buf_deflate(&rendering->packed->bytes, dps_buf_slice(&rendering->page->bytes),
                    DPS_DEFLATE_GZIP);
    return !rendering->packed->bytes.failed;
}

/* NULL without memory. */
static struct dps_reply *current_page(struct dps_scrapes *scrapes, struct dps_audience audience,
                                      bool packed)
{
    struct dps_rendering *rendering = &scrapes->renderings[audience.clearance];
    int64_t age_ns = dps_now_ns() - rendering->rendered_ns;
    int64_t rest_ns = DPS_MIN(REST_FACTOR * rendering->cost_ns, MAX_REST_NS);
    bool is_due = !rendering->page || ((rendering->has_news || age_ns > MAX_PAGE_AGE_NS) &&
                                       age_ns > rendering->cost_ns + rest_ns);
    if (is_due || (packed && !rendering->packed)) {
        int64_t start_ns = dps_now_ns();
        if ((is_due && !render(scrapes, audience)) || (packed && !pack(rendering)))
            forget_page(rendering);
        rendering->cost_ns += dps_now_ns() - start_ns;
    }
    return packed ? rendering->packed : rendering->page;
}

static struct dps_audience audience_of(struct scrape_client *client)
{
    const struct dps_scrapes *scrapes = client->scrapes;
    if (!client->is_identified)
        client->audience = scrapes->identify
                               ? scrapes->identify(scrapes->context, client->link->socket.fd)
                               : DPS_FULL_AUDIENCE;
    client->is_identified = true;
    return client->audience;
}

/* NULL without memory.  HEAD gets no values, so it is no scrape. */
static struct dps_reply *page_for(struct scrape_client *client,
                                  const struct dps_http_request *request)
{
    struct dps_scrapes *scrapes = client->scrapes;
    struct dps_audience audience = audience_of(client);
    if (request->is_head)
        return current_page(scrapes, audience, request->takes_gzip);
    struct dps_scrape scrape = { client, client->host, dps_now_ns() };
    if (dps_prometheus_settle(scrapes->prometheus,
                              dps_scrapers_oldest_page(&scrapes->scrapers, &scrape)))
        note_news(scrapes);
    struct dps_reply *page = current_page(scrapes, audience, request->takes_gzip);
    if (page)
        dps_scrapers_note(&scrapes->scrapers, &scrape,
                          scrapes->renderings[audience.clearance].page_serial);
    return page;
}

static bool respond(struct scrape_client *client, struct dps_http_request *request)
{
    struct dps_net_link *link = client->link;
    struct dps_reply *page = request->status == 200 ? page_for(client, request) : NULL;
    struct dps_buf head = { 0 };
    if (page) {
        dps_http_put_head(&head, request, DPS_PROMETHEUS_CONTENT_TYPE, page->bytes.len);
    } else {
        request->status = request->status == 200 ? 500 : request->status;
        dps_http_put_refusal(&head, request);
    }
    link->is_known |= !!page;
    link->is_ending = request->is_last;
    /* The scraper's next connection may come before this one is closed. */
    if (link->is_ending)
        dps_scrapers_disconnect(&client->scrapes->scrapers, client);
    bool ok = !head.failed && !evbuffer_add(link->output, head.data, head.len);
    dps_buf_free(&head);
    if (!ok || !page || request->is_head)
        return ok;
    dps_link_hold(link, page);
    return !evbuffer_add_reference(link->output, page->bytes.data, page->bytes.len, NULL, NULL);
}

/* One request at a time, so that a client holds one page at most. */
static bool advance(void *state)
{
    struct scrape_client *client = state;
    struct dps_net_link *link = client->link;
    if (evbuffer_get_length(link->output))
        return true;
    dps_link_hold(link, NULL);
    size_t len = evbuffer_get_length(link->input);
    if (!len)
        return true;
    struct dps_slice input = { (const char *)evbuffer_pullup(link->input, -1), len };
    if (!input.at)
        return false;
    struct dps_http_request request;
    size_t n_taken = dps_http_parse(input, DPS_MAX_HEADER_BYTES, &request);
    client->request_ns = n_taken ? 0 : client->request_ns ?: dps_now_ns();
    evbuffer_drain(link->input, n_taken);
    return !n_taken || respond(client, &request);
}

static struct dps_wait wait_of(const void *state)
{
    const struct scrape_client *client = state;
    return client->request_ns ? (struct dps_wait){ DPS_AWAIT_REST, client->request_ns }
                              : (struct dps_wait){ DPS_AWAIT_REQUEST, client->link->sent_ns };
}

static void *open_client(void *scrapes, struct dps_net_link *link)
{
    struct scrape_client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    *client = (struct scrape_client){ scrapes, link, link->opened_ns };
    dps_address_host(dps_endpoint_of(link->socket.fd, true).text, "", client->host);
    return client;
}

static void close_client(void *state)
{
    struct scrape_client *client = state;
    dps_scrapers_disconnect(&client->scrapes->scrapers, client);
    free(client);
}

static const char needs_tls[] = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\n"
                                "Connection: close\r\n\r\nThis port needs TLS: use https://.\n";

const struct dps_protocol dps_scrape_protocol = {
    .alpn = "http/1.1",
    .needs_tls = { needs_tls, sizeof needs_tls - 1 },
    .open = open_client,
    .close = close_client,
    .advance = advance,
    .wait = wait_of,
};
