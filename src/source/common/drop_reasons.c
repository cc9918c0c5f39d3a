#include "source/common/drop_reasons.h"

#include <bpf/btf.h>
#include <malloc.h>
#include <stdio.h>

#include "metric/causes.h"
#include "render/units.h"

/* The upper half of a reason's number says which subsystem defines it; 0 is the core. */
#define SUBSYSTEM_SHIFT 16

#define MEMBER_PREFIX "SKB_DROP_REASON_"

/* Members of the kernel's enums for which no packet is dropped, besides those that start with _. */
static const char markers[] = "SKB_NOT_DROPPED_YET SKB_CONSUMED MAX SUBSYS_MASK QDISC_DROP_MAX "
                              "OVS_DROP_MAX RX_CONTINUE RX_QUEUED";

/* A number keeps the first name that it gets.  Returns NULL if memory ran out. */
static struct dps_drop_reason *name_reason(struct dps_drop_reasons *reasons, uint32_t number,
                                           const char *name)
{
    struct dps_drop_reason reason = { 0 };
    snprintf(reason.name, sizeof reason.name, "%s", name);
    return dps_map_add(&reasons->known, DPS_BYTES_OF(number), reason);
}

static void learn_enum(struct dps_drop_reasons *reasons, const struct btf *btf, const char *name)
{
    int id = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_ENUM) : -ENOENT;
    const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;
    for (int i = 0; type && i < btf_vlen(type); i++) {
        const struct btf_enum *member = &btf_enum(type)[i];
        struct dps_slice word = dps_slice_of(btf__name_by_offset(btf, member->name_off));
        dps_slice_eat(&word, MEMBER_PREFIX);
        name_reason(reasons, (uint32_t)member->val, word.at);
    }
}

/* The subsystems with reasons of their own.  Each is a module, or else built in. */
static const struct {
    const char *btf_path, *enum_name;
} subsystems[] = {
    { "/sys/kernel/btf/openvswitch", "ovs_drop_reason" },
    { "/sys/kernel/btf/mac80211", "mac80211_drop_reason" },
};

/* The numbers of the reasons differ from kernel to kernel, so their names come from its BTF. */
void dps_drop_reasons_learn(struct dps_drop_reasons *reasons)
{
    struct btf *kernel = btf__parse_raw("/sys/kernel/btf/vmlinux");
    learn_enum(reasons, kernel, "skb_drop_reason");
    learn_enum(reasons, kernel, "qdisc_drop_reason");
    for (size_t i = 0; kernel && i < DPS_COUNT(subsystems); i++) {
        struct btf *module = btf__parse_raw_split(subsystems[i].btf_path, kernel);
        learn_enum(reasons, module ?: kernel, subsystems[i].enum_name);
        btf__free(module);
    }
    /* A kernel before 5.17 has no reasons, and the program counts all its drops under 0. */
    if (kernel)
        name_reason(reasons, 0, "NOT_SPECIFIED");
    btf__free(kernel);

    /* The BTF took megabytes, which malloc() would otherwise keep for the whole run. */
    malloc_trim(0);
}

/* A number may be of a module that was loaded after our start, or junk that a qdisc has found in
 * the packet.  So the names are read once for each subsystem: at worst the number becomes the name.
 */
struct dps_drop_reason *dps_drop_reasons_find(struct dps_drop_reasons *reasons, uint32_t number,
                                              const char *member)
{
    struct dps_drop_reason *reason = dps_map_find(&reasons->known, DPS_BYTES_OF(number));
    if (reason)
        return reason;
    struct dps_slice name = dps_slice_of(member);
    if (dps_slice_eat(&name, MEMBER_PREFIX))
        return name_reason(reasons, number, name.at);
    uint32_t subsystem = number >> SUBSYSTEM_SHIFT;
    if (subsystem < 64 && !(reasons->sought_subsystems & DPS_BIT(subsystem))) {
        reasons->sought_subsystems |= DPS_BIT(subsystem);
        dps_drop_reasons_learn(reasons);
    }
    return name_reason(reasons, number, dps_human_printf("%u", number).text);
}

/* The compiler's copies of a function have suffixes such as .isra.0, and a module's functions have
 * its name after a blank.  An address that the kernel has no name for is printed in hex. */
void dps_drop_function_name(const char *printed, char name[DPS_DROP_FUNCTION_BYTES])
{
    int len = dps_is_digit(*printed) ? 0 : (int)strcspn(printed, ". ");
    snprintf(name, DPS_DROP_FUNCTION_BYTES, "%.*s", len, printed);
}

void dps_drop_reasons_free(struct dps_drop_reasons *reasons)
{
    dps_map_free(&reasons->known);
    dps_block_free(&reasons->expected);
}

/* At its first drop, a reason moves from the expected rows to 'block'. */
static bool add_row(struct dps_drop_reasons *reasons, struct dps_drop_reason *reason,
                    struct dps_block *block, int64_t previous_ns)
{
    const char *name = reason->name;
    reason->row = dps_block_add(block, &name);
    if (!reason->row)
        return false;
    reason->row->born_ns = previous_ns;
    reason->row->flags = dps_cause_of_drop(name, "") ? DPS_ROW_ALERT : 0;
    if (reason->expected) {
        dps_block_values(&reasons->expected, reason->expected)->present = 0;
        dps_block_retire(&reasons->expected, reason->expected);
        dps_block_end(&reasons->expected);
        reason->expected = NULL;
    }
    return true;
}

/* With these rows, /metrics has a series at zero for each reason before its first drop. */
static bool list_expected(struct dps_drop_reasons *reasons)
{
    for (; reasons->n_listed < reasons->known.n; reasons->n_listed++) {
        struct dps_drop_reason *reason = &reasons->known.at[reasons->n_listed];
        const char *name = reason->name;
        if (reason->row || *name == '_' || dps_slice_index(dps_slice_of(name), markers) >= 0)
            continue;
        reason->expected = dps_block_add(&reasons->expected, &name);
        if (!reason->expected)
            return false;
        dps_values_set(dps_block_values(&reasons->expected, reason->expected), 0, 0);
    }
    return true;
}

int dps_drop_reasons_set_rows(struct dps_drop_reasons *reasons, struct dps_block *block,
                              int64_t previous_ns, struct dps_error *err)
{
    reasons->expected.table = block->table;
    block->expected = NULL;
    DPS_EACH (reason, &reasons->known) {
        uint64_t total = reason->n_placed + reason->n_unplaced;
        if (!total)
            continue;
        if (!reason->row && !add_row(reasons, reason, block, previous_ns))
            return dps_no_memory(err);
        dps_values_set(dps_block_values(block, reason->row), 0, total);
    }
    block->expected = &reasons->expected;
    return list_expected(reasons) ? 0 : dps_no_memory(err);
}
