#include "ovs/flow/bundle/contents.h"

#include <stdio.h>

#include "input/members.h"
#include "ovs/db/db.h"
#include "ovs/flow/bridge/command.h"
#include "ovs/flow/dump.h"
#include "ovs/flow/model/port.h"

/* The row of a *_Global table ends within so many bytes. */
#define LONGEST_GLOBAL_ROW 4096

#define LONGEST_STAMP 32
#define N_LINES_JUDGED 8
#define N_FINGERPRINTED 32
#define HIDDEN_TABLE 254

/* A text holds a subject if it has the first string, and the second within a few lines of it. */
#define NEAR_BYTES 400
static const struct {
    enum dps_subject subject;
    const char *first, *second;
} markers[] = {
    { DPS_SUBJECT_GROUPS, "ST_GROUP_DESC reply", "" },
    { DPS_SUBJECT_GROUPS, "group_id=", ",type=" },
    { DPS_SUBJECT_GROUP_STATS, "ST_GROUP reply", "" },
    { DPS_SUBJECT_METERS, "OFPST_METER_CONFIG reply", "" },
    { DPS_SUBJECT_METER_STATS, "OFPST_METER reply", "" },
    { DPS_SUBJECT_TABLE_STATS, "OFPST_TABLE reply", "" },
    { DPS_SUBJECT_TLV_MAP, "NXT_TLV_TABLE_REPLY", "" },
    { DPS_SUBJECT_FEATURES, "OFPT_FEATURES_REPLY", "" },
    { DPS_SUBJECT_PORT_DESC, "OFPST_PORT_DESC reply", "" },
    { DPS_SUBJECT_FDB, "port  VLAN  MAC", "" },
    { DPS_SUBJECT_VSCTL_SHOW, "  Port ", "  Interface " },
    { DPS_SUBJECT_INTERFACES, "ofport  ", "ofport_request" },
    { DPS_SUBJECT_DPIF_SHOW, ": hit:", "/" },
    { DPS_SUBJECT_DPCTL_SHOW, "lookups: hit:", "port " },
    { DPS_SUBJECT_CONNTRACK, ",orig=(src=", "reply=(src=" },
};

static bool has_near(struct dps_slice text, const char *first, const char *second)
{
    while (dps_slice_eat_through(&text, first)) {
        if (!*second || dps_slice_find(dps_slice_take(text, NEAR_BYTES), second))
            return true;
    }
    return false;
}

static uint64_t find_markers(struct dps_slice text)
{
    uint64_t subjects = 0;
    for (size_t i = 0; i < DPS_COUNT(markers); i++) {
        if (has_near(text, markers[i].first, markers[i].second))
            subjects |= DPS_BIT(markers[i].subject);
    }
    /* From OpenFlow 1.3 on, "ovs-ofctl show" asks for the ports with a second request. */
    if (subjects & DPS_SUBJECT(FEATURES))
        subjects &= ~DPS_SUBJECT(PORT_DESC);
    /* "lookups: hit:" has the marker of dpif/show in it. */
    if (subjects & DPS_SUBJECT(DPCTL_SHOW))
        subjects &= ~DPS_SUBJECT(DPIF_SHOW);
    return subjects;
}

static void set_name(char name[DPS_LONGEST_BUNDLE_NAME + 1], struct dps_slice value)
{
    if (value.len && !dps_is_shell_variable(value))
        snprintf(name, DPS_LONGEST_BUNDLE_NAME + 1, "%.*s", DPS_SLICE_ARGS(value));
}

static void read_database(struct dps_contents *contents, const struct dps_member_path *path,
                          enum dps_ovsdb_kind kind, struct dps_slice head)
{
    static const uint64_t subjects[] = { [DPS_OVSDB_SOUTHBOUND] = DPS_SUBJECT(SOUTHBOUND),
                                         [DPS_OVSDB_NORTHBOUND] = DPS_SUBJECT(NORTHBOUND),
                                         [DPS_OVSDB_VSWITCH] = DPS_SUBJECT(CONF_DB) };
    /* A server that has yet to join its cluster has only the schema's name. */
    contents->subjects = dps_slice_find(head, "\"tables\"") ? subjects[kind] : 0;
    /* An upgrade leaves "conf.db.backup8.3.0-1234" beside the file that is in use. */
    if (dps_slice_find(path->name, ".db"))
        contents->rank = DPS_RANK_PART;
}

