#include "ovs/flow/bridge/names.h"

#include <limits.h>

#define LONGEST_NAME 128

bool dps_is_plain_name(struct dps_slice word)
{
    struct dps_slice rest = word;
    dps_slice_cut_while(&rest, dps_is_name_char);
    return !rest.len && word.len <= LONGEST_NAME && dps_is_letter(dps_slice_first(word)) &&
           dps_is_alnum(dps_slice_last(word));
}

bool dps_looks_like_bridge(struct dps_slice word)
{
    if (!dps_is_plain_name(word) || dps_slice_chr(word, '.'))
        return false;
    struct dps_slice rest = word, stem = dps_slice_cut_while(&rest, dps_is_letter);
    if (dps_slice_is_digits(rest) &&
        (dps_slice_starts(stem, "br") || dps_word_in(stem, "s sw switch bridge ovs leaf spine")))
        return true;
    return dps_slice_is(stem, "BR") || dps_slice_ends(stem, "br") || dps_slice_ends(word, "-br") ||
           dps_slice_find(word, "-br-") || dps_slice_starts(word, "ovs-br");
}

bool dps_looks_like_host(struct dps_slice word)
{
    static const char stems[] = "node host compute cmp worker master controller ctl network hv "
                                "hypervisor server srv chassis gw gateway dpu vm ip";
    if (!dps_is_plain_name(word))
        return false;
    for (struct dps_slice rest = word; rest.len;) {
        struct dps_slice stem = dps_slice_cut_while(&rest, dps_is_letter);
        if (stem.len < word.len && dps_word_in(stem, stems))
            return true;
        rest = dps_slice_skip(rest, 1);
    }
    return false;
}

/* Returns what follows the last 'c', or all of 'text', and leaves what precedes it. */
static struct dps_slice cut_last(struct dps_slice *text, char c)
{
    struct dps_slice tail = dps_slice_after_last(*text, c);
    text->len -= tail.len + (tail.len < text->len);
    return tail;
}

static struct dps_slice without_extensions(struct dps_slice name)
{
    for (;;) {
        struct dps_slice stem = name, extension = cut_last(&stem, '.');
        if (!stem.len || !dps_word_in(extension, "txt log out dump flows of dp gz zst"))
            return name;
        name = stem;
    }
}

bool dps_has_text_extension(struct dps_slice word)
{
    return without_extensions(word).len < word.len;
}

bool dps_looks_like_file(struct dps_slice word)
{
    if (dps_slice_chr(word, '=') || dps_slice_chr(word, '|') || word.len > PATH_MAX)
        return false;
    struct dps_slice name = cut_last(&word, '/');
    return dps_has_text_extension(name) || dps_slice_find(name, "dump-") ||
           (word.len && dps_is_plain_name(name));
}

/* The bridge in the name of a sos report's file, such as
 * "ovs-appctl_bridge.dump-flows_--offload-stats_br-int".  Empty for other names. */
static struct dps_slice argument_in_name(struct dps_slice name)
{
    const char *verb = dps_slice_find(name, "dump-") ?: dps_slice_find(name, "meter-stats_");
    struct dps_slice rest = verb ? dps_slice_from(name, verb) : DPS_SLICE("");
    do {
        dps_slice_cut(&rest, '_');
    } while (dps_slice_first(rest) == '-');
    return rest;
}

/* "br0-flows" and "tables_br0" are files of one bridge. */
static struct dps_slice without_subject(struct dps_slice name)
{
    static const char subjects[] = "flows tables meters groups";
    for (const char *separator = "-_."; *separator; separator++) {
        struct dps_slice head = name, tail = name;
        if (dps_word_in(cut_last(&head, *separator), subjects) && head.len)
            return head;
        if (dps_word_in(dps_slice_cut(&tail, *separator), subjects) && tail.len)
            return tail;
    }
    return name;
}

void dps_location_set_file(struct dps_location *location, struct dps_slice path)
{
    struct dps_slice name = without_extensions(cut_last(&path, '/'));
    struct dps_slice argument = argument_in_name(name);
    path = dps_slice_cut_at(&path, "/sos_commands");
    dps_slice_eat(&path, "./");
    location->container = dps_slice_is(path, ".") ? DPS_SLICE("") : path;
    location->bridge = argument.len ? argument : without_subject(name);
}

void dps_location_set_target(struct dps_location *location, struct dps_slice target)
{
    if (dps_slice_ends(target, ".mgmt")) {
        dps_slice_eat(&target, "unix:");
        target.len -= strlen(".mgmt");
        location->bridge = cut_last(&target, '/');
        if (target.len && !dps_slice_ends(target, "/run/openvswitch"))
            location->container = target;
    } else {
        /* A datapath may be given with its type, as in system@ovs-system. */
        location->bridge = dps_slice_after_last(target, '@');
    }
}
