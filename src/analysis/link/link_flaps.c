/* Links that go down and come back. */
#include "analysis/netns/namespaces.h"
#include "render/json.h"

#define MAX_LINKS 4096
#define MAX_FINDINGS 5
#define KEPT_TIMES 6

/* The kernel may tell of the two ends of a cable this far apart. */
#define SAME_TIME_NS (1500 * DPS_MS)

/* Two outages that are further apart than this are no flapping. */
#define FLAP_NS (600 * DPS_SECOND)

struct link_outages {
    char *netns, *interface;
    int64_t ifindex, peer;
    double n_downs, n_commands; /* All outages, and those in which it was set down. */
    bool is_down, has_returned, flaps;
    int64_t first_ns, last_down_ns, last_ns;
    int64_t down_ns[KEPT_TIMES]; /* The first few. */
    size_t n_times;
};

struct link_flaps {
    struct dps_analyzer *analyzer;
    DPS_MAP(struct link_outages) links;
};

/* Only an outage adds a link.  A bridge has no carrier of its own, and goes down with its last
 * port. */
static struct link_outages *link_of(struct link_flaps *flaps, const struct dps_event *event,
                                    bool goes_down)
{
    const char *netns = dps_event_text_of(event, "netns");
    const char *interface = dps_event_text_of(event, "interface");
    int64_t ifindex = dps_event_int_of(event, "ifindex");
    dps_buf_printf(&flaps->analyzer->key, "%lld %s %s", (long long)ifindex, interface, netns);
    struct dps_slice key = dps_slice_of(dps_scratch_take(&flaps->analyzer->key));
    bool follows_ports = !strcmp(dps_event_text_of(event, "kind"), "bridge") &&
                         !strcmp(dps_event_text_of(event, "how"), "carrier");
    if (follows_ports)
        return NULL;
    if (!goes_down || flaps->links.n >= MAX_LINKS)
        return dps_map_find(&flaps->links, key);
    struct link_outages *link = dps_map_add(
        &flaps->links, key,
        (struct link_outages){ strdup(netns), strdup(interface), ifindex,
                               dps_event_int_of(event, "peer"), .first_ns = event->time_ns });
    flaps->analyzer->watcher.failed |= !link || !link->netns || !link->interface;
    return link;
}

static void add(void *state, const struct dps_frame *frame)
{
    struct dps_cursor events = frame->events;
    for (struct dps_event event; dps_event_next(&events, &event);) {
        bool goes_down = !strcmp(event.type, "nic.down");
        struct link_outages *link =
            goes_down || !strcmp(event.type, "nic.up") ? link_of(state, &event, goes_down) : NULL;
        if (!link)
            continue;
        link->is_down = goes_down;
        link->has_returned |= !goes_down;
        link->last_ns = event.time_ns;
        if (!goes_down)
            continue;
        int64_t times = DPS_MAX(dps_event_int_of(&event, "times"), 1);
        link->flaps |=
            times > 1 || (link->n_downs > 0 && event.time_ns - link->last_down_ns < FLAP_NS);
        link->n_downs += (double)times;
        link->n_commands += !strcmp(dps_event_text_of(&event, "how"), "command");
        link->last_down_ns = event.time_ns;
        if (link->n_times < KEPT_TIMES)
            link->down_ns[link->n_times++] = event.time_ns;
    }
}

/* Whether 'link' only went down because 'other' did: it is the other end of that veth pair, or is
 * stacked on that link. */
static bool follows(const struct link_outages *link, const struct link_outages *other)
{
    if (link == other || link->peer != other->ifindex || link->n_commands > 0 ||
        link->n_downs > other->n_downs || llabs(link->first_ns - other->first_ns) > SAME_TIME_NS)
        return false;
    if (other->peer == link->ifindex)
        return other->n_commands > 0 || other < link;
    return !strcmp(link->netns, other->netns);
}

static bool follows_another(const struct link_flaps *flaps, const struct link_outages *link)
{
    DPS_EACH (other, &flaps->links) {
        if (other->has_returned && follows(link, other))
            return true;
    }
    return false;
}