/* sos spells the path of a file that it has cut with dots. */
static uint64_t subject_of_tail(struct dps_slice name)
{
    return dps_slice_ends(name, "ovnsb_db")   ? DPS_SUBJECT(SOUTHBOUND)
           : dps_slice_ends(name, "ovnnb_db") ? DPS_SUBJECT(NORTHBOUND)
                                              : 0;
}

/* Whether a line starts with a time of day, alone or after a date.  A prompt may do so too. */
static bool is_stamped(struct dps_slice line)
{
    struct dps_slice start = dps_slice_take(line, LONGEST_STAMP);
    dps_slice_cut(&start, ':');
    return start.len > 4 && dps_is_digit(start.at[0]) && dps_is_digit(start.at[1]) &&
           start.at[2] == ':' && dps_is_digit(start.at[3]) &&
           !dps_slice_chr(dps_slice_span(line.at, start.at), '=') && !dps_slice_find(line, "# ") &&
           !dps_slice_find(line, "$ ");
}

static bool is_log(struct dps_slice head)
{
    int n_lines = 0, n_stamped = 0;
    for (; head.len && n_lines < N_LINES_JUDGED; n_lines++) {
        struct dps_slice line = dps_slice_cut(&head, '\n');
        if (is_stamped(line) && dps_slice_find(line, "ST_FLOW reply"))
            return true;
        n_stamped += is_stamped(line) && !dps_slice_find(line, "|WARN|");
    }
    return 2 * n_stamped > n_lines;
}

/* Whether the text is a script or a log, which may quote whole replies.  A job's output has a time
 * on each line too, but whoever saves a dump from it names the file so. */
static bool only_quotes(const struct dps_member_path *path, struct dps_slice head)
{
    bool is_named_as_dump = (path->bridge.len || dps_slice_find(path->name, "flows")) &&
                            !dps_slice_find(head, "|INFO|");
    return dps_slice_starts(head, "#!") || dps_slice_find(head, "|DBG|") ||
           (is_log(head) && !is_named_as_dump);
}

/* The rank of the version of OpenFlow whose last digit follows 'prefix', or 0 if there is none. */
static enum dps_rank rank_after(struct dps_slice text, const char *prefix)
{
    static const enum dps_rank ranks[] = { DPS_RANK_OF10, DPS_RANK_OF11, DPS_RANK_OF12,
                                           DPS_RANK_OF13, DPS_RANK_OF14, DPS_RANK_OF15 };
    if (!dps_slice_eat_through(&text, prefix) || !dps_is_digit(dps_slice_first(text)))
        return 0;
    return ranks[DPS_MIN((size_t)(*text.at - '0'), DPS_COUNT(ranks) - 1)];
}

/* ovs-ofctl prints no header to a terminal, nor with --names or --no-stats. */
static enum dps_rank rank_by_version(const struct dps_member_path *path, struct dps_slice head)
{
    if (dps_slice_find(head, " (xid=0x"))
        return rank_after(head, " (OF1.") ?: DPS_RANK_OF10;
    bool is_verbose = dps_slice_find(head, "ufid:") ||
                      (dps_slice_find(head, "n_bytes=") && dps_slice_find(head, ",actions=") &&
                       !dps_slice_find(head, " actions="));
    return rank_after(head, "OpenFlow1") ?: rank_after(path->name, "OpenFlow1") ?: rank_after(path->name, "of1")
        ?: is_verbose ? DPS_RANK_VERBOSE : DPS_RANK_PLAIN;
}

/* Notes what the prompts, commands and headings in the head name.  False if memory ran out. */
static bool read_boundaries(struct dps_contents *contents, const struct dps_dump *dump)
{
    struct dps_arena texts = { 0 };
    bool ok = true;
    size_t n_named = 0;
    DPS_EACH (boundary, &dump->boundaries) {
        if (boundary->type == DPS_AT_BRIDGE || boundary->type == DPS_AT_FILE ||
            boundary->type == DPS_AT_TITLE) {
            contents->has_commands = true;
            n_named += 2;
        }
        if (boundary->type != DPS_AT_COMMAND)
            continue;
        struct dps_command_line line = { 0 };
        ok &= dps_command_line_read(&line, boundary->text, &(struct dps_command_line){ 0 }, &texts);
        contents->has_commands |= line.calls.n || line.has_prompt;
        DPS_EACH (call, &line.calls) {
            if (!n_named)
                set_name(contents->host,
                         call->location.host.len ? call->location.host : line.prompt_host);
            if (call->type != DPS_CALL_OTHER)
                set_name(contents->bridge, call->location.bridge);
            if (call->filter.len && !n_named)
                contents->rank = DPS_RANK_PART;
            n_named += 1 + line.is_loop;
        }
        dps_array_free(&line.calls);
    }
    if (n_named > 1)
        *contents->bridge = '\0';
    dps_arena_free(&texts);
    return ok;
}

