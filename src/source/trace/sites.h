/* Where to probe a function so as to see each entry and exit, and whether that is safe at all. */
#pragma once

#include "source/trace/body.h"

enum dps_trace_exit {
    DPS_EXIT_NONE,
    DPS_EXIT_RETURN,
    DPS_EXIT_JUMP,
    DPS_EXIT_BRANCH,   /* It leaves if its condition holds. */
    DPS_EXIT_INDIRECT, /* It leaves unless it goes to a case of a switch. */
};

struct dps_site {
    uint64_t address;
    uint32_t function;
    bool enters;
    bool lands; /* An exception or a longjmp may just have ended here. */
    enum dps_trace_exit exit;
    int8_t condition;
    struct dps_trace_operand operand;
};

typedef DPS_ARRAY(struct dps_site) dps_sites;

enum dps_probe_verdict {
    DPS_SAFE,
    DPS_NO_EXTENT,
    DPS_UNCERTAIN,
    DPS_REFUSED,
    DPS_N_VERDICTS,
};

/* Adds the sites of the function in 'body', if probing it is safe.  '*loops' says whether one call
 * may pass the entry's site more than once.  Running out of memory is noted in 'body'. */
enum dps_probe_verdict dps_sites_add(dps_sites *sites, struct dps_body *body, uint32_t function,
                                     bool *loops);

/* Adds a site after each call to an address in 'returns_twice', such as that of setjmp(), if
 * probing the function in 'body' is safe. */
void dps_sites_add_landings(dps_sites *sites, struct dps_body *body,
                            const struct dps_intern *returns_twice);

/* Whether the instruction calls or jumps to one of the addresses or slots in 'set'. */
bool dps_insn_leads_to(const struct dps_insn *insn, const struct dps_intern *set);
