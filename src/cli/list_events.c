#include "cli/list_events.h"

#include <inttypes.h>

#include "render/json.h"
#include "render/table_printer.h"
#include "source/event_catalog.h"

#define NAME_WIDTH 28
#define PFM_NAME_WIDTH 43
#define OPENS_WIDTH 6
#define MAX_REASONS 9

struct event_listing {
    struct dps_buf *out;
    bool verbose;
    struct dps_table_printer printer;
    const char *kind;  /* Of the events in the current table. */
    int index;         /* Of libpfm4's record that was shown last. */
    dps_names reasons; /* Why events do not open: the footnotes. */
    bool any_user_only, any_untried;
};

static void put_attributes_json(struct dps_buf *out, const struct dps_pfm_record *record,
                                bool masks)
{
    dps_json_open(out, masks ? "umasks" : "modifiers", '[');
    DPS_EACH (attribute, &record->attributes) {
        if (masks != !attribute->type)
            continue;
        dps_json_open(out, NULL, '{');
        dps_json_string(out, "name", attribute->name);
        dps_json_string(out, "help", attribute->help);
        dps_json_hex(out, "code", attribute->code);
        if (masks)
            dps_json_bool(out, "default", attribute->is_default);
        else
            dps_json_string(out, "type", attribute->type);
        dps_json_close(out, '}');
    }
    dps_json_close(out, ']');
}

static void put_record_json(struct dps_buf *out, const struct dps_pfm_record *record)
{
    dps_json_open(out, "libpfm4", '{');
    dps_json_i64(out, "idx", record->index);
    dps_json_string(out, "pmu", record->pmu);
    dps_json_string(out, "name", record->name);
    dps_json_string(out, "equiv", record->equivalent);
    dps_json_string(out, "help", record->help);
    dps_json_hex(out, "code", record->code);
    put_attributes_json(out, record, true);
    put_attributes_json(out, record, false);
    dps_json_close(out, '}');
}

static void take_json(void *context, const struct dps_catalog_entry *entry)
{
    const struct event_listing *listing = context;
    struct dps_buf *out = listing->out;
    dps_json_next_line(out);
    dps_json_open(out, NULL, '{');
    dps_json_string(out, "name", entry->name);
    dps_json_string(out, "kind", entry->kind);
    dps_json_string(out, "help", entry->help);
    dps_json_open(out, "aliases", '[');
    for (struct dps_slice rest = dps_slice_of(entry->aliases ?: ""); rest.len;)
        dps_json_slice(out, NULL, dps_slice_cut(&rest, ' '));
    dps_json_close(out, ']');
    dps_json_string(out, "event", entry->event ?: entry->name);
    if (entry->component) {
        dps_json_string(out, "component", entry->component);
        dps_json_string(out, "label", entry->label);
    }
    dps_json_bool(out, "available", !entry->obstacle);
    dps_json_bool(out, "user_only", entry->is_user_only);
    dps_json_bool(out, "tried", entry->was_tried);
    dps_json_string(out, "reason", entry->obstacle);
    if (entry->is_encoded) {
        dps_json_u64(out, "type", entry->type);
        dps_json_hex(out, "config", entry->config[0]);
        dps_json_hex(out, "config1", entry->config[1]);
        dps_json_hex(out, "config2", entry->config[2]);
    }
    if (entry->record && listing->verbose)
        put_record_json(out, entry->record);
    dps_json_close(out, '}');
}

/* Returns the number of the footnote for 'reason', or 0 if there is no room for another. */
static size_t number_reason(struct event_listing *listing, const char *reason)
{
    dps_names *reasons = &listing->reasons;
    ptrdiff_t known = dps_names_index(reasons, reason);
    if (known >= 0)
        return (size_t)known + 1;
    return reasons->n < MAX_REASONS && dps_names_add(reasons, reason) ? reasons->n : 0;
}

/* Says whether an event opens, and notes which footnotes that needs. */
static struct dps_human opens_of(struct event_listing *listing,
                                 const struct dps_catalog_entry *entry)
{
    listing->any_user_only |= entry->is_user_only;
    if (entry->obstacle) {
        size_t number = number_reason(listing, entry->obstacle);
        return dps_human_printf(number ? "no [%zu]" : "no", number);
    }
    listing->any_untried |= !entry->was_tried;
    return dps_human_printf("%s%s", entry->is_user_only ? "user" : "yes",
                            entry->was_tried ? "" : "*");
}

static void take_line(void *context, const struct dps_catalog_entry *entry)
{
    struct event_listing *listing = context;
    const struct dps_result_column columns[] = {
        { NULL, "opens", .width = OPENS_WIDTH },
        { NULL, entry->kind, .width = entry->record ? PFM_NAME_WIDTH : NAME_WIDTH },
        { NULL, "", .overflow = DPS_OVERFLOW_CUT },
    };
    if (listing->kind && strcmp(listing->kind, entry->kind) != 0)
        dps_print_table_end(&listing->printer);
    listing->kind = entry->kind;
    listing->printer.table = (struct dps_result_table){ DPS_RESULT_COLUMNS(columns) };
    DPS_PRINT_ROW(
        &listing->printer,
        { opens_of(listing, entry).text, .style = entry->obstacle ? DPS_DIM : DPS_ACCENT },
        { entry->name, .style = entry->obstacle ? DPS_PLAIN : DPS_BOLD }, { entry->help });
}

