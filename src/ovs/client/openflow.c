#include "ovs/client/openflow.h"

enum {
    OF10 = 1,
    OF13 = 4,
    OF14 = 5,
    OF15 = 6,
};

enum message_type {
    HELLO = 0,
    ERROR = 1,
    OF10_REQUEST = 16, /* For statistics.  The reply's type is the next. */
    OF13_REQUEST = 18,
};

enum multipart_type {
    FLOWS = 1,
    TABLES = 3,
    PORTS = 4,
    GROUPS = 6,
    METERS = 9,
    METER_CONFIG = 10,
    NICIRA_FLOWS = 0xffff, /* The flows of plain OpenFlow 1.0 lack most fields. */
};

#define FLOWS_AT_A_TIME 20000

/* Open vSwitch keeps its rules for misses there, and shows them only if asked for this table. */
#define INTERNAL_TABLE 254

#define ALL_METERS 0xffffffff
#define ALL_GROUPS 0xfffffffc
#define MOST_METERS_OR_GROUPS (1 << 22)

#define HEADER_BYTES 8
#define NICIRA 0x2320
#define MORE_FOLLOWS 1
#define VERSION_BITMAP 1
#define RESET_COUNTS 4
#define METER_COUNTS_PACKETS 2
#define BAND_DROPS 1
#define OXS_AGE 0x80020008
#define OXS_PACKETS 0x80020808
#define OXS_BYTES 0x80020a08

/* Reads a big-endian number of 'len' bytes; 0 beyond the end. */
static uint64_t number_at(struct dps_slice bytes, size_t at, size_t len)
{
    uint64_t value = 0;
    for (size_t i = 0; at + len <= bytes.len && i < len; i++)
        value = value << 8 | (uint8_t)bytes.at[at + i];
    return value;
}

static void put_number(struct dps_buf *out, uint64_t value, size_t len)
{
    while (len--)
        dps_buf_putc(out, len < sizeof value ? (uint8_t)(value >> 8 * len) : 0);
}

static size_t padded(size_t len)
{
    return (len + 7) / 8 * 8;
}

static int malformed(struct dps_error *err)
{
    return dps_reject(err, -EPROTO, "an OpenFlow message is malformed");
}

static enum multipart_type flows_type(uint8_t version)
{
    return version == OF10 ? NICIRA_FLOWS : FLOWS;
}

static size_t head_bytes(uint8_t version, enum multipart_type type)
{
    return type == NICIRA_FLOWS ? 24 : version == OF10 ? 12 : 16;
}

static uint8_t request_type(uint8_t version)
{
    return version == OF10 ? OF10_REQUEST : OF13_REQUEST;
}

static void put_head(struct dps_buf *out, uint8_t version, bool is_reply, enum multipart_type type,
                     size_t body_bytes)
{
    put_number(out, version, 1);
    put_number(out, request_type(version) + is_reply, 1);
    put_number(out, head_bytes(version, type) + body_bytes, 2);
    put_number(out, 0, 4);
    put_number(out, type, 2);
    put_number(out, 0, version == OF10 ? 2 : 6);
    if (type == NICIRA_FLOWS) {
        put_number(out, NICIRA, 4);
        put_number(out, 0, 8);
    }
}

/* 'message' lasts until the next call. */
static int receive(struct dps_openflow *of, struct dps_slice *message, struct dps_error *err)
{
    for (;;) {
        struct dps_slice rest = dps_stream_unread(&of->stream);
        size_t len = number_at(rest, 2, 2);
        if (rest.len >= HEADER_BYTES && rest.len >= len) {
            *message = dps_slice_take(rest, len);
            of->stream.n_taken += len;
            return len < HEADER_BYTES ? malformed(err) : 0;
        }
        int rc = dps_stream_receive(&of->stream, err);
        if (rc)
            return rc;
    }
}

/* Returns a bit for each version.  Without a bitmap, the switch speaks all up to its HELLO's. */
static uint64_t versions_of(struct dps_slice hello)
{
    if (number_at(hello, HEADER_BYTES, 2) == VERSION_BITMAP)
        return number_at(hello, HEADER_BYTES + 4, 4);
    return (UINT64_C(2) << DPS_MIN(number_at(hello, 0, 1), OF15)) - 1;
}

