#include "ovs/flow/dump.h"

#include <math.h>

#include "ovs/flow/parse/number.h"
#include "ovs/flow/read/clean.h"
#include "ovs/flow/read/locate.h"
#include "ovs/flow/read/reader.h"

#define LEAST_SHARE_BYTES ((size_t)512 * 1024)
#define MOST_LINES_TO_A_BORDER 64

/* Few dumps have shorter lines on average.  Room that stays unused takes no memory. */
#define SHORT_FLOW_BYTES 160

/* Finds a line after 'from' at which another thread can start to read: one between two whole flows,
 * so that no wrapped flow crosses it.  NULL if there is none nearby. */
static char *find_border(char *from, char *end, struct dps_dissector *dissector)
{
    struct dps_lines lines = { from, end };
    struct dps_slice line;
    dps_lines_next(&lines, &line);
    bool after_flow = false;
    for (int i = 0; i < MOST_LINES_TO_A_BORDER && dps_lines_next(&lines, &line); i++) {
        struct dps_parsed parsed;
        bool is_flow = dps_parse_line(line, dissector, &parsed) &&
                       dps_slice_last(dps_slice_trim_right(line)) != '\\';
        if (is_flow && after_flow)
            return (char *)line.at;
        after_flow = is_flow;
    }
    return NULL;
}

/* Gives each reader a stretch of the text, and returns the number of readers. */
static size_t share_out(struct dps_loaded *loaded, size_t n_workers,
                        struct dps_flow_reader *readers)
{
    size_t n_readers = 1;
    char *end = loaded->text + loaded->len;
    readers[0].lines = (struct dps_lines){ loaded->text, end };
    for (size_t i = 1; i < dps_count_pieces(n_workers); i++) {
        struct dps_lines *last = &readers[n_readers - 1].lines;
        char *from = loaded->text + dps_piece_start(loaded->len, i, n_workers);
        char *border = find_border(DPS_MAX(from, last->next), end, &readers[0].dissector);
        if (border) {
            last->end = border;
            readers[n_readers++].lines = (struct dps_lines){ border, end };
        }
    }
    return n_readers;
}

static void read_share(void *readers, size_t piece)
{
    dps_flow_reader_run((struct dps_flow_reader *)readers + piece);
}

static bool name_table(struct dps_dump *dump, struct dps_flow *flow)
{
    struct dps_slice rest = dps_slice_skip(dps_flow_text(flow), flow->table);
    struct dps_kv pair;
    dps_kv_next(&rest, &pair);
    uint32_t id = dps_intern(&dump->tables, dps_unquote(pair.value));
    flow->table = DPS_FIRST_NAMED_TABLE + id;
    return id != DPS_NO_ID;
}

/* Appends what 'reader' has found, whose stretch starts after 'n_lines' lines. */
static bool append_stretch(struct dps_dump *dump, struct dps_flow_reader *reader, uint32_t n_lines)
{
    bool ok = !reader->dissector.failed;
    dump->wrap_width = DPS_MAX(dump->wrap_width, reader->wrap_width);
    dump->has_text |= reader->has_text || reader->flows.n || reader->damages.n;
    if (!n_lines && !dump->flows.at) {
        dump->flows = reader->flows;
        reader->flows = (dps_flows){ 0 };
    }
    DPS_EACH (flow, &reader->flows) {
        flow->line += n_lines;
        ok &= dps_array_push(&dump->flows, *flow);
    }
    DPS_EACH (damage, &reader->damages) {
        damage->line += n_lines;
        ok &= dps_array_push(&dump->damages, *damage);
    }
    DPS_EACH (boundary, &reader->scanner.boundaries) {
        boundary->line += n_lines;
        ok &= dps_array_push(&dump->boundaries, *boundary);
        dump->header = dump->header ?: dps_boundary_kind(boundary);
        if (boundary->type == DPS_AT_THREAD && boundary->name.len)
            ok &= dps_intern(&dump->threads, boundary->name) != DPS_NO_ID;
    }
    return ok;
}