/* Notes and logs quote a flow here and there.  A dump has a header, a command, or little else. */
static bool is_dump(const struct dps_contents *contents, const struct dps_dump *dump)
{
    size_t n_bytes = 0, n_all_bytes = 0;
    DPS_EACH (flow, &dump->flows)
        n_bytes += flow->mentioned ? 0 : dps_flow_text(flow).len;
    /* A table pads its cells with blanks. */
    for (size_t i = 0; n_bytes && i < dump->loaded.len; i++)
        n_all_bytes += dump->loaded.text[i] != ' ';
    return dump->header || (n_bytes && (contents->has_commands || n_bytes > n_all_bytes / 2));
}

static void add_to_fingerprint(struct dps_contents *contents, struct dps_slice bytes)
{
    contents->fingerprint = contents->fingerprint * 31 + contents->subjects + dps_hash_name(bytes);
}

/* Where there is no cookie, the counters tell the flows of one bridge from those of another. */
static void fingerprint_flows(struct dps_contents *contents, const struct dps_dump *dump)
{
    size_t n_flows = DPS_MIN(dump->flows.n, N_FINGERPRINTED);
    bool has_cookies = false;
    DPS_EACH (flow, &dump->flows) {
        contents->has_cookies |= flow->cookie != 0;
        has_cookies |= flow->cookie && flow < dump->flows.at + n_flows;
    }
    for (size_t i = 0; i < n_flows && dump->flows.at[i].table != HIDDEN_TABLE; i++) {
        const struct dps_flow *flow = &dump->flows.at[i];
        const uint64_t key[] = { flow->table, flow->priority,
                                 has_cookies ? flow->cookie : flow->bytes };
        add_to_fingerprint(contents, DPS_BYTES_OF(key));
    }
}

static void fingerprint_ids(struct dps_contents *contents, struct dps_slice head, const char *key)
{
    for (int i = 0; i < N_FINGERPRINTED && dps_slice_eat_through(&head, key); i++)
        add_to_fingerprint(contents, dps_slice_cut_while(&head, dps_is_digit));
}

/* Reads the head as a session would, so that every form of a paste is recognised. */
static bool parse_head(struct dps_contents *contents, struct dps_slice head)
{
    struct dps_error err;
    struct dps_dump dump = { 0 };
    bool ok = !dps_loaded_copy(&dump.loaded, head, &(struct dps_load){ "", SIZE_MAX, &err }) &&
              !dps_dump_parse(&dump, NULL, &err) && read_boundaries(contents, &dump);
    if (ok && is_dump(contents, &dump)) {
        if (dump.n_of_kind[DPS_OPENFLOW] || dump.header == DPS_OPENFLOW)
            contents->subjects |= DPS_SUBJECT(FLOWS);
        if (dump.n_of_kind[DPS_DATAPATH])
            contents->subjects |= DPS_SUBJECT(DATAPATH_FLOWS);
        if (!dump.flows.n && head.len < DPS_MEMBER_HEAD_BYTES / 2 &&
            contents->subjects == DPS_SUBJECT(FLOWS))
            contents->rank = DPS_RANK_EMPTY;
        if (dump.flows.n && !dump.flows.at->has_packets)
            contents->rank = DPS_MIN(contents->rank, DPS_RANK_UNCOUNTED);
        if (dps_slice_starts(head, "table_id=254, "))
            contents->rank = DPS_RANK_HIDDEN;
        if (contents->subjects == DPS_SUBJECT(FLOWS))
            fingerprint_flows(contents, &dump);
    }
    dps_dump_free(&dump);
    return ok;
}

bool dps_contents_read_head(struct dps_contents *contents, const struct dps_member_path *path,
                            struct dps_slice head)
{
    *contents = (struct dps_contents){ .rank = DPS_RANK_PLAIN };
    enum dps_ovsdb_kind database = dps_ovsdb_kind_of_file(head);
    if (database) {
        read_database(contents, path, database, head);
        return true;
    }
    if (path->is_tail && (contents->subjects = subject_of_tail(path->name))) {
        contents->rank = DPS_RANK_EMPTY;
        return true;
    }
    if (path->is_system_file || only_quotes(path, dps_slice_skip_any(head, "\xef\xbb\xbf \t\r\n")))
        return true;