static int greet(struct dps_openflow *of, struct dps_error *err)
{
    /* 1.0 comes last: it cannot express all instructions, and flows would seem to drop. */
    static const uint8_t preferred[] = { OF13, OF14, OF15, OF10 };
    struct dps_slice hello;
    int rc = receive(of, &hello, err);
    if (rc || number_at(hello, 1, 1) != HELLO)
        return rc ?: malformed(err);
    for (size_t i = 0; !of->version && i < DPS_COUNT(preferred); i++)
        of->version = versions_of(hello) >> preferred[i] & 1 ? preferred[i] : 0;
    if (!of->version)
        return dps_reject(err, -EPROTONOSUPPORT,
                          "it speaks only OpenFlow 1.1 or 1.2 (add OpenFlow13 to its protocols)");

    const char answer[HEADER_BYTES] = { (char)of->version, HELLO, 0, HEADER_BYTES };
    return dps_stream_send(&of->stream, (struct dps_slice){ answer, sizeof answer }, err);
}

int dps_openflow_open(struct dps_openflow *of, const struct dps_vswitchd *vswitchd,
                      const char *bridge, struct dps_error *err)
{
    *of = (struct dps_openflow){ 0 };
    return dps_vswitchd_connect(vswitchd, bridge, &of->stream, err) ?: greet(of, err);
}

void dps_openflow_close(struct dps_openflow *of)
{
    dps_stream_close(&of->stream);
}

/* Takes the first entry off 'body', or returns false. */
typedef bool entry_fn(struct dps_slice *body, uint8_t version, void *context);

/* Sends and frees 'requests', which are 'n_requests' of one type. */
static int exchange(struct dps_openflow *of, struct dps_buf *requests, size_t n_requests,
                    enum multipart_type type, entry_fn *take, void *context, struct dps_error *err)
{
    int rc = requests->failed ? dps_no_memory(err)
                              : dps_stream_send(&of->stream, dps_buf_slice(requests), err);
    dps_buf_free(requests);
    struct dps_slice message;
    while (!rc && n_requests && !(rc = receive(of, &message, err))) {
        if (number_at(message, 1, 1) == ERROR)
            return dps_reject(err, -EREMOTEIO, "it refuses a request (OpenFlow error %d.%d)",
                              (int)number_at(message, 8, 2), (int)number_at(message, 10, 2));
        if (number_at(message, 1, 1) != request_type(of->version) + 1U)
            continue;
        struct dps_slice body = dps_slice_skip(message, head_bytes(of->version, type));
        while (body.len) {
            if (!take(&body, of->version, context))
                return malformed(err);
        }
        n_requests -= !(number_at(message, 10, 2) & MORE_FOLLOWS);
    }
    return rc;
}

/* 'all' is the number that stands for all ports, meters or groups.  Tables need none. */
static int ask_for_all(struct dps_openflow *of, enum multipart_type type, uint32_t all,
                       entry_fn *take, void *context, struct dps_error *err)
{
    struct dps_buf request = { 0 };
    size_t body_bytes = type == TABLES ? 0 : 8;
    put_head(&request, of->version, false, type, body_bytes);
    put_number(&request, (uint64_t)all << 32, body_bytes);
    return exchange(of, &request, 1, type, take, context, err);
}

static bool cut_entry(struct dps_slice *body, size_t len, size_t least, struct dps_slice *entry)
{
    *entry = dps_slice_take(*body, len);
    *body = dps_slice_skip(*body, len);
    return entry->len == len && len >= least;
}

static bool take_port(struct dps_slice *body, uint8_t version, void *context)
{
    bool is_sized = version >= OF14;
    size_t len = is_sized ? number_at(*body, 0, 2) : version == OF10 ? 104 : 112;
    struct dps_slice entry;
    if (!cut_entry(body, len, 80, &entry))
        return false;
    /* Reserved ports differ between the versions only in their upper bits. */
    struct dps_of_port port = { number_at(entry, version == OF10 ? 0 : is_sized ? 6 : 2, 2) };
    for (size_t i = 0; i < DPS_OF_N_PORT_COUNTERS; i++)
        port.counters[i] = number_at(entry, (is_sized ? 16 : 8) + 8 * i, 8);
    dps_of_ports *ports = context;
    return ports->n <= UINT16_MAX && dps_array_push(ports, port);
}

int dps_openflow_ports(struct dps_openflow *of, dps_of_ports *ports, struct dps_error *err)
{
    ports->n = 0;
    return ask_for_all(of, PORTS, of->version == OF10 ? 0xffff0000 : UINT32_MAX, take_port, ports,
                       err);
}

static bool take_table(struct dps_slice *body, uint8_t version, void *context)
{
    size_t at = version == OF10 ? 44 : 4;
    struct dps_slice entry;
    if (!cut_entry(body, at + 20, 0, &entry))
        return false;
    struct dps_of_table table = { .number = number_at(entry, 0, 1),
                                  .n_flows = number_at(entry, at, 4),
                                  .lookups = number_at(entry, at + 4, 8),
                                  .matches = number_at(entry, at + 12, 8) };
    dps_of_tables *tables = context;
    return tables->n <= UINT8_MAX && dps_array_push(tables, table);
}

