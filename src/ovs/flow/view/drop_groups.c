#include "ovs/flow/view/drop_groups.h"

#include "base/map.h"
#include "render/json.h"
#include "render/text.h"
#include "render/units.h"

#define MOST_NAMED 5

struct group_sums {
    size_t n_buckets, n_unknown;
    DPS_MAP(uint32_t) tables; /* In their order. */
};

static int compare_tables(const void *a, const void *b)
{
    return DPS_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct group_sums sum_up(const struct dps_bridge_config *config, bool *failed)
{
    struct group_sums sums = { 0 };
    DPS_EACH (exits, &config->group_exits) {
        sums.n_buckets += exits->n_buckets;
        sums.n_unknown += exits->is_unknown;
        for (uint32_t i = 0; i < exits->n_tables; i++)
            *failed |= !dps_map_add(&sums.tables, DPS_BYTES_OF(exits->tables[i]), exits->tables[i]);
    }
    if (sums.tables.at)
        dps_array_sort(&sums.tables, compare_tables);
    return sums;
}

size_t dps_count_dead_groups(const struct dps_bridge_config *config)
{
    size_t n = 0;
    DPS_EACH (exits, &config->group_exits)
        n += dps_group_is_dead(exits);
    return n;
}

static void put_dead_groups(struct dps_buf *out, const struct dps_bridge_config *config)
{
    size_t n_dead = dps_count_dead_groups(config), n_named = 0;
    for (size_t i = 0; i < config->groups.n && n_named < MOST_NAMED; i++) {
        if (!dps_group_is_dead(&config->group_exits.at[i]))
            continue;
        dps_buf_printf(out, n_named++ ? "," : "; group%s", dps_plural(n_dead));
        dps_buf_printf(out, " %u", config->groups.at[i].id);
    }
    dps_put_more(out, n_dead, n_named);
    if (n_dead)
        dps_buf_printf(out, " drop%s every packet", n_dead == 1 ? "s" : "");
}

void dps_put_group_sums(struct dps_buf *out, const struct dps_dump *dump)
{
    struct group_sums sums = sum_up(&dump->config, &out->failed);
    dps_buf_printf(out, "%s with %s", dps_human_counted(dump->config.groups.n, "group").text,
                   dps_human_counted(sums.n_buckets, "bucket").text);
    for (size_t i = 0; i < DPS_MIN(sums.tables.n, MOST_NAMED); i++) {
        struct dps_table_digits digits;
        dps_buf_printf(out, i ? ", " : ", to table%s ", dps_plural(sums.tables.n));
        dps_text_put_slice(out, dps_dump_table_name(dump, sums.tables.at[i], &digits));
    }
    dps_put_more(out, sums.tables.n, MOST_NAMED);
    put_dead_groups(out, &dump->config);
    if (sums.n_unknown)
        dps_buf_printf(out, "; %s cut short or not understood",
                       dps_human_exact(sums.n_unknown).text);
    dps_map_free(&sums.tables);
}

void dps_json_group_sums(struct dps_buf *out, const struct dps_dump *dump)
{
    const struct dps_bridge_config *config = &dump->config;
    if (!config->groups.n && !config->has_all_groups)
        return;
    struct group_sums sums = sum_up(config, &out->failed);
    dps_json_open(out, "groups", '{');
    dps_json_u64(out, "groups", config->groups.n);
    dps_json_u64(out, "buckets", sums.n_buckets);
    dps_json_u64(out, "unknown", sums.n_unknown);
    dps_json_open(out, "tables", '[');
    DPS_EACH (table, &sums.tables)
        dps_json_slice(out, NULL,
                       dps_dump_table_name(dump, *table, &(struct dps_table_digits){ 0 }));
    dps_json_close(out, ']');
    dps_json_open(out, "empty", '[');
    for (size_t i = 0; i < config->groups.n; i++) {
        if (dps_group_is_dead(&config->group_exits.at[i]))
            dps_json_u64(out, NULL, config->groups.at[i].id);
    }
    dps_json_close(out, ']');
    dps_json_close(out, '}');
    dps_map_free(&sums.tables);
}

void dps_json_unknown_totals(struct dps_buf *out)
{
    static const char *const keys[] = { "flows", "packets", "bytes", "hit", "never_hit" };
    for (size_t i = 0; i < DPS_COUNT(keys); i++)
        dps_json_null(out, keys[i]);
}
