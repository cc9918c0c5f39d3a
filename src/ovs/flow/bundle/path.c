#include "ovs/flow/bundle/path.h"

#include "ovs/flow/bridge/names.h"

#define ARCHIVE_EXTENSIONS "tar tgz txz tbz2 zip gz xz zst bz2 lz4"
#define TEXT_EXTENSIONS "txt text log out dump db tailed gz xz zst bz2 lz4"

/* The words of a file's name that say what it holds, and those that say when or how it was made. */
#define SUBJECT_WORDS                                                                        \
    "flows flow groups group ports port meters meter tables tlv map fdb show desc stats dp " \
    "datapath conntrack ct nb sb nbdb sbdb ovnnb ovnsb conf db"
#define FILLER_WORDS                                                                          \
    "dump dumps ovs ovn ofctl appctl dpctl vsctl of openflow o m names before after old new " \
    "later default output no"

static struct dps_slice without_extensions(struct dps_slice name, const char *extensions)
{
    for (;;) {
        struct dps_slice extension = dps_slice_after_last(name, '.');
        if (extension.len + 1 >= name.len || !dps_word_in(extension, extensions))
            return name;
        name.len -= extension.len + 1;
    }
}

static bool has_digit(struct dps_slice word)
{
    while (word.len && !dps_is_digit(*word.at))
        word = dps_slice_skip(word, 1);
    return word.len;
}

static bool is_report(struct dps_slice directory)
{
    return dps_slice_starts(directory, "sosreport-") || dps_slice_starts(directory, "bug-report-");
}

/* A report is called sosreport-HOST-CASE-YYYY-MM-DD-RANDOM, or before sos 3.6
 * sosreport-HOST.CASE-YYYYMMDDHHMMSS.  The case is optional. */
static struct dps_slice host_of_sos_report(struct dps_slice name)
{
    for (struct dps_slice rest = name; dps_slice_cut(&rest, '-'), rest.len;) {
        struct dps_slice after = rest, digits = dps_slice_cut_while(&after, dps_is_digit);
        bool is_date = digits.len == 4 && dps_slice_starts(digits, "20") && after.len >= 6 &&
                       after.at[0] == '-' && after.at[3] == '-';
        if (is_date || (digits.len >= 7 && dps_is_one_of(dps_slice_first(after) ?: '-', "-")))
            return dps_slice_span(name.at, rest.at - 1);
    }
    return name;
}

struct dps_slice dps_host_in_directory(struct dps_slice name)
{
    name = without_extensions(name, ARCHIVE_EXTENSIONS);
    if (dps_slice_eat(&name, "sosreport-"))
        return host_of_sos_report(name);
    /* Antrea has an archive for each node. */
    if (dps_slice_eat(&name, "agent_"))
        return name;
    return dps_looks_like_host(name) && has_digit(name) && !dps_slice_find(name, "sha256")
               ? name
               : DPS_SLICE("");
}

/* Whether 'rest', which is at the start of a component, is a copy of the host's own tree.  People
 * also make archives of /var/tmp and the like, whose names then start with those directories. */
static bool is_system_tree(struct dps_slice rest, bool is_in_report)
{
    struct dps_slice top = dps_slice_cut(&rest, '/'), second = dps_slice_cut(&rest, '/');
    return dps_word_in(top, "etc usr proc sys lib boot") ||
           (is_in_report && dps_word_in(top, "dev var run opt home root srv")) ||
           (dps_word_in(top, "var run") &&
            dps_word_in(second, "lib lib64 log run snap openvswitch ovn ovn-ic"));
}

static struct dps_slice take_word(struct dps_slice *rest)
{
    while (rest->len && !dps_is_alnum(*rest->at))
        *rest = dps_slice_skip(*rest, 1);
    return dps_slice_cut_while(rest, dps_is_alnum);
}

/* A leaf, a spine or an "ovs1" may be a bridge, but a directory of that name is a machine's. */
static bool is_bridge_directory(struct dps_slice name)
{
    struct dps_slice number = name, stem = dps_slice_cut_while(&number, dps_is_letter);
    return dps_looks_like_bridge(name) &&
           !(dps_word_in(stem, "leaf spine ovs") && dps_slice_is_digits(number));
}

/* A directory such as "br-int" or "ovn-dbs" sorts one host's files, and so is below the root. */
static bool is_subject_directory(struct dps_slice name)
{
    name = without_extensions(name, ARCHIVE_EXTENSIONS);
    struct dps_slice rest = name, word;
    while (dps_word_in(word = take_word(&rest),
                       SUBJECT_WORDS " dump dumps dbs databases ovs ovn of openflow openvswitch"
                                     " ofctl appctl dpctl vsctl"))
        continue;
    return !word.len || is_bridge_directory(name);
}

