/* Two snapshots list what they share in the same order, so one merge matches them. */
#include "base/map.h"
#include "metric/doca.h"
#include "source/doca/program.h"

/* An object that is to get a row. */
struct new_object {
    const struct dps_spy_record *record;
    uint32_t index;
    bool is_new; /* It was not in the snapshot before. */
};

struct owner {
    const struct dps_spy_record *record;
    uint32_t index;
    uint64_t n_entries;
};

struct row_merge {
    struct dps_doca_program *program;
    struct dps_block *blocks;
    size_t n_passed; /* Of the program's former objects. */
    dps_doca_objects objects;
    DPS_ARRAY(struct new_object) new_objects;
    DPS_ARRAY(struct owner) owners; /* By number. */
};

static bool is_counter(const struct dps_spy_record *record)
{
    return record->type >= DPS_SPY_MISS;
}

static enum dps_doca_table table_of(const struct dps_spy_record *record)
{
    return is_counter(record)             ? DPS_DOCA_COUNTERS
           : record->type == DPS_SPY_PIPE ? DPS_DOCA_PIPES
                                          : DPS_DOCA_PORTS;
}

/* A key's lowest two bits are its table. */
static uint64_t key_of(const struct dps_spy_record *record)
{
    uint64_t place =
        is_counter(record) ? (uint64_t)record->type << 32 | record->place : record->owner;
    return place << 2 | table_of(record);
}

static void retire(struct row_merge *merge, const struct dps_doca_object *object)
{
    dps_block_retire(&merge->blocks[object->key & 3], object->row);
}

/* Retires the former objects that come before 'object', and returns its entry in the former
 * snapshot. */
static const struct dps_doca_object *advance_to(struct row_merge *merge,
                                                const struct dps_doca_object *object)
{
    const dps_doca_objects *former = &merge->program->objects;
    while (merge->n_passed < former->n && former->at[merge->n_passed].key <= object->key) {
        const struct dps_doca_object *next = &former->at[merge->n_passed++];
        if (next->key == object->key && next->serial == object->serial)
            return next;
        retire(merge, next);
    }
    return NULL;
}

static void set_counts(struct row_merge *merge, struct dps_row *row,
                       const struct dps_spy_record *record)
{
    struct dps_values *values = dps_block_values(&merge->blocks[DPS_DOCA_COUNTERS], row);
    dps_values_set(values, DPS_DOCA_PACKETS, record->packets);
    dps_values_set(values, DPS_DOCA_BYTES, record->bytes);
}

static bool note_owner(struct row_merge *merge, const struct dps_spy_record *record)
{
    while (merge->owners.n < record->owner) {
        if (!dps_array_push(&merge->owners, (struct owner){ 0 }))
            return false;
    }
    return dps_array_push(&merge->owners, (struct owner){ record, (uint32_t)merge->objects.n - 1 });
}

static struct owner *owner_of(struct row_merge *merge, const struct dps_spy_record *record)
{
    struct owner *owner = record->owner < merge->owners.n ? &merge->owners.at[record->owner] : NULL;
    return owner && owner->record ? owner : NULL;
}

static int take_record(struct row_merge *merge, const struct dps_spy_record *record)
{
    struct dps_doca_object object = { key_of(record), record->serial };
    struct owner *owner = is_counter(record) ? owner_of(merge, record) : NULL;
    if ((merge->objects.n && object.key >> 2 <= merge->objects.at[merge->objects.n - 1].key >> 2) ||
        (is_counter(record) && record->owner && !owner))
        return -EPROTO;
    if (!dps_array_reserve(&merge->objects, merge->objects.n + 1))
        return -ENOMEM;
    const struct dps_doca_object *former = advance_to(merge, &object);
    object.row = former ? former->row : NULL;
    merge->objects.at[merge->objects.n++] = object;

    bool has_value = !is_counter(record) || record->flags & DPS_SPY_READ;
    if (owner && record->type >= DPS_SPY_ENTRY)
        owner->n_entries += has_value || object.row;
    if (object.row && has_value && is_counter(record))
        set_counts(merge, object.row, record);
    struct new_object new_object = { record, (uint32_t)merge->objects.n - 1, !former };
    bool ok = object.row || !has_value || dps_array_push(&merge->new_objects, new_object);
    return ok && (is_counter(record) || note_owner(merge, record)) ? 0 : -ENOMEM;
}

