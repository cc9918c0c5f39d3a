#include "analysis/tc/settings.h"

#include <math.h>

#include "analysis/route/addresses.h"

struct dps_slice dps_tc_word(const char *settings, const char *name)
{
    struct dps_slice rest = dps_slice_of(settings);
    while (rest.len && !dps_slice_is(dps_slice_cut(&rest, ' '), name))
        continue;
    return dps_slice_cut(&rest, ' ');
}

double dps_tc_figure(const char *settings, const char *name)
{
    struct dps_slice word = dps_tc_word(settings, name);
    return dps_is_digit(dps_slice_first(word)) ? strtod(word.at, NULL) : NAN;
}

double dps_tc_bits_per_s(const char *settings)
{
    struct dps_slice unit = dps_slice_skip_any(dps_tc_word(settings, "rate"), "0123456789.");
    return dps_tc_figure(settings, "rate") *
           pow(1000, dps_slice_index(unit, "bit Kbit Mbit Gbit Tbit"));
}

/* A frame also has the settings that were replaced in its interval, if they dropped packets.  Those
 * are the older rows. */
const char *dps_tc_note(const dps_ledger_list *notes, const struct dps_ledger_entry *entry,
                        const char *label)
{
    const char *text = "";
    int64_t time_ns = entry->rose.end_ns ?: entry->last_ns;
    DPS_EACH (note, notes) {
        if ((*note)->first_ns > time_ns || dps_row_compare_bytes((*note)->row, entry->row))
            continue;
        text = dps_ledger_label(*note, label);
        if ((*note)->last_ns >= time_ns)
            break;
    }
    return text;
}

bool dps_tc_match_fits(const char *match, const struct dps_lost_flow *flow)
{
    const struct {
        const char *name, *value;
        bool is_address;
    } fields[] = {
        { "ip_proto", flow->protocol },         { "src_port", flow->source_port },
        { "dst_port", flow->destination_port }, { "src_ip", flow->source, true },
        { "dst_ip", flow->destination, true },
    };
    for (size_t i = 0; i < DPS_COUNT(fields); i++) {
        struct dps_slice wanted = dps_tc_word(match, fields[i].name);
        if (wanted.len &&
            !(fields[i].is_address ? dps_address_in_prefix(fields[i].value, wanted) > 0
                                   : dps_slice_is(wanted, fields[i].value)))
            return false;
    }
    return true;
}