/* Replaces the names of tables by numbers, and gives each datapath flow the thread of the header
 * above it.  False if memory ran out. */
static bool number_tables_and_threads(struct dps_dump *dump)
{
    uint32_t thread = 0;
    size_t n_passed = 0;
    DPS_EACH (flow, &dump->flows) {
        for (; n_passed < dump->boundaries.n; n_passed++) {
            const struct dps_boundary *boundary = &dump->boundaries.at[n_passed];
            if (boundary->text.at > flow->text)
                break;
            if (boundary->type == DPS_AT_THREAD && boundary->name.len)
                thread = dps_intern_find(&dump->threads, boundary->name) + 1;
        }
        if (flow->kind == DPS_DATAPATH)
            flow->thread = thread;
        else if (flow->names_table && !name_table(dump, flow))
            return false;
    }
    return true;
}

static int compare_damages(const void *a_, const void *b_)
{
    const struct dps_damage *a = a_, *b = b_;
    return DPS_COMPARE(a->line, b->line) ?: DPS_COMPARE(a->culprit.at, b->culprit.at);
}

/* A terminal's history may begin anywhere in a match. */
static void suspect_first_flow(struct dps_dump *dump)
{
    struct dps_flow *flow = dump->flows.at;
    if (!dump->flows.n || flow->dumped || flow->kind != DPS_OPENFLOW || flow->line != 1)
        return;
    struct dps_slice key = dps_first_word(dps_flow_text(flow));
    flow->headless |= *dump->loaded.text == ',' || !dps_word_in(key, "cookie table priority");
}

/* What sorts of flow an input has, against which its doubtful flows are judged. */
struct flow_census {
    bool listed; /* Some flow stands on its own, and not in a command or a sentence. */
    bool counted[3], uncounted[3]; /* By kind: some whole flow has counters, or lacks them. */
};

static struct flow_census take_census(const struct dps_dump *dump)
{
    struct flow_census census = { 0 };
    for (size_t i = 0; i < dump->flows.n; i++) {
        const struct dps_flow *flow = &dump->flows.at[i];
        census.listed |= !flow->mentioned;
        if (!flow->headless && !flow->mentioned) {
            census.counted[flow->kind] |= flow->has_packets && flow->has_bytes;
            census.uncounted[flow->kind] |= !flow->has_packets;
        }
    }
    return census;
}

/* What is wrong with a flow that would be valid if it stood alone, or NULL. */
static const char *problem_among(const struct dps_flow *flow, const struct flow_census *census)
{
    if (!census->counted[flow->kind])
        return NULL;
    if (flow->headless && !census->uncounted[flow->kind])
        return DPS_HEADLESS;
    if (flow->kind != DPS_OPENFLOW || (flow->has_packets && flow->has_bytes))
        return NULL;
    /* A switch that declines to count says so with a question mark. */
    struct dps_slice head = dps_flow_head(flow);
    return dps_starts_like_dump(head) && !dps_slice_find(head, "=?") ? "a counter is missing"
                                                                     : NULL;
}

/* Removes the flows that only the others show to be wrong: those that a command beside the dump
 * mentions, and those that lack the counters or the start that all others have. */
static bool remove_doubtful_flows(struct dps_dump *dump)
{
    suspect_first_flow(dump);
    struct flow_census census = take_census(dump);
    size_t n_kept = 0, n_damages = dump->damages.n;
    for (size_t i = 0; i < dump->flows.n; i++) {
        const struct dps_flow *flow = &dump->flows.at[i];
        const char *problem = problem_among(flow, &census);
        if (flow->mentioned && (census.listed || dump->header)) {
            dump->n_mentioned++;
        } else if (problem) {
            struct dps_damage damage = { flow->line, problem, dps_flow_text(flow) };
            if (!dps_array_push(&dump->damages, damage))
                return false;
        } else {
            dump->n_of_kind[flow->kind]++;
            if (n_kept++ != i)
                dump->flows.at[n_kept - 1] = *flow;
        }
    }
    dump->flows.n = n_kept;
    if (dump->damages.n > n_damages)
        dps_array_sort(&dump->damages, compare_damages);
    return true;
}

