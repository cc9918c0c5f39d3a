/* The summary of a profile as text: losses, findings, how COMMAND ended and totals; then tables of
 * functions; then notes on the signs that mark inexact figures.  The "head" is its short form. */
#include <limits.h>
#include <math.h>

#include "render/table_printer.h"
#include "view/profile/print.h"

#define HEAD_INTERFACES 3
#define HEAD_CALLED 6
#define HEAD_SAMPLED 4

#define FINDING_WIDTH 48 /* Without the function's name. */
#define CELL_WIDTH 11    /* Also the least width to which a name is cut. */

struct profile_page {
    struct dps_buf *out;
    const struct dps_profile *profile;
    int width; /* 0 for the whole summary, in which nothing is cut. */
    bool has_estimate, has_bound, has_reset, has_tail_call; /* Signs that need a note. */
};

static struct dps_human quantity(double value, bool are_bytes)
{
    if (are_bytes)
        return dps_human_bytes(value);
    return value < 1e6 ? dps_human_exact((uint64_t)(value + 0.5)) : dps_human_count(value);
}

/* What counter 'index' of 'object' counted during the calls of 'function'.  A figure that is not
 * exact gets a sign, which is remembered for the notes. */
static struct dps_human marked_amount(struct profile_page *page,
                                      const struct dps_function *function,
                                      const struct dps_counted_object *object, size_t index)
{
    const struct dps_counter_history *counter = &object->counters[index];
    bool are_bytes = object->n_counters > 1 && index <= DPS_TX_BYTES;
    struct dps_amount amount = dps_function_amount(function, counter);
    if (isnan(amount.most)) {
        page->has_reset = true;
        return (struct dps_human){ "?" };
    }
    if (isnan(amount.estimate)) {
        page->has_bound = true;
        return dps_human_printf("<=%s", quantity(amount.most, are_bytes).text);
    }
    bool is_exact = amount.least == amount.most && !counter->scaled;
    page->has_estimate |= !is_exact;
    return dps_human_printf("%s%s", is_exact ? "" : "~", quantity(amount.estimate, are_bytes).text);
}

/* A call whose end was not seen counts until we learnt of that, and a tail call until its jump. */
static struct dps_human marked_time(struct profile_page *page, const struct dps_function *function,
                                    int64_t ns)
{
    page->has_tail_call |= function->n_tail_calls > 0;
    return dps_human_printf("%s%s%s", dps_function_unseen(function) ? "*" : "",
                            function->n_tail_calls ? "+" : "", dps_human_ns((double)ns).text);
}

static void put_cut(struct profile_page *page, const char *text, int room)
{
    dps_text_put_cut(page->out, text, page->width ? room : INT_MAX);
}

static void put_losses(struct dps_buf *out, const struct dps_profile *profile)
{
    static const char *const what[DPS_N_LOSSES] = {
        [DPS_LOST_CALLS] = "entries and exits: calls are missing (instrument fewer functions)",
        [DPS_LOST_STACKS] = "stacks (lower the frequency)",
        [DPS_LOST_SAMPLES] = "counter samples",
    };
    for (size_t i = 0; i < DPS_N_LOSSES; i++) {
        if (!profile->n_lost[i])
            continue;
        dps_text_style(out, DPS_ALERT);
        dps_buf_printf(out, "Lost %s %s\n", dps_human_exact(profile->n_lost[i]).text, what[i]);
    }
}

static void begin_finding(struct profile_page *page, const char *what,
                          const struct dps_function *function)
{
    dps_buf_printf(page->out, "Most %s: ", what);
    dps_text_style(page->out, DPS_BOLD);
    put_cut(page, function->name, DPS_MAX(page->width - FINDING_WIDTH, CELL_WIDTH));
    dps_text_style(page->out, DPS_PLAIN);
}

/* Callers have the traffic of their callees, so look for the shortest function that is known to
 * have had over half of it. */
static void put_traffic_finding(struct profile_page *page)
{
    const struct dps_profile *profile = page->profile;
    const struct dps_counted_object *interface = profile->interfaces.list.at;
    const struct dps_counter_history *counters = interface->counters;
    double total = counters[DPS_RX_BYTES].total + counters[DPS_TX_BYTES].total;
    for (size_t i = profile->called.n; i-- && total > 0;) {
        const struct dps_function *function = profile->called.at[i];
        struct dps_amount rx = dps_function_amount(function, &counters[DPS_RX_BYTES]);
        struct dps_amount tx = dps_function_amount(function, &counters[DPS_TX_BYTES]);
        if (rx.least + tx.least <= total / 2)
            continue;
        begin_finding(page, "traffic", function);
        dps_text_printf(page->out, ", with %s%s of the bytes on %s\n",
                        rx.least + tx.least == rx.most + tx.most ? "" : "at least ",
                        dps_human_share((rx.least + tx.least) / total).text, interface->name);
        return;
    }
}

