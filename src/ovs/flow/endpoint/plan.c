#include "ovs/flow/endpoint/plan.h"

#include <stdarg.h>
#include <stdio.h>

#include "render/units.h"

#define FORMAT_INTO(text, format)                    \
    do {                                             \
        va_list args;                                \
        va_start(args, format);                      \
        vsnprintf(text, sizeof(text), format, args); \
        va_end(args);                                \
    } while (0)

void dps_offer_candidate(struct dps_candidates *best, const struct dps_known_port *port, int rank)
{
    if (!rank || rank < best->rank)
        return;
    if (rank > best->rank)
        *best = (struct dps_candidates){ rank };
    if (best->n < DPS_MOST_CANDIDATES)
        best->at[best->n] = port;
    best->n++;
}

static void put_candidate(struct dps_buf *out, const struct dps_known_port *port)
{
    dps_buf_printf(out, "%.80s", port->name);
    if (port->datapath)
        dps_buf_printf(out, " in %.50s", dps_datapath_name(port->datapath));
    else if (port->bridge && port->bridge->name)
        dps_buf_printf(out, " on %.50s", port->bridge->name);
}

int dps_reject_candidates(struct dps_packet_plan *plan, const struct dps_candidates *best,
                          const char *remedy, const char *format, ...)
{
    char message[sizeof plan->err->text];
    FORMAT_INTO(message, format);
    struct dps_buf names = { 0 };
    size_t n_named = DPS_MIN(best->n, (size_t)DPS_MOST_CANDIDATES);
    for (size_t i = 0; i < n_named; i++) {
        dps_buf_puts(&names, i ? ", " : "");
        put_candidate(&names, best->at[i]);
    }
    if (best->n > n_named)
        dps_buf_printf(&names, " and %s more", dps_human_exact(best->n - n_named).text);
    dps_plan_reject(plan, remedy, "%s: %s", message, dps_buf_str(&names));
    dps_buf_free(&names);
    return -ENOENT;
}

int dps_plan_reject(struct dps_packet_plan *plan, const char *remedy, const char *format, ...)
{
    FORMAT_INTO(plan->err->text, format);
    if (remedy)
        dps_error_remedy(plan->err, "%s", remedy);
    return -ENOENT;
}

void dps_plan_note(struct dps_packet_plan *plan, const char *format, ...)
{
    char note[sizeof plan->err->text];
    FORMAT_INTO(note, format);
    plan->failed |= !dps_names_add(plan->notes, note);
}