/* Sets the root and what it tells, and returns the rest of 'path'. */
static struct dps_slice take_root(struct dps_member_path *parts, struct dps_slice path)
{
    const char *root_end = path.at;
    bool is_fixed = false, is_in_report = false;
    for (struct dps_slice rest = path; dps_slice_chr(rest, '/');) {
        bool is_system = is_system_tree(rest, is_in_report);
        struct dps_slice name = dps_slice_cut(&rest, '/'), host = dps_host_in_directory(name);
        if (is_report(name) || (!is_fixed && !is_system && !is_in_report && host.len)) {
            root_end = dps_slice_end(name);
            parts->root_host = host.len ? host : parts->root_host;
            parts->is_system_file = is_fixed = false;
            is_in_report = is_report(name);
        } else if (is_system && !is_fixed) {
            parts->is_system_file = is_fixed = true;
        } else if (dps_slice_starts(name, "sos_") || dps_slice_is(name, "network_logs") ||
                   dps_slice_starts(name, "ovnk_database_store")) {
            /* The directory of a report may have been given any name. */
            if ((!is_fixed || parts->is_system_file) && name.at > path.at)
                root_end = name.at - 1;
            is_fixed = true;
            parts->is_system_file = false;
        } else if (!is_fixed && !is_in_report && !is_subject_directory(name)) {
            root_end = dps_slice_end(name);
        }
    }
    parts->root = dps_slice_span(path.at, root_end);
    return dps_slice_skip_any(dps_slice_from(path, root_end), "/");
}

/* The argument in a name that is a command line: "ovs-ofctl_-O_OpenFlow13_dump-flows_br-int" in a
 * sos report, and "NODE_POD_ovs_ofctl_dump_flows_br_int" in a must-gather. */
static void read_command(struct dps_member_path *parts)
{
    static const char *const verbs[] = { "dump-",       "meter-stats_", "show_",
                                         "dump_flows_", "dump_ports_",  "dump_groups_",
                                         "dump_meters_" };
    for (size_t i = 0; i < DPS_COUNT(verbs); i++) {
        struct dps_slice rest = parts->name;
        if (!dps_slice_eat_through(&rest, "ctl_") || !dps_slice_eat_through(&rest, verbs[i]))
            continue;
        if (!dps_slice_ends(dps_slice_of(verbs[i]), "_"))
            dps_slice_cut(&rest, '_');
        dps_slice_eat(&rest, "desc_");
        while (dps_slice_first(rest) == '-' || dps_slice_starts(rest, "OpenFlow"))
            dps_slice_cut(&rest, '_');
        parts->bridge = rest;
        parts->has_mangled_bridge = dps_slice_find(parts->name, "ovs_");
        return;
    }
}

/* must-gather starts a name with "NODE_POD_" or "POD_", and OpenShift's CI with "NODE--POD--".
 * Returns the rest of the name. */
static struct dps_slice take_pod(struct dps_member_path *parts)
{
    struct dps_slice name = parts->name;
    const char *start = dps_slice_find(name, "ovnkube-") ?: dps_slice_find(name, "ovs-node-");
    if (!start)
        return name;
    struct dps_slice rest = dps_slice_from(name, start);
    struct dps_slice pod = dps_slice_cut(&(struct dps_slice){ rest.at, rest.len }, '_');
    pod = dps_slice_cut_at(&pod, "--");
    /* These pods serve the databases of a whole cluster. */
    if (!dps_slice_starts(pod, "ovnkube-master") && !dps_slice_starts(pod, "ovnkube-db")) {
        parts->pod = pod;
        parts->host = dps_slice_strip_right(dps_slice_span(name.at, start), "_-");
    }
    return dps_slice_skip(rest, pod.len);
}

static bool is_known_word(struct dps_slice word)
{
    struct dps_slice version = word, stem = dps_slice_cut_while(&version, dps_is_letter);
    return dps_word_in(word, SUBJECT_WORDS " " FILLER_WORDS) ||
           (dps_word_in(stem, "of openflow") && dps_slice_is_digits(version));
}