int dps_openflow_tables(struct dps_openflow *of, dps_of_tables *tables, struct dps_error *err)
{
    tables->n = 0;
    return ask_for_all(of, TABLES, 0, take_table, tables, err);
}

/* A meter's or group's entry has 40 bytes, and then two counters for each band or bucket. */
#define BEFORE_PARTS 40

static bool take_meter(struct dps_slice *body, uint8_t version, void *context)
{
    struct dps_switch_statistics *statistics = context;
    struct dps_slice entry;
    if (!cut_entry(body, number_at(*body, 4, 2), BEFORE_PARTS, &entry))
        return false;
    struct dps_meter_drops meter = { .id = number_at(entry, 0, 4),
                                     .n_flows = number_at(entry, 12, 4) };
    for (size_t at = BEFORE_PARTS; at < entry.len; at += 16) {
        meter.packets += number_at(entry, at, 8);
        meter.bytes += number_at(entry, at + 8, 8);
    }
    return !meter.packets || (statistics->meters.n < MOST_METERS_OR_GROUPS &&
                              dps_array_push(&statistics->meters, meter));
}

static bool take_group(struct dps_slice *body, uint8_t version, void *context)
{
    struct dps_switch_statistics *statistics = context;
    struct dps_slice entry;
    if (!cut_entry(body, number_at(*body, 0, 2), BEFORE_PARTS, &entry))
        return false;
    struct dps_dead_group group = { number_at(entry, 4, 4) };
    return entry.len > BEFORE_PARTS || (statistics->dead_groups.n < MOST_METERS_OR_GROUPS &&
                                        dps_array_push(&statistics->dead_groups, group));
}

int dps_openflow_meters_and_groups(struct dps_openflow *of,
                                   struct dps_switch_statistics *statistics, struct dps_error *err)
{
    if (of->version == OF10)
        return 0;
    int rc = ask_for_all(of, METERS, ALL_METERS, take_meter, statistics, err);
    /* A datapath that has no meters refuses the question. */
    if (!rc || rc == -EREMOTEIO)
        rc = ask_for_all(of, GROUPS, ALL_GROUPS, take_group, statistics, err);
    dps_array_sort(&statistics->dead_groups, dps_dead_groups_compare);
    return rc == -EREMOTEIO ? 0 : rc;
}

static bool take_meter_config(struct dps_slice *body, uint8_t version, void *context)
{
    struct dps_slice entry, band;
    if (!cut_entry(body, number_at(*body, 0, 2), 8, &entry))
        return false;
    uint64_t flags = number_at(entry, 2, 2);
    struct dps_of_meter meter = { number_at(entry, 4, 4), flags & METER_COUNTS_PACKETS };
    for (struct dps_slice bands = dps_slice_skip(entry, 8); bands.len;) {
        if (!cut_entry(&bands, number_at(bands, 2, 2), 12, &band))
            return false;
        if (number_at(band, 0, 2) == BAND_DROPS &&
            (!meter.rate || number_at(band, 4, 4) < meter.rate))
            meter.rate = number_at(band, 4, 4);
    }
    dps_of_meters *meters = context;
    return meters->n < MOST_METERS_OR_GROUPS && dps_array_push(meters, meter);
}

int dps_openflow_meter_rates(struct dps_openflow *of, dps_of_meters *meters, struct dps_error *err)
{
    meters->n = 0;
    return ask_for_all(of, METER_CONFIG, ALL_METERS, take_meter_config, meters, err);
}

static size_t cookie_offset(uint8_t version)
{
    return version == OF15 ? 16 : 24;
}

/* In 1.5 the counters follow the match, as a list of fields.  Returns the length of that. */
static size_t read_oxs(struct dps_slice rest, struct dps_of_flow *flow)
{
    struct dps_slice list = dps_slice_take(rest, number_at(rest, 2, 2));
    for (size_t at = 4; at < list.len; at += 4 + number_at(list, at + 3, 1)) {
        if (number_at(list, at, 4) == OXS_PACKETS)
            flow->packets = number_at(list, at + 4, 8);
        else if (number_at(list, at, 4) == OXS_BYTES)
            flow->bytes = number_at(list, at + 4, 8);
        else if (number_at(list, at, 4) == OXS_AGE)
            flow->age = number_at(list, at + 4, 8);
    }
    return padded(list.len);
}

