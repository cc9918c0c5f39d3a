#include "source/tc/rows.h"

#include <stdio.h>

/* The names are forgotten when there are this many, since programs come and go. */
#define MAX_NAMES 8192

const char *dps_tc_program_name(struct dps_tc_source *source, uint32_t id)
{
    struct dps_tc_name *name = dps_map_find(&source->names, DPS_BYTES_OF(id));
    if (name)
        return name->text;
    if (source->names.n == MAX_NAMES)
        dps_map_free(&source->names);
    name = dps_map_add(&source->names, DPS_BYTES_OF(id), (struct dps_tc_name){ 0 });
    if (name)
        dps_bpf_name_by_id(id, name->text);
    return name ? name->text : "";
}

struct dps_values *dps_tc_row_values(struct dps_tc_namespace *netns, const struct dps_tc_row *row)
{
    char id[12] = "";
    const char *program = "";
    if (row->program_id) {
        snprintf(id, sizeof id, "%u", row->program_id);
        program = dps_tc_program_name(netns->source, row->program_id);
    }
    const struct dps_tc_place *place = row->place;
    const char *labels[] = {
        place->interface,
        netns->channel.netns->label,
        place->direction,
        place->qdisc,
        place->block,
        row->kind,
        row->chain,
        row->pref,
        row->handle,
        row->class,
        row->order,
        row->action ?: "",
        *program || !row->program ? program : row->program,
        id,
        row->match,
    };
    if (row->match && *row->match)
        dps_keyed_set(&netns->keyed[DPS_TC_MATCHES], labels, 0, 1);
    struct dps_values *values = dps_keyed_values(&netns->keyed[DPS_TC_FILTERS], labels,
                                                 dps_tc_channel_birth(&netns->channel));
    if (values)
        dps_values_set(values, DPS_TC_ATTACHED, 1);
    return values;
}