/* Takes the words that belong to the same name as 'first', which has been taken. */
static struct dps_slice take_phrase(struct dps_slice *rest, struct dps_slice first)
{
    bool is_bridge = dps_slice_is(first, "br");
    for (bool is_second = true;; is_second = false) {
        struct dps_slice after = *rest, word = take_word(&after);
        bool is_joined = word.at == rest->at + 1 && dps_is_one_of(*rest->at, !is_bridge  ? "-."
                                                                             : is_second ? "-_"
                                                                                         : "-");
        bool is_apart =
            is_known_word(word) || dps_slice_is(word, "br") || dps_looks_like_bridge(word) ||
            (is_bridge && (dps_is_digit(dps_slice_first(word)) || dps_looks_like_host(word)));
        if (!word.len || !is_joined || (is_apart && !(is_bridge && is_second)))
            return dps_slice_span(first.at, rest->at);
        *rest = after;
    }
}

/* Reads a name such as "node1-br-int.flows" or "uplink_groups". */
static void read_words(struct dps_member_path *parts, struct dps_slice rest)
{
    bool has_subject = false;
    for (struct dps_slice word; (word = take_word(&rest)).len;) {
        has_subject |= dps_word_in(word, "flows groups ports meters tables");
        if (is_known_word(word))
            continue;
        bool is_bridge = dps_slice_is(word, "br") || dps_looks_like_bridge(word);
        if (!is_bridge || dps_slice_is(word, "br"))
            word = take_phrase(&rest, word);
        if (is_bridge && !parts->bridge.len) {
            parts->bridge = word;
            parts->has_mangled_bridge = true;
            parts->has_guessed_bridge = dps_slice_chr(dps_slice_skip(word, strlen("br-")), '-');
        } else if (!parts->host.len && dps_looks_like_host(word) && has_digit(word)) {
            parts->host = word;
        } else {
            parts->title = parts->title.len ? dps_slice_from(word, parts->title.at) : word;
        }
    }
    if (!parts->bridge.len && has_subject && dps_is_plain_name(parts->title)) {
        parts->bridge = parts->title;
        parts->title.len = 0;
        parts->has_guessed_bridge = true;
    }
}

void dps_member_path_read(struct dps_member_path *parts, struct dps_slice path)
{
    *parts = (struct dps_member_path){ .is_tail = dps_slice_ends(path, ".tailed") };
    struct dps_slice rest = take_root(parts, path), file = dps_slice_after_last(rest, '/');
    parts->name = without_extensions(file, TEXT_EXTENSIONS);
    if ((parts->is_system_file |= dps_slice_is(dps_slice_after_last(parts->name, '.'), "json")))
        return;
    read_command(parts);
    if ((dps_slice_starts(rest, "sos_") && dps_slice_find(parts->name, "ctl_")) ||
        dps_slice_find(parts->root, "bug-report-"))
        return;
    struct dps_slice words = take_pod(parts);
    read_words(parts, parts->bridge.len
                          ? dps_slice_span(words.at, DPS_MAX(words.at, parts->bridge.at))
                          : words);
    struct dps_slice parent = dps_slice_strip_right(dps_slice_span(rest.at, file.at), "/");
    if (!parts->bridge.len && is_bridge_directory(parent = dps_slice_after_last(parent, '/')))
        parts->bridge = parent;
}

/* sos names a directory after its plugin and a file after its command, and Open vSwitch's may run
 * in a container. */
static bool is_wanted_of_sos(struct dps_slice path)
{
    return (dps_slice_find(path, "ovs") || dps_slice_find(path, "ovn") ||
            dps_slice_find(path, "openvswitch")) &&
           !dps_slice_find(path, "/journalctl");
}

bool dps_member_path_is_wanted(struct dps_slice path)
{
    struct dps_member_path parts = { 0 };
    struct dps_slice rest = take_root(&parts, path), file = dps_slice_after_last(rest, '/');
    if (dps_slice_starts(rest, "proc/") || dps_slice_starts(rest, "sys/") ||
        dps_slice_starts(rest, "var/log/") || dps_slice_starts(rest, "sos_logs/") ||
        dps_slice_starts(rest, "sos_reports/") || dps_slice_find(path, "/.git/") ||
        dps_slice_starts(path, ".git/"))
        return false;
    if (!file.len)
        return true;
    if (parts.is_system_file)
        return dps_slice_find(file, "db");
    if (dps_slice_starts(rest, "sos_"))
        return is_wanted_of_sos(rest);
    struct dps_slice name = without_extensions(file, "gz xz zst bz2 lz4");
    return !dps_slice_starts(file, "._") &&
           without_extensions(name, "yaml yml jsonl sh py go c h at rst html pcap swp").len ==
               name.len;
}