static void put_times(const struct dps_analyzer *analyzer, const struct link_outages *link)
{
    struct dps_findings *out = analyzer->findings;
    dps_facts_number(&out->where, "outages", link->n_downs);
    dps_facts_key(&out->where, "down_ns");
    dps_json_open(&out->where.json, "down_ns", '[');
    dps_buf_puts(&out->evidence, "It was seen to go down at ");
    for (size_t i = 0; i < link->n_times; i++) {
        dps_json_i64(&out->where.json, NULL, dps_cost_unix_ns(analyzer->cost, link->down_ns[i]));
        dps_buf_printf(
            &out->evidence, "%s%s", i ? ", " : "",
            dps_human_offset(dps_cost_offset_ns(analyzer->cost, link->down_ns[i]), false).text);
    }
    dps_json_close(&out->where.json, ']');
    dps_buf_printf(&out->evidence, "%s, and is %s at the end.",
                   link->last_down_ns > link->down_ns[link->n_times - 1] ? " and later" : "",
                   link->is_down ? "down" : "up");
}

static void put_followers(const struct link_flaps *flaps, const struct link_outages *link)
{
    struct dps_facts *whose = &flaps->analyzer->findings->whose;
    size_t n = 0;
    DPS_EACH (other, &flaps->links) {
        if (!follows(other, link) || n++ >= 3)
            continue;
        struct dps_facts place = { 0 };
        dps_netns_describe(flaps->analyzer, other->netns, &place);
        dps_facts_say(whose, "; ", "%s in %s went down with it", other->interface,
                      dps_facts_words(&place));
        dps_facts_text(whose, "netns", other->netns);
        dps_facts_text(whose, "interface", other->interface);
        dps_facts_free(&place);
    }
}

static void find_outages(const struct link_flaps *flaps, const struct link_outages *link)
{
    const struct dps_analyzer *analyzer = flaps->analyzer;
    struct dps_findings *out = analyzer->findings;
    bool by_command = link->n_commands > 0;
    dps_buf_puts(&out->subject, link->interface);
    if (link->n_downs > 1)
        dps_buf_printf(&out->title, "Link %s %s %s times", link->interface,
                       link->flaps ? "flapped: it went down" : "went down",
                       dps_human_exact((uint64_t)link->n_downs).text);
    else
        dps_buf_printf(&out->title, "Link %s went down once, and came back", link->interface);
    dps_netns_describe_link(analyzer, link->netns, link->interface, &out->where);
    put_times(analyzer, link);
    put_followers(flaps, link);

    /* A link that flaps goes before the losses, since it is the cause of those around it. */
    dps_analysis_find(
        analyzer, (struct dps_interval_sums){ link->first_ns, link->last_ns },
        (struct dps_finding){
            "link_flap", link->flaps ? DPS_LOSS : DPS_HINT, .score = link->flaps ? 1000 : 49,
            .netns = link->netns, .interface = link->interface,
            .advice =
                by_command
                    ? "A program on this host sets it down: suspect a network manager or a script."
                    : "It loses its carrier: check the other end, the cable and the optics.",
            .metrics = { "nic.rx_packets", "nic.tx_packets" } });
}

struct ranked_link {
    double rank;
    const struct link_outages *link;
};

static void judge(struct dps_analyzer *analyzer, void *state)
{
    const struct link_flaps *flaps = state;
    DPS_BEST(struct ranked_link, MAX_FINDINGS) worst = { 0 };
    size_t n = 0;
    DPS_EACH (link, &flaps->links) {
        if (!link->has_returned || follows_another(flaps, link))
            continue;
        dps_best_offer(&worst, (&(struct ranked_link){ link->n_downs, link }));
        n++;
    }
    for (size_t i = 0; i < worst.n; i++)
        find_outages(flaps, worst.at[i].link);
    if (n > worst.n) {
        dps_buf_printf(&analyzer->findings->evidence,
                       "Other links that went down and came back: %zu.", n - worst.n);
        dps_findings_remark(analyzer->findings);
    }
}

static void free_state(void *state)
{
    struct link_flaps *flaps = state;
    DPS_EACH (link, &flaps->links) {
        free(link->netns);
        free(link->interface);
    }
    dps_map_free(&flaps->links);
}

const struct dps_analysis_class dps_link_flaps_analysis = {
    .state_size = sizeof(struct link_flaps), .add = add, .judge = judge, .free = free_state
};