static void put_findings(struct profile_page *page)
{
    const struct dps_profile *profile = page->profile;
    const struct dps_function *longest = NULL;
    DPS_EACH (function, &profile->called) {
        if (!longest || (*function)->self_ns > longest->self_ns)
            longest = *function;
    }
    if (longest) {
        begin_finding(page, "time", longest);
        dps_buf_printf(page->out, ", %s of its own in %s\n",
                       marked_time(page, longest, longest->self_ns).text,
                       dps_human_counted(longest->n_calls, "call").text);
    }
    if (profile->n_busy_interfaces)
        put_traffic_finding(page);
    if (profile->sampled.n) {
        const struct dps_function *hottest = profile->sampled.at[0];
        begin_finding(page, "CPU", hottest);
        dps_buf_printf(page->out, ", at the top of %s of %s\n",
                       dps_human_exact(hottest->n_own_stacks).text,
                       dps_human_counted(profile->functions.n_stacks, "stack").text);
    }
}

static void put_command(struct profile_page *page)
{
    const struct dps_profile *profile = page->profile;
    struct dps_buf *out = page->out;
    put_cut(page, profile->command.n ? basename(profile->command.at[0]) : "COMMAND", 20);
    struct dps_human duration = dps_human_ns((double)(profile->end_ns - profile->start_ns));
    if (!profile->ended) {
        dps_buf_printf(out, " was profiled for its first %s\n", duration.text);
        return;
    }
    dps_text_style(out, profile->status ? DPS_ALERT : DPS_PLAIN);
    if (profile->signal)
        dps_buf_printf(out, " died of signal %lld after", (long long)profile->signal);
    else if (profile->status)
        dps_buf_printf(out, " exited with %lld after", (long long)profile->status);
    else
        dps_buf_puts(out, " ran for");
    dps_text_style(out, DPS_PLAIN);
    dps_buf_printf(out, " %s; CPU %s, max rss %s\n", duration.text,
                   dps_human_ns((double)profile->cpu_ns).text,
                   dps_human_bytes((double)profile->max_rss_bytes).text);
}

static void put_interface(struct profile_page *page, const struct dps_counted_object *interface)
{
    const struct dps_counter_history *counters = interface->counters;
    dps_text_put(page->out, interface->name);
    for (size_t direction = 0; direction < 2; direction++)
        dps_buf_printf(page->out, "%s %s in %s packets", direction ? ", sent" : " received",
                       dps_human_bytes(counters[DPS_RX_BYTES + direction].total).text,
                       quantity(counters[DPS_RX_PACKETS + direction].total, false).text);
    dps_text_style(page->out, DPS_ALERT);
    for (size_t i = DPS_TX_PACKETS + 1; i < DPS_NIC_COUNTERS; i++) {
        if (counters[i].total > 0)
            dps_buf_printf(page->out, ", %s %s", strchr(dps_nic_counters[i], '.') + 1,
                           quantity(counters[i].total, false).text);
    }
    if (counters[DPS_RX_BYTES].n_resets || counters[DPS_TX_BYTES].n_resets)
        dps_buf_puts(page->out, ", and more around a reset");
    dps_text_end_line(page->out);
}

static void put_totals(struct profile_page *page)
{
    const struct dps_profile *profile = page->profile;
    size_t n_shown = 0;
    DPS_EACH (interface, &profile->interfaces.list) {
        if (dps_counted_object_moved(interface) && (!page->width || n_shown++ < HEAD_INTERFACES))
            put_interface(page, interface);
    }
    size_t n_watched = profile->interfaces.list.n;
    if (n_watched == 1 && !profile->n_busy_interfaces)
        put_cut(page, profile->interfaces.list.at->name, page->width);
    else if (n_watched && !profile->n_busy_interfaces)
        dps_buf_printf(page->out, "The %zu interfaces", n_watched);
    if (n_watched && !profile->n_busy_interfaces)
        dps_buf_puts(page->out, " had no traffic\n");

    DPS_EACH (event, &profile->events.list) {
        dps_text_put(page->out, event->name);
        if (!event->counters->ran)
            dps_buf_puts(page->out, " was never counted\n");
        else
            dps_buf_printf(page->out, " counted %s%s%s\n",
                           quantity(event->counters->total, false).text,
                           event->counters->scaled ? " (multiplexed, and scaled)" : "",
                           event->counters->n_resets ? ", and more around a reset" : "");
    }
}