bool dps_of_flow_next(struct dps_slice *entries, uint8_t version, struct dps_of_flow *flow)
{
    size_t fixed_bytes = version == OF15 ? 24 : 48;
    struct dps_slice entry;
    if (!cut_entry(entries, number_at(*entries, 0, 2), fixed_bytes, &entry))
        return false;
    struct dps_slice rest = dps_slice_skip(entry, fixed_bytes);
    size_t match_bytes = version == OF10 ? number_at(entry, 18, 2) : number_at(rest, 2, 2);
    *flow = (struct dps_of_flow){
        .version = version,
        .table = number_at(entry, version == OF15 ? 4 : 2, 1),
        .priority = number_at(entry, version == OF15 ? 6 : 12, 2),
        .cookie = number_at(entry, cookie_offset(version), 8),
        .packets = version == OF15 ? DPS_OF_UNKNOWN : number_at(entry, 32, 8),
        .bytes = version == OF15 ? DPS_OF_UNKNOWN : number_at(entry, 40, 8),
        .age = version == OF15 ? 0 : number_at(entry, 4, 8),
        .resets_counts =
            version == OF10 || number_at(entry, version == OF15 ? 12 : 18, 2) & RESET_COUNTS,
        .entry = entry,
        .match = dps_slice_take(rest, match_bytes),
    };
    rest = dps_slice_skip(rest, padded(match_bytes));
    flow->actions = dps_slice_skip(rest, version == OF15 ? read_oxs(rest, flow) : 0);
    return flow->match.len == match_bytes;
}

static bool take_flow(struct dps_slice *body, uint8_t version, void *entries)
{
    struct dps_of_flow flow;
    if (!dps_of_flow_next(body, version, &flow))
        return false;
    if (flow.packets && flow.packets != DPS_OF_UNKNOWN)
        dps_buf_put_slice(entries, flow.entry);
    return true;
}

/* All flows of one table: any output port and group, any cookie, an empty match. */
static void put_flow_request(struct dps_buf *out, uint8_t version, uint8_t table)
{
    put_head(out, version, false, flows_type(version), version == OF10 ? 8 : 40);
    if (version == OF10) {
        put_number(out, 0xffff0000, 4);
        put_number(out, (uint32_t)table << 24, 4);
        return;
    }
    put_number(out, (uint32_t)table << 24, 4);
    put_number(out, UINT64_MAX, 8);
    put_number(out, 0, 20);
    put_number(out, UINT64_C(0x00010004) << 32, 8);
}

/* ovs-vswitchd does nothing else while it answers, so it gets a few tables at a time.  Not each by
 * itself: every turn of its main loop visits all ports. */
int dps_openflow_hit_flows(struct dps_openflow *of, const dps_of_tables *tables,
                           struct dps_buf *entries, struct dps_error *err)
{
    int rc = 0;
    for (size_t i = 0; !rc && i < tables->n;) {
        struct dps_buf requests = { 0 };
        size_t n_requests = 0;
        for (uint64_t n_flows = 0; i < tables->n; i++) {
            n_flows += tables->at[i].n_flows;
            if (n_requests && n_flows > FLOWS_AT_A_TIME)
                break;
            if (tables->at[i].n_flows) {
                put_flow_request(&requests, of->version, tables->at[i].number);
                n_requests++;
            }
        }
        rc = exchange(of, &requests, n_requests, flows_type(of->version), take_flow, entries, err);
    }
    return rc ?: entries->failed ? dps_no_memory(err) : 0;
}

/* The other rules of priority 0 there drop, and so have no actions. */
static bool take_internal_flow(struct dps_slice *body, uint8_t version, void *packets)
{
    struct dps_of_flow flow;
    if (!dps_of_flow_next(body, version, &flow))
        return false;
    if (!flow.priority && flow.actions.len && flow.packets != DPS_OF_UNKNOWN)
        *(uint64_t *)packets = flow.packets;
    return true;
}

int dps_openflow_misses_to_controller(struct dps_openflow *of, uint64_t *packets,
                                      struct dps_error *err)
{
    struct dps_buf request = { 0 };
    put_flow_request(&request, of->version, INTERNAL_TABLE);
    return exchange(of, &request, 1, flows_type(of->version), take_internal_flow, packets, err);
}

void dps_of_flow_put_reply(const struct dps_of_flow *flow, uint64_t cookie, struct dps_buf *out)
{
    size_t at = cookie_offset(flow->version);
    put_head(out, flow->version, true, flows_type(flow->version), flow->entry.len);
    dps_buf_put_slice(out, dps_slice_take(flow->entry, at));
    put_number(out, cookie, 8);
    dps_buf_put_slice(out, dps_slice_skip(flow->entry, at + 8));
}