int dps_dump_parse(struct dps_dump *dump, dps_progress *progress, struct dps_error *err)
{
    dump->loaded.len = dps_clean(dump->loaded.text, dump->loaded.len);
    struct dps_flow_reader readers[DPS_MAX_PIECES] = { { .progress = progress } };
    size_t n_workers = dps_count_workers(dump->loaded.len, LEAST_SHARE_BYTES);
    size_t n_readers = share_out(&dump->loaded, n_workers, readers);
    for (size_t i = 0; i < n_readers; i++) {
        /* The flows of all readers end up in the array of the first. */
        size_t len = i ? dps_lines_rest(&readers[i].lines).len : dump->loaded.len;
        dps_array_expect(&readers[i].flows, len / SHORT_FLOW_BYTES);
    }
    dps_parallel_pieces(n_workers, n_readers, read_share, readers);

    if (progress)
        progress(1);

    bool ok = true;
    uint32_t n_lines = 0;
    for (size_t i = 0; i < n_readers; i++) {
        ok = ok && append_stretch(dump, &readers[i], n_lines);
        n_lines += readers[i].lines.n_passed;
        dps_flow_reader_free(&readers[i]);
    }
    ok = ok && number_tables_and_threads(dump) && remove_doubtful_flows(dump);
    return ok ? 0 : dps_no_memory(err);
}

void dps_dump_keep_kind(struct dps_dump *dump, enum dps_flow_kind kind)
{
    dps_array_keep(flow, &dump->flows, flow->kind == kind);
}

void dps_dump_free(struct dps_dump *dump)
{
    free(dump->name);
    free(dump->bridge);
    free(dump->label);
    dps_array_free(&dump->boundaries);
    dps_loaded_free(&dump->loaded);
    dps_array_free(&dump->flows);
    dps_array_free(&dump->selected);
    dps_array_free(&dump->damages);
    dps_switch_statistics_free(&dump->statistics);
    dps_bridge_config_free(&dump->config);
    dps_intern_free(&dump->tables);
    dps_intern_free(&dump->threads);
}

double dps_flow_duration(const struct dps_flow *flow)
{
    struct dps_slice info = { flow->text, flow->match }, digits;
    return dps_read_decimal(dps_kv_find(info, "duration"), &digits) ? dps_decimal_value(digits)
                                                                    : NAN;
}

int dps_dump_list_all(const struct dps_dump *dump, dps_flow_list *list, struct dps_error *err)
{
    if (!dps_array_reserve(list, dump->flows.n))
        return dps_no_memory(err);
    for (; list->n < dump->flows.n; list->n++)
        list->at[list->n] = &dump->flows.at[list->n];
    return 0;
}

struct dps_slice dps_dump_table_name(const struct dps_dump *dump, uint32_t table,
                                     struct dps_table_digits *digits)
{
    if (table >= DPS_FIRST_NAMED_TABLE)
        return dump->tables.keys.at[table - DPS_FIRST_NAMED_TABLE];
    char *end = digits->text + sizeof digits->text, *at = end;
    do {
        *--at = (char)('0' + table % 10);
    } while (table /= 10);
    return dps_slice_span(at, end);
}

uint32_t dps_dump_find_table(const struct dps_dump *dump, struct dps_slice name)
{
    uint64_t number;
    if (dps_read_u64(name, &number))
        return number < DPS_FIRST_NAMED_TABLE ? (uint32_t)number : DPS_NO_ID;
    uint32_t id = dps_intern_find(&dump->tables, dps_unquote(name));
    return id == DPS_NO_ID ? id : DPS_FIRST_NAMED_TABLE + id;
}