static int compare_new_objects(const void *a_, const void *b_)
{
    const struct dps_spy_record *a = ((const struct new_object *)a_)->record;
    const struct dps_spy_record *b = ((const struct new_object *)b_)->record;
    return DPS_COMPARE(a->type, b->type) ?: DPS_COMPARE(a->serial, b->serial);
}

static bool add_row(struct row_merge *merge, const struct new_object *new_object)
{
    const struct dps_spy_record *record = new_object->record;
    const struct owner *owner = owner_of(merge, record);
    const struct dps_spy_record *parent = owner ? owner->record : NULL;
    char pipe[DPS_SPY_NAME_BYTES + 1] = { 0 };
    struct dps_doca_name name = { merge->program->pid, parent ? (int64_t)parent->id : -1, -1,
                                  pipe };
    if (parent && parent->type == DPS_SPY_PIPE) {
        memcpy(pipe, parent + 1, DPS_SPY_NAME_BYTES);
        name.pipe_id = (int64_t)(parent->serial & INT64_MAX);
        name.type = parent->pipe_type;
        name.is_root = parent->flags & DPS_SPY_ROOT;
    }
    name.kind = record->type == DPS_SPY_MISS     ? DPS_DOCA_MISS
                : record->type == DPS_SPY_SHARED ? DPS_DOCA_SHARED
                                                 : DPS_DOCA_OF_ENTRY;
    name.entry = record->type == DPS_SPY_SHARED ? record->id : record->serial;

    struct dps_row *row = dps_doca_add(merge->blocks, table_of(record), &name);
    merge->objects.at[new_object->index].row = row;
    if (!row || !is_counter(record))
        return row;
    set_counts(merge, row, record);
    /* Other kinds may have counted for long before we hear of them. */
    if (new_object->is_new && (record->type == DPS_SPY_ENTRY || merge->program->objects.n == 0))
        row->born_ns = merge->program->known_ns;
    return true;
}

static void set_gauge(struct row_merge *merge, const struct owner *owner, uint64_t value)
{
    struct dps_row *row = merge->objects.at[owner->index].row;
    dps_values_set(dps_block_values(&merge->blocks[table_of(owner->record)], row), 0, value);
}

static int set_gauges(struct row_merge *merge)
{
    DPS_MAP(uint64_t) n_pipes = { 0 }; /* By the id of their port. */
    int rc = 0;
    DPS_EACH (owner, &merge->owners) {
        if (!owner->record || owner->record->type != DPS_SPY_PIPE)
            continue;
        set_gauge(merge, owner, owner->n_entries);
        uint64_t *count = dps_map_add(&n_pipes, DPS_BYTES_OF(owner->record->id), 0);
        if (count)
            ++*count;
        else
            rc = -ENOMEM;
    }
    DPS_EACH (owner, &merge->owners) {
        if (!rc && owner->record && owner->record->type == DPS_SPY_PORT) {
            const uint64_t *count = dps_map_find(&n_pipes, DPS_BYTES_OF(owner->record->id));
            set_gauge(merge, owner, count ? *count : 0);
        }
    }
    dps_map_free(&n_pipes);
    return rc;
}

int dps_doca_apply(struct dps_doca_program *program, const struct dps_buf *snapshot,
                   struct dps_block *blocks, struct dps_error *err)
{
    struct row_merge merge = { program, blocks };
    int rc = 0;
    for (size_t at = 0; !rc && at < snapshot->len;) {
        const struct dps_spy_record *record = (const void *)(snapshot->data + at);
        rc = record->type > DPS_SPY_END ? take_record(&merge, record) : 0;
        at += dps_spy_record_bytes(record);
    }
    advance_to(&merge, &(struct dps_doca_object){ UINT64_MAX });

    /* So that rows are in the order in which the program has made them. */
    dps_array_sort(&merge.new_objects, compare_new_objects);
    for (size_t i = 0; !rc && i < merge.new_objects.n; i++)
        rc = add_row(&merge, &merge.new_objects.at[i]) ? 0 : -ENOMEM;
    rc = rc ?: set_gauges(&merge);

    dps_array_free(&program->objects);
    program->objects = merge.objects;
    dps_array_free(&merge.new_objects);
    dps_array_free(&merge.owners);
    return rc ? dps_fail(err, rc, "cannot read process %d", program->pid) : 0;
}