    contents->subjects = find_markers(head);
    contents->rank = rank_by_version(path, head);
    bool may_have_flows = dps_slice_find(head, "action") || dps_slice_find(head, "ST_FLOW reply");
    if ((contents->subjects || may_have_flows) && !parse_head(contents, head))
        return false;
    if (!contents->subjects && dps_slice_find(head, "ovs-ofctl: ") && path->bridge.len &&
        dps_slice_find(path->name, "flows"))
        contents->subjects = DPS_SUBJECT(FAILED_DUMP);
    if (contents->subjects == DPS_SUBJECT(GROUPS) || contents->subjects == DPS_SUBJECT(GROUP_STATS))
        fingerprint_ids(contents, head, "group_id=");
    else if (contents->subjects == DPS_SUBJECT(METERS))
        fingerprint_ids(contents, head, "meter=");
    else if (contents->subjects == DPS_SUBJECT(METER_STATS))
        fingerprint_ids(contents, head, "meter:");

    /* sos also has the datapath's flows by type, and ovs-bugtool by bridge. */
    bool is_part = contents->subjects & DPS_SUBJECT(DATAPATH_FLOWS) &&
                   (dps_slice_find(path->name, "type_") || dps_slice_find(path->name, "type=") ||
                    dps_slice_find(path->name, "dpif") || dps_slice_find(head, "dpif/dump-flows"));
    /* "ovsdb-client dump" has the interfaces among all other tables. */
    is_part |=
        contents->subjects == DPS_SUBJECT(INTERFACES) && dps_slice_find(head, "Bridge table");
    if (is_part || path->is_tail)
        contents->rank = DPS_RANK_PART;
    return true;
}

struct dps_slice dps_without_hidden_table(struct dps_slice text)
{
    const char *end = dps_slice_find(text, "\ntable_id=254, ");
    return end ? dps_slice_span(text.at, end + 1) : text;
}

void dps_contents_read_link(struct dps_contents *contents, const struct dps_member_path *path)
{
    bool is_telling = path->bridge.len || dps_slice_find(path->name, "flows") ||
                      dps_slice_find(path->name, "sb_db") || dps_slice_is(path->name, "sb");
    *contents =
        (struct dps_contents){ is_telling && !path->is_system_file ? DPS_SUBJECT(LINK) : 0 };
}

/* With interconnect, ovn-kubernetes names a node's zone after the node, in the options of both
 * databases.  Without it the one zone is called "global". */
static void read_zone(struct dps_contents *contents, struct dps_slice text)
{
    while (!*contents->host && dps_slice_eat_through(&text, "B_Global\":{\"")) {
        struct dps_slice rest = dps_slice_take(text, LONGEST_GLOBAL_ROW);
        struct dps_slice row = dps_slice_cut_at(&rest, "}}");
        if (dps_slice_eat_through(&row, "[\"name\",\"") && !dps_slice_starts(row, "global\""))
            set_name(contents->host, dps_slice_cut(&row, '"'));
    }
}

static size_t count_commands(struct dps_slice text)
{
    size_t n_commands = 0;
    while (n_commands < 2 && dps_slice_eat_through(&text, "ctl "))
        n_commands++;
    return n_commands;
}

void dps_contents_read_rest(struct dps_contents *contents, struct dps_slice text)
{
    if (contents->subjects & DPS_OVN_DATABASES)
        read_zone(contents, text);
    if (!contents->has_commands)
        return;
    if (*contents->bridge && count_commands(text) < 2) {
        contents->has_commands = false;
        return;
    }
    *contents->bridge = '\0';
    if (contents->rank <= DPS_RANK_PART && contents->subjects & DPS_SUBJECT(FLOWS))
        contents->rank = DPS_RANK_PLAIN;
    struct dps_slice rest = dps_slice_skip(text, DPS_MEMBER_HEAD_BYTES - NEAR_BYTES);
    contents->subjects |= find_markers(rest);
    if (has_near(rest, "n_packets=", "actions=") || dps_slice_find(rest, "ST_FLOW reply"))
        contents->subjects |= DPS_SUBJECT(FLOWS);
    if (has_near(rest, " used:", "actions:"))
        contents->subjects |= DPS_SUBJECT(DATAPATH_FLOWS);
}
