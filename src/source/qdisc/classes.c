#include "source/qdisc/classes.h"

#include "metric/event.h"

/* For each qdisc.  A class that is kept only for its rate leaves room for those that drop. */
#define MAX_CLASSES 4096
#define MAX_WITHOUT_DROPS 256

struct dps_qdisc_class {
    struct dps_row *row; /* NULL if it has been deleted. */
    struct dps_qdisc_note settings;
    struct dps_qdisc_reading last;
    bool is_listed;
};

struct class_listing {
    struct dps_qdisc_classes *classes;
    struct dps_block *blocks;
    const struct dps_row *qdisc_row;
    bool is_cut, out_of_memory;
};

static void end_class(struct dps_qdisc_class *class, struct dps_block *blocks)
{
    dps_qdisc_note_set(&class->settings, &blocks[DPS_QDISC_CLASS_SETTINGS], NULL);
    dps_block_retire(&blocks[DPS_QDISC_CLASSES], class->row);
    *class = (struct dps_qdisc_class){ 0 };
}

static struct dps_qdisc_class *find_or_add(struct class_listing *listing,
                                           const struct dps_qdisc_reading *now, bool has_qdisc)
{
    __typeof__(listing->classes->map) *map = &listing->classes->map;
    struct dps_qdisc_class *class = dps_map_find(map, DPS_BYTES_OF(now->id.handle));
    bool has_dropped = now->raw[DPS_QDISC_DROPS];
    if (class || !(has_dropped || (has_qdisc && map->n < MAX_WITHOUT_DROPS)))
        return class;
    if (map->n == MAX_CLASSES) {
        listing->is_cut = true;
        return NULL;
    }
    class = dps_map_add(map, DPS_BYTES_OF(now->id.handle), (struct dps_qdisc_class){ 0 });
    listing->out_of_memory |= !class;
    return class;
}

static void handle_class(void *context, const struct nlmsghdr *message)
{
    struct class_listing *listing = context;
    const struct tcmsg *header = mnl_nlmsg_get_payload(message);
    struct dps_qdisc_reading now;
    struct dps_qdisc_class *class =
        dps_qdisc_parse(message, &now) ? find_or_add(listing, &now, header->tcm_info) : NULL;
    if (!class)
        return;
    if (class->row && !dps_qdisc_extend(&now, &class->last))
        end_class(class, listing->blocks);
    class->last = now;
    class->is_listed = true;

    char text[DPS_QDISC_SETTINGS_BYTES];
    dps_qdisc_settings(message, text);
    dps_qdisc_note_change(&class->settings, &listing->blocks[DPS_QDISC_CLASS_SETTINGS], text);
    if (class->row)
        return;
    dps_tc_format_handle(now.id.handle, text);
    class->row = dps_block_add_under(&listing->blocks[DPS_QDISC_CLASSES], listing->qdisc_row,
                                     (const char *[]){ text });
    listing->out_of_memory |= !class->row;
    if (class->row)
        class->row->born_ns = listing->classes->complete_ns;
}

bool dps_qdisc_classes_read(struct dps_qdisc_classes *classes, struct dps_tc_channel *channel,
                            const struct dps_qdisc_reading *qdisc, const struct dps_row *qdisc_row)
{
    struct class_listing listing = { classes, channel->sample->blocks, qdisc_row };
    if (!classes->complete_ns && !classes->qdisc_drops)
        classes->complete_ns = qdisc_row->born_ns;

    if (qdisc->raw[DPS_QDISC_DROPS] != classes->qdisc_drops) {
        DPS_EACH (class, &classes->map)
            class->is_listed = false;
        struct tcmsg which = { .tcm_ifindex = qdisc->id.ifindex, .tcm_parent = qdisc->id.handle };
        if (dps_tc_channel_dump(channel, RTM_GETTCLASS, which, handle_class, &listing))
            return !listing.out_of_memory;
        if (listing.is_cut && (classes->complete_ns || !classes->qdisc_drops))
            dps_event_warnf(&channel->sample->events,
                            "qdisc: only %d of the classes that drop on %s are followed",
                            MAX_CLASSES, dps_row_label(qdisc_row, 0));
        classes->qdisc_drops = qdisc->raw[DPS_QDISC_DROPS];
        classes->complete_ns = listing.is_cut ? 0 : channel->sample->time_ns;
    }
    if (classes->complete_ns || !classes->qdisc_drops)
        classes->complete_ns = channel->sample->time_ns;

    DPS_EACH (class, &classes->map) {
        if (!class->is_listed)
            end_class(class, listing.blocks);
        if (!class->row)
            continue;
        dps_values_set(dps_block_values(&listing.blocks[DPS_QDISC_CLASSES], class->row), 0,
                       class->last.raw[DPS_QDISC_DROPS]);
        listing.out_of_memory |= !dps_qdisc_note_set(
            &class->settings, &listing.blocks[DPS_QDISC_CLASS_SETTINGS], class->row);
    }
    return !listing.out_of_memory;
}

void dps_qdisc_classes_end(struct dps_qdisc_classes *classes, struct dps_block *blocks)
{
    DPS_EACH (class, &classes->map)
        end_class(class, blocks);
    dps_map_free(&classes->map);
    *classes = (struct dps_qdisc_classes){ 0 };
}
