/* Reads any bytes as a dump, and shows what it has found in every view. */
#include "fuzz.h"
#include "ovs/flow/bridge/bridges.h"
#include "ovs/flow/config/place.h"
#include "ovs/flow/view/view.h"

static void ignore(const char *format, ...)
{
}

static void check_parts(const struct dps_dump *dump, const struct dps_flow *flow)
{
    REQUIRE(flow->text >= dump->loaded.text);
    REQUIRE(flow->text + flow->len <= dump->loaded.text + dump->loaded.len);
    REQUIRE(flow->match <= flow->match_end && flow->match_end <= flow->actions);
    REQUIRE(flow->actions <= flow->actions_end && flow->actions_end <= flow->len);
    REQUIRE(!dps_slice_chr(dps_flow_text(flow), '\n'));
}

static void show(struct dps_flow_view *view, dps_flow_writer *write, enum dps_medium medium)
{
    static struct dps_theme themes[] = { { DPS_CONSOLE }, { DPS_HTML } };
    struct dps_error err;
    struct dps_output out;
    if (!themes[medium].built_in)
        REQUIRE(!dps_theme_load(&themes[medium], NULL, NULL, ignore, &err));
    view->theme = &themes[medium];
    REQUIRE(!dps_output_open(&out, "/dev/null", &err) && !write(view, &out, &err));
    dps_output_close(&out);
}

static void show_bridge(struct dps_bridges *bridges, const struct dps_input_bridge *bridge,
                        enum dps_flow_kind kind)
{
    struct dps_error err;
    struct dps_dump dump = { strdup(bridge->label) };
    struct dps_repeats repeats;
    REQUIRE(dump.name && !dps_bridge_make_dump(bridges, bridge, DPS_LATEST, &dump, &repeats, &err));
    struct dps_drop_list drops;
    REQUIRE(!dps_find_drops(&drops, &dump, &(struct dps_drop_opts){ 0 }, &err));
    DPS_EACH (drop, &drops.all)
        REQUIRE(!drop->flow || drop->packets <= drop->flow->packets);
    REQUIRE(!dps_filter_select(NULL, &dump, &err));
    struct dps_flow_view view = { &dump,
                                  1,
                                  kind,
                                  .drops = &drops,
                                  .width = 60,
                                  .warn = ignore,
                                  .heat_map = true,
                                  .show_flows = true };
    show(&view, dps_write_flow_summary, DPS_CONSOLE);
    show(&view, dps_write_flow_summary_json, DPS_CONSOLE);
    show(&view, dps_write_flow_drops, DPS_CONSOLE);
    show(&view, dps_write_flow_drops_json, DPS_CONSOLE);
    show(&view, dps_write_flow_json, DPS_CONSOLE);
    show(&view, kind == DPS_OPENFLOW ? dps_write_flow_logic : dps_write_flow_tree, DPS_CONSOLE);
    show(&view, kind == DPS_OPENFLOW ? dps_write_flow_cookies : dps_write_flow_graph, DPS_CONSOLE);
    show(&view, dps_write_flow_page, DPS_HTML);
    dps_drop_list_free(&drops);
    dps_dump_free(&dump);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dps_error err;
    struct dps_dump input;
    fuzz_dump_read(&input, (struct dps_slice){ (const char *)data, size });
    for (size_t i = 0; i < input.flows.n; i++)
        check_parts(&input, &input.flows.at[i]);

    enum dps_flow_kind kind = input.flows.n ? input.flows.at[0].kind : DPS_OPENFLOW;
    dps_dump_keep_kind(&input, kind);
    struct dps_bridges bridges;
    input.has_dump = input.flows.n || input.header;
    REQUIRE(!dps_bridges_read(&bridges, &input, 1, &err));
    REQUIRE(!dps_bridges_find(&bridges, kind, !input.has_dump, &err));
    REQUIRE(dps_place_listings(&bridges, 1, kind, NULL) && !dps_bridges_label(&bridges, &err));
    size_t n_flows = 0;
    DPS_EACH (bridge, &bridges.list) {
        DPS_EACH (section, &bridge->dumps)
            n_flows += (*section)->n_flows;
    }
    REQUIRE(n_flows == input.flows.n);
    DPS_EACH (bridge, &bridges.list)
        show_bridge(&bridges, bridge, kind);
    dps_bridges_free(&bridges);
    fuzz_dump_free(&input);
    return 0;
}