static void put_opening(struct profile_page *page)
{
    put_losses(page->out, page->profile);
    put_findings(page);
    put_command(page);
    put_totals(page);
}

/* The columns of the tables of functions.  The first are those of an interface's counters. */
enum profile_column {
    COUNT = DPS_NIC_COUNTERS,
    CALLS,
    TOTAL,
    SELF,
    MEAN,
    MAX,
    NO_END,
    SELF_SHARE,
    TOTAL_SHARE,
    N_COLUMNS,
};

struct function_table {
    const char *title;
    const dps_ranking *functions;
    size_t max_rows;                         /* 0 for all. */
    const struct dps_counted_object *object; /* Whose counters it shows, if any. */
    size_t n_columns;
    int columns[DPS_NIC_COUNTERS]; /* The function's name follows these. */
};

static struct dps_human figure_of(struct profile_page *page, const struct dps_function *function,
                                  const struct dps_counted_object *object, int column)
{
    uint64_t n_seen = function->n_calls - dps_function_unseen(function);
    double n_stacks = (double)page->profile->functions.n_stacks;
    if (!n_seen && (column == MEAN || column == MAX))
        return (struct dps_human){ "-" };
    switch (column) {
    case CALLS:
        return dps_human_exact(function->n_calls);
    case TOTAL:
        return marked_time(page, function, function->total_ns);
    case SELF:
        return marked_time(page, function, function->self_ns);
    case MEAN:
        return dps_human_ns((double)function->seen_ns / (double)n_seen);
    case MAX:
        return dps_human_ns((double)function->longest_ns);
    case NO_END:
        return dps_human_exact(function->n_calls - n_seen);
    case SELF_SHARE:
        return dps_human_share((double)function->n_own_stacks / n_stacks);
    case TOTAL_SHARE:
        return dps_human_share((double)function->n_stacks / n_stacks);
    default:
        return marked_amount(page, function, object, column == COUNT ? 0 : (size_t)column);
    }
}

/* The name comes last, as it may be of any length. */
static void put_table(struct profile_page *page, const struct function_table *table)
{
    static const char *const headings[N_COLUMNS] = {
        "RX",        "TX",        "RX PKT", "TX PKT", "RX DROPS", "TX DROPS",
        "RX ERRORS", "TX ERRORS", "COUNT",  "CALLS",  "TOTAL",    "SELF",
        "MEAN",      "MAX",       "NO END", "SELF",   "TOTAL",
    };
    size_t n = table->n_columns;
    struct dps_result_column columns[DPS_NIC_COUNTERS + 1];
    for (size_t i = 0; i < n; i++)
        columns[i] = (struct dps_result_column){ NULL, headings[table->columns[i]], dps_human_count,
                                                 .width = CELL_WIDTH };
    columns[n] = (struct dps_result_column){ NULL, "FUNCTION", .width = CELL_WIDTH,
                                             .overflow = DPS_OVERFLOW_CUT };
    struct dps_buf title = { 0 };
    dps_buf_printf(&title, "%s%s", table->title, table->object ? table->object->name : "");
    struct dps_table_printer printer = {
        .out = page->out,
        .width = page->width,
        .max_rows = table->max_rows,
        .table = { .title = dps_buf_str(&title), .columns = columns, .n_fields = n + 1 },
    };
    DPS_EACH (function, table->functions) {
        struct dps_human figures[DPS_NIC_COUNTERS];
        struct dps_result_cell cells[DPS_NIC_COUNTERS + 1] = { 0 };
        /* A row that is not shown must not ask for a note. */
        for (size_t i = 0; i < n && !dps_print_is_full(&printer); i++) {
            figures[i] = figure_of(page, *function, table->object, table->columns[i]);
            cells[i].text = figures[i].text;
        }
        cells[n].text = (*function)->name;
        dps_print_row(&printer, cells);
    }
    dps_print_table_end(&printer);
    dps_scratch_free(&title, page->out);
}

