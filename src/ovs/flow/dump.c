#include "ovs/flow/dump.h"

#include <math.h>

#include "ovs/flow/parse/number.h"
#include "ovs/flow/read/clean.h"
#include "ovs/flow/read/reader.h"

#define LEAST_SHARE_BYTES ((size_t)512 * 1024)
#define MOST_LINES_TO_A_BORDER 64

/* No flow goes on across the border between two whole flows.  NULL if there is none nearby. */
static char *find_border(char *from, char *end, struct dps_dissector *dissector)
{
    struct dps_lines lines = { from, end };
    struct dps_slice line;
    dps_lines_next(&lines, &line);
    bool after_flow = false;
    for (int i = 0; i < MOST_LINES_TO_A_BORDER && dps_lines_next(&lines, &line); i++) {
        bool is_flow = dps_line_is_flow(line, dissector);
        if (is_flow && after_flow)
            return (char *)line.at;
        after_flow = is_flow;
    }
    return NULL;
}

/* Returns the number of readers. */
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
    struct dps_pair pair;
    dps_pair_next(&rest, &pair);
    uint32_t id = dps_intern(&dump->tables, dps_unquote(pair.value));
    flow->table = DPS_FIRST_NAMED_TABLE + id;
    return id != DPS_NO_ID;
}

/* What has been merged so far. */
struct dump_merger {
    struct dps_dump *dump;
    uint32_t n_lines, thread;
};

static bool merge_flows(struct dump_merger *merger, const struct dps_flow_reader *reader,
                        struct dps_flow *flows, size_t n_flows)
{
    size_t n_headers = 0;
    for (size_t i = 0;; i++) {
        for (;
             n_headers < reader->threads.n && reader->threads.at[n_headers].n_flows_before == i;) {
            struct dps_slice name = reader->threads.at[n_headers++].name;
            merger->thread = dps_intern(&merger->dump->threads, name) + 1;
            if (!merger->thread)
                return false;
        }
        if (i == n_flows)
            return true;
        flows[i].line += merger->n_lines;
        if (flows[i].kind == DPS_DATAPATH)
            flows[i].thread = merger->thread;
        else if (flows[i].names_table && !name_table(merger->dump, &flows[i]))
            return false;
    }
}

static bool merge(struct dump_merger *merger, struct dps_flow_reader *reader)
{
    struct dps_dump *dump = merger->dump;
    size_t first = dump->flows.n, n_flows = reader->flows.n;
    if (reader->dissector.failed)
        return false;
    if (!dump->flows.at) {
        dump->flows = reader->flows;
        reader->flows = (dps_flows){ 0 };
    } else if (n_flows) {
        if (!dps_array_reserve(&dump->flows, first + n_flows))
            return false;
        memcpy(dump->flows.at + first, reader->flows.at, n_flows * sizeof *dump->flows.at);
        dump->flows.n += n_flows;
    }
    if (!merge_flows(merger, reader, n_flows ? dump->flows.at + first : NULL, n_flows))
        return false;

    for (size_t i = 0; i < reader->damages.n; i++) {
        reader->damages.at[i].line += merger->n_lines;
        if (!dps_array_push(&dump->damages, reader->damages.at[i]))
            return false;
    }
    DPS_EACH (boundary, &reader->boundaries.list) {
        boundary->line += merger->n_lines;
        if (!dps_array_push(&dump->boundaries.list, *boundary))
            return false;
    }
    dump->wrap_width = DPS_MAX(dump->wrap_width, reader->wrap_width);
    dump->header = dump->header ?: reader->header;
    dump->has_text |= reader->has_text || n_flows || reader->damages.n;
    merger->n_lines += reader->lines.n_passed;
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
    flow->headless |=
        *dump->loaded.text == ',' || dps_slice_index(key, "cookie table priority") < 0;
}

/* What sorts of flow an input has. */
struct company {
    bool listed;
    bool counted[3], uncounted[3]; /* By kind. */
};

static struct company survey(const struct dps_dump *dump)
{
    struct company company = { 0 };
    for (size_t i = 0; i < dump->flows.n; i++) {
        const struct dps_flow *flow = &dump->flows.at[i];
        company.listed |= !flow->mentioned;
        if (!flow->headless && !flow->mentioned) {
            company.counted[flow->kind] |= flow->has_packets && flow->has_bytes;
            company.uncounted[flow->kind] |= !flow->has_packets;
        }
    }
    return company;
}

/* What is wrong with a flow that would be sound if it stood alone, or NULL. */
static const char *problem_among(const struct dps_flow *flow, const struct company *company)
{
    if (!company->counted[flow->kind])
        return NULL;
    if (flow->headless && !company->uncounted[flow->kind])
        return DPS_HEADLESS;
    if (flow->kind != DPS_OPENFLOW || (flow->has_packets && flow->has_bytes))
        return NULL;
    /* A switch that declines to count says so with a question mark. */
    struct dps_slice head = dps_flow_head(flow);
    return dps_is_anchor(head) && !dps_slice_find(head, "=?") ? "a counter is missing" : NULL;
}

/* Some lines can be judged only by the company that they keep. */
static bool weed(struct dps_dump *dump)
{
    suspect_first_flow(dump);
    struct company company = survey(dump);
    size_t n_kept = 0, n_damages = dump->damages.n;
    for (size_t i = 0; i < dump->flows.n; i++) {
        const struct dps_flow *flow = &dump->flows.at[i];
        const char *problem = problem_among(flow, &company);
        if (flow->mentioned && (company.listed || dump->header)) {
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
    dps_parallel_pieces(n_workers, n_readers, read_share, readers);

    struct dump_merger merger = { dump };
    bool ok = true;
    for (size_t i = 0; i < n_readers; i++) {
        ok = ok && merge(&merger, &readers[i]);
        dps_flow_reader_free(&readers[i]);
    }
    return ok && weed(dump) ? 0 : dps_no_memory(err);
}

void dps_dump_keep_kind(struct dps_dump *dump, enum dps_flow_kind kind)
{
    if (dump->n_of_kind[kind] == dump->flows.n)
        return;
    size_t n_kept = 0;
    for (size_t i = 0; i < dump->flows.n; i++) {
        if (dump->flows.at[i].kind == kind)
            dump->flows.at[n_kept++] = dump->flows.at[i];
    }
    dump->flows.n = n_kept;
}

void dps_dump_free(struct dps_dump *dump)
{
    free(dump->name);
    free(dump->bridge);
    free(dump->label);
    dps_array_free(&dump->boundaries.list);
    dps_loaded_free(&dump->loaded);
    dps_array_free(&dump->flows);
    dps_array_free(&dump->selected);
    dps_array_free(&dump->damages);
    dps_switch_statistics_free(&dump->statistics);
    dps_intern_free(&dump->tables);
    dps_intern_free(&dump->threads);
}

double dps_flow_duration(const struct dps_flow *flow)
{
    struct dps_slice rest = { flow->text, flow->match }, digits;
    for (struct dps_pair pair; dps_pair_next(&rest, &pair);) {
        if (dps_slice_is(pair.key, "duration") && dps_read_decimal(pair.value, &digits))
            return dps_decimal_value(digits);
    }
    return NAN;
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
