/* What the sources' descriptors mean must survive a recording, and the first release's recordings
 * must get the same meanings from metric/legacy.c. */
#include "../support/unit.h"
#include "metric/app.h"
#include "metric/legacy.h"
#include "source/registry.h"
#include "source/sampler/cost.h"
#include "store/schema.h"

static void assert_same_text(const char *a, const char *b)
{
    assert_string_equal(a ?: "", b ?: "");
}

static void assert_same_columns(const struct dps_column *a, const struct dps_column *b, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        assert_same_text(a[i].title, b[i].title);
        assert_int_equal(a[i].sum, b[i].sum);
        assert_int_equal(a[i].per, b[i].per);
        assert_int_equal(a[i].flags, b[i].flags);
    }
}

static void assert_same_meanings(const struct dps_table *a, const struct dps_table *b)
{
    assert_same_text(a->title, b->title);
    assert_int_equal(a->flags, b->flags);
    for (size_t i = 0; i < a->n_metrics; i++) {
        assert_int_equal(a->metrics[i].role, b->metrics[i].role);
        assert_same_text(a->metrics[i].cause, b->metrics[i].cause);
    }
    assert_same_columns(a->columns, b->columns, a->n_columns);
    assert_int_equal(a->n_charts, b->n_charts);
    assert_same_columns(a->charts, b->charts, a->n_charts);
}

static void check_stored(const struct dps_table *table)
{
    struct dps_buf bytes = { 0 };
    struct dps_table *decoded;
    dps_table_encode(&bytes, table);
    assert_int_equal(dps_table_decode(dps_cursor_over(bytes.data, bytes.len), &decoded), 0);
    assert_same_meanings(table, decoded);
    free(decoded);
    dps_buf_free(&bytes);
}

static size_t n_released;

static void check_legacy(const struct dps_table *table)
{
    static const char released[] =
        "cpu.cores cpu.system memory.host nic.links nic.driver nic.notes nic.driver_notes "
        "process.usage process.info qdisc.queues bpf.programs bpf.attachments bpf.holders "
        "perf.events perf.notes drop.reasons drop.missed drop.protocols drop.conntrack "
        "ovs.datapaths ovs.ports ovs.drops ovs.flows ovs.tables ovs.stages ovs.rejects "
        "ovs.not_lost doca.counters doca.pipes doca.ports dpdk.ports dpdk.queues thread.usage "
        "sampler.self sampler.sources app.counters";
    if (dps_slice_index(dps_slice_of(table->name), released) < 0)
        return;
    n_released++;

    struct dps_table_storage old = { *table };
    old.table.flags &= DPS_TABLE_MAIN | DPS_TABLE_SCALED | DPS_TABLE_SPARSE;
    old.table.title = NULL;
    old.table.n_charts = 0;
    old.table.metrics = old.metrics;
    old.table.columns = old.columns;
    old.table.charts = old.charts;
    for (size_t i = 0; i < table->n_metrics; i++) {
        /* No recording has this newer metric without its meaning. */
        old.metrics[i] =
            !strcmp(table->metrics[i].name, "drop.udp_memory_errors")
                ? table->metrics[i]
                : (struct dps_metric){ table->metrics[i].name, table->metrics[i].kind };
    }
    for (size_t i = 0; i < table->n_columns; i++) {
        old.columns[i] = table->columns[i];
        old.columns[i].title = NULL;
    }
    dps_legacy_supply_meanings(&old);
    assert_same_meanings(table, &old.table);
}

static void check_all(void (*check)(const struct dps_table *table))
{
    for (size_t i = 0; dps_sources[i]; i++) {
        for (const struct dps_source_class *part = dps_sources[i]; part; part = part->companion) {
            for (size_t j = 0; j < part->n_tables; j++)
                check(&part->tables[j]);
        }
    }
    for (size_t i = 0; i < DPS_COST_N_TABLES; i++)
        check(&dps_cost_tables[i]);
    check(dps_thread_source.tables);
    check(dps_app_tables);
}

static void meanings_are_stored(void **state)
{
    check_all(check_stored);
}

static void the_first_releases_tables_get_what_the_sources_say_today(void **state)
{
    check_all(check_legacy);
    assert_int_equal(n_released, 36);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(meanings_are_stored),
        cmocka_unit_test(the_first_releases_tables_get_what_the_sources_say_today),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