static void put_key(struct dps_buf *out, const char *key)
{
    dps_text_put_styled(out, DPS_DIM, dps_human_printf("%-9s: ", key).text);
}

static void put_pair(struct dps_buf *out, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    put_key(out, key);
    dps_text_printf(out, "%s\n", text);
}

static void put_attribute(struct dps_buf *out, const struct dps_pfm_attribute *attribute,
                          int number)
{
    put_key(out, dps_human_printf("%s-%02d", attribute->type ? "Modif" : "Umask", number).text);
    dps_buf_printf(out, "0x%02" PRIx64 " : %s : [%s] : ", attribute->code, attribute->control,
                   attribute->name);
    if (!attribute->type)
        dps_buf_printf(out, "%s%s%s: ", attribute->is_default ? "[default] " : "",
                       attribute->is_precise ? "[precise] " : "",
                       attribute->is_default || attribute->is_precise ? "" : "None ");
    dps_buf_puts(out, attribute->equivalent ? "Alias to " : "");
    dps_text_put(out, attribute->equivalent ?: attribute->help);
    if (attribute->type)
        dps_buf_printf(out, " (%s)", attribute->type);
    dps_text_end_line(out);
}

/* The keys are those of libpfm4's showevtinfo, which people know and scripts look for. */
static void put_record(struct dps_buf *out, const struct dps_pfm_record *record)
{
    put_pair(out, "IDX", dps_human_printf("%d", record->index).text);
    put_key(out, "PMU name");
    dps_buf_printf(out, "%s (%s)\n", record->pmu, record->pmu_help);
    put_pair(out, "Name", record->name);
    put_pair(out, "Equiv", record->equivalent ?: "None");
    put_key(out, "Flags");
    dps_buf_printf(out, "%s%s%s", record->is_precise ? "[precise] " : "",
                   record->is_speculative ? "[speculative]" : "",
                   record->is_precise || record->is_speculative ? "" : "None");
    dps_text_end_line(out);
    put_pair(out, "Desc", record->help);
    put_pair(out, "Code", dps_human_printf("0x%" PRIx64, record->code).text);
    int counts[2] = { 0 };
    DPS_EACH (attribute, &record->attributes)
        put_attribute(out, attribute, counts[!attribute->type]++);
}

static void put_description(struct dps_buf *out, const struct dps_catalog_entry *entry)
{
    put_pair(out, "Name", entry->name);
    put_pair(out, "Kind", entry->kind);
    put_pair(out, "Aliases", entry->aliases);
    put_pair(out, "Desc", entry->help);
    put_pair(out, "Component", entry->component);
    put_pair(out, "Label", entry->label);
}

/* The entries of one record stand together, and each adds a line to it. */
static void take_verbose(void *context, const struct dps_catalog_entry *entry)
{
    struct event_listing *listing = context;
    struct dps_buf *out = listing->out;
    if (!entry->record || entry->record->index != listing->index) {
        dps_buf_puts(out, "#-----------------------------\n");
        if (entry->record)
            put_record(out, entry->record);
        else
            put_description(out, entry);
    }
    listing->index = entry->record ? entry->record->index : -1;

    put_key(out, "Opens");
    dps_text_style(out, entry->obstacle ? DPS_DIM : DPS_ACCENT);
    dps_text_fit(out, opens_of(listing, entry).text, OPENS_WIDTH + 1, DPS_LEFT);
    dps_text_style(out, DPS_PLAIN);
    dps_text_put(out, entry->event ?: entry->name);
    if (entry->is_encoded)
        dps_buf_printf(out, " is type %" PRIu32 ", config 0x%" PRIx64, entry->type,
                       entry->config[0]);
    for (size_t i = 1; i < DPS_COUNT(entry->config); i++) {
        if (entry->config[i])
            dps_buf_printf(out, ", config%zu 0x%" PRIx64, i, entry->config[i]);
    }
    dps_text_end_line(out);
}

static void put_footnotes(const struct event_listing *listing)
{
    struct dps_buf *out = listing->out;
    if (listing->reasons.n || listing->any_user_only || listing->any_untried)
        dps_buf_putc(out, '\n');
    for (size_t i = 0; i < listing->reasons.n; i++)
        dps_text_printf(out, "[%zu] %s\n", i + 1, listing->reasons.at[i]);
    if (listing->any_user_only)
        dps_buf_puts(out, "user: in user space only; the kernel's share needs CAP_PERFMON\n");
    if (listing->any_untried)
        dps_buf_puts(out, "*: not opened itself; the first tracepoint stood in for it\n");
}

int cli_list_events(const struct cli_event_args *args, bool json, struct dps_output *out,
                    struct dps_error *err)
{
    struct event_listing listing = {
        .out = json ? &out->buf : &out->styled,
        .verbose = args->verbose,
        .printer = { &out->styled, .width = cli_terminal_width(out->fd), .is_at_top = true },
        .index = -1,
    };
    struct dps_catalog_query query = {
        .pattern = args->pattern,
        .pmu = args->pmu,
        .counter_files = &args->counter_files,
        .take = json            ? take_json
                : args->verbose ? take_verbose
                                : take_line,
        .warn = cli_warn,
        .context = &listing,
    };
    int rc = dps_catalog_list(&query, err);
    put_footnotes(&listing);
    dps_names_free(&listing.reasons);
    return rc;
}