/* Drops and errors get columns only where there were some. */
static void put_meanwhile(struct profile_page *page, const struct dps_counted_object *object)
{
    bool is_interface = object->n_counters > 1;
    struct function_table table = { is_interface ? "Meanwhile on " : "Meanwhile, ",
                                    &page->profile->called, .object = object };
    for (size_t i = 0; i < object->n_counters; i++) {
        if (i <= DPS_TX_PACKETS || object->counters[i].n_changes)
            table.columns[table.n_columns++] = is_interface ? (int)i : COUNT;
    }
    put_table(page, &table);
}

static void put_sampled(struct profile_page *page, size_t max_rows)
{
    put_table(page, &(struct function_table){ "Stacks, sampled by CPU time",
                                              &page->profile->sampled, max_rows, .n_columns = 2,
                                              .columns = { SELF_SHARE, TOTAL_SHARE } });
}

static void put_unseen(struct dps_buf *out, const struct dps_profile *profile)
{
    bool any = false;
    for (size_t i = 0; i < DPS_N_UNSEEN; i++) {
        uint64_t n = 0;
        DPS_EACH (function, &profile->called)
            n += (*function)->n_unseen[i];
        if (n)
            dps_buf_printf(out, "%s%s %s",
                           any ? ", " : "* may be too long: calls with no end seen, ",
                           dps_human_exact(n).text, dps_unseen_names[i]);
        any |= n > 0;
    }
    dps_buf_puts(out, any ? "\n" : "");
}

static void put_notes(struct profile_page *page)
{
    const struct dps_profile *profile = page->profile;
    struct dps_buf notes = { 0 };
    if (page->has_estimate)
        dps_buf_printf(&notes, "~ is apportioned, from readings %s apart\n",
                       dps_human_ns((double)profile->interval_ns).text);
    if (page->has_bound)
        dps_buf_printf(&notes,
                       "<= is a bound: readings %s apart (-i) are too coarse for these calls\n",
                       dps_human_ns((double)profile->interval_ns).text);
    if (page->has_reset)
        dps_buf_puts(&notes, "? is unknown: the counter was reset meanwhile, or never ran\n");
    if (page->has_tail_call)
        dps_buf_puts(&notes, "+ leaves out the function that it jumped to in a tail call\n");
    put_unseen(&notes, profile);
    if (!page->width && profile->n_missed_ticks)
        dps_buf_printf(&notes, "Readings that came too late and were skipped: %s\n",
                       dps_human_exact(profile->n_missed_ticks).text);
    for (size_t i = 0; !page->width && i < profile->warnings.n; i++)
        dps_text_printf(&notes, "Warning: %s\n", profile->warnings.at[i]);
    dps_buf_puts(page->out, notes.len ? "\n" : "");
    dps_buf_append(page->out, &notes);
    dps_buf_free(&notes);
}

void dps_profile_put_head(struct dps_buf *out, const struct dps_profile *profile, int width)
{
    struct profile_page page = { .out = out, .profile = profile, .width = width };
    put_opening(&page);
    if (profile->n_busy_interfaces)
        put_table(&page, &(struct function_table){
                             "Calls, and meanwhile on ", &profile->called, HEAD_CALLED,
                             profile->interfaces.list.at, .n_columns = 4,
                             .columns = { CALLS, TOTAL, DPS_RX_BYTES, DPS_TX_BYTES } });
    else
        put_table(&page,
                  &(struct function_table){ "Calls", &profile->called, HEAD_CALLED, .n_columns = 3,
                                            .columns = { CALLS, TOTAL, SELF } });
    size_t n_hot = 0;
    while (n_hot < DPS_MIN(profile->sampled.n, HEAD_SAMPLED) &&
           profile->sampled.at[n_hot]->n_own_stacks)
        n_hot++;
    if (n_hot)
        put_sampled(&page, n_hot);
    put_notes(&page);
}

void dps_profile_put_text(struct dps_buf *out, const struct dps_profile *profile)
{
    struct profile_page page = { .out = out, .profile = profile };
    put_opening(&page);
    put_table(&page,
              &(struct function_table){ "Calls, by wall time", &profile->called, .n_columns = 6,
                                        .columns = { CALLS, TOTAL, SELF, MEAN, MAX, NO_END } });
    for (size_t i = 0; i < profile->n_busy_interfaces; i++)
        put_meanwhile(&page, &profile->interfaces.list.at[i]);
    DPS_EACH (event, &profile->events.list)
        put_meanwhile(&page, event);
    put_sampled(&page, 0);
    put_notes(&page);
}
