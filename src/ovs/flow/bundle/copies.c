#include "ovs/flow/bundle/copies.h"

#include "base/map.h"
#include "ovs/flow/model/port.h"

/* The files of one collection are written within this time. */
#define LONGEST_COLLECTION_S 600

/* Smaller pipelines may well have the same priorities by chance. */
#define LEAST_TELLING_FLOWS 32

/* In OVS 3.1, bridge/dump-flows has no cookies, and OVN's names are worth more than the few actions
 * that an early version of OpenFlow hides. */
static int tier_of(const struct dps_bundle_file *file)
{
    return file->rank < DPS_RANK_PLAIN ? 0 : file->rank < DPS_RANK_OF13 ? 1 + file->has_cookies : 3;
}

bool dps_file_is_better(const struct dps_bundle_file *a, const struct dps_bundle_file *b)
{
    int order = DPS_COMPARE(a->rank > DPS_RANK_EMPTY, b->rank > DPS_RANK_EMPTY)
                    ?: DPS_COMPARE(b->is_shared, a->is_shared)
                    ?: DPS_COMPARE(tier_of(a), tier_of(b))
                    ?: DPS_COMPARE(a->rank, b->rank)
                    ?: DPS_COMPARE(a->mtime_s, b->mtime_s)
                    ?: strverscmp(a->path, b->path);
    return order >= 0;
}

bool dps_bundle_wants(const struct dps_bundle *bundle, const struct dps_bundle_file *file)
{
    /* Nothing can be read from the end of a database. */
    return file->subjects & bundle->wanted &&
           !(file->is_tail && file->subjects & DPS_OVN_DATABASES);
}

static void replace(struct dps_bundle_file *winner, struct dps_bundle_file *loser)
{
    loser->is_used = false;
    winner->has_equal |= winner->rank == loser->rank;
    winner->has_newer |= (double)loser->mtime_s - (double)winner->mtime_s > LONGEST_COLLECTION_S;
    winner->replaces_ofctl |= winner->subjects == DPS_SUBJECT(FLOWS) &&
                              winner->rank == DPS_RANK_VERBOSE &&
                              (loser->rank < DPS_RANK_VERBOSE || loser->replaces_ofctl);
}

/* Two bridges may have the same flows, but nobody dumps them in two ways.  So files that look
 * alike and differ in rank are copies, unless they name two bridges. */
static void replace_if_copy(struct dps_bundle_file *best, struct dps_bundle_file *file)
{
    if (file->rank == best->rank || (dps_file_names_bridge(file) && dps_file_names_bridge(best) &&
                                     !dps_slice_equal(file->bridge, best->bridge)))
        return;
    replace(best, file);
    if (dps_file_names_bridge(file)) {
        best->bridge = file->bridge;
        best->has_guessed_bridge = false;
    }
}

/* Each returns what the copies of a file have in common with it, or nothing. */
typedef struct dps_slice key_maker(const struct dps_bundle_file *file);

static struct dps_slice slot_of(const struct dps_bundle_file *file)
{
    return file->slot;
}

static struct dps_slice fingerprint_of(const struct dps_bundle_file *file)
{
    return file->fingerprint && !file->has_commands ? DPS_BYTES_OF(file->fingerprint)
                                                    : DPS_SLICE("");
}

static struct dps_slice priorities_of(const struct dps_bundle_file *file)
{
    return file->priorities ? DPS_BYTES_OF(file->priorities) : DPS_SLICE("");
}

/* Finds the best of the used files that have one key, and holds each other one against it. */
static bool weed(dps_bundle_files *files, key_maker *key_of)
{
    DPS_MAP(struct dps_bundle_file *) winners = { 0 };
    bool ok = true;
    for (int round = 0; round < 2; round++) {
        DPS_EACH (file, files) {
            if (!file->is_used || !key_of(file).len)
                continue;
            struct dps_bundle_file **best = dps_map_add(&winners, key_of(file), file);
            ok &= !!best;
            if (!best || *best == file)
                continue;
            if (round && key_of == slot_of)
                replace(*best, file);
            else if (round)
                replace_if_copy(*best, file);
            else if (dps_file_is_better(file, *best))
                *best = file;
        }
    }
    dps_map_free(&winners);
    return ok;
}

static bool is_one_dump(const struct dps_bundle_file *file)
{
    return file->is_used && file->subjects == DPS_SUBJECT(FLOWS) && !file->has_commands;
}

static bool has_several_replies(struct dps_slice text)
{
    size_t n_replies = 0;
    while (n_replies < 2 && dps_slice_eat_through(&text, "ST_FLOW reply"))
        n_replies += !dps_slice_find(dps_slice_cut(&text, '\n'), "more]");
    return n_replies > 1;
}

/* Two dumps may list their flows in different orders, and one may lack the cookies. */
static uint64_t hash_priorities(struct dps_slice text)
{
    uint64_t sum = 0;
    size_t n_flows = 0;
    text = dps_without_hidden_table(text);
    for (; dps_slice_eat_through(&text, "priority="); n_flows++)
        sum += dps_hash_name(dps_slice_cut_while(&text, dps_is_digit));
    return n_flows < LEAST_TELLING_FLOWS ? 0 : sum;
}

/* The whole texts of dumps are worth reading only if a name is missing. */
static void read_whole_dumps(dps_bundle_files *files)
{
    size_t n_dumps = 0, n_named = 0;
    DPS_EACH (file, files) {
        n_dumps += is_one_dump(file);
        n_named += is_one_dump(file) && dps_file_names_bridge(file);
    }
    DPS_EACH (file, files) {
        if (n_dumps < 2 || n_named == n_dumps || !is_one_dump(file) || !file->text.len)
            continue;
        if (has_several_replies(dps_loaded_slice(&file->text)))
            file->fingerprint = 0;
        else
            file->priorities = file->priorities ?: hash_priorities(dps_loaded_slice(&file->text));
    }
}

bool dps_bundle_choose_files(struct dps_bundle *bundle)
{
    bool has_whole_datapath = false;
    bundle->found = 0;
    DPS_EACH (file, &bundle->files) {
        file->has_equal = file->has_newer = file->replaces_ofctl = false;
        file->is_used = file->is_of_host && file->subjects &&
                        !(file->is_tail && file->subjects & DPS_OVN_DATABASES);
        bundle->found |= file->is_used ? file->subjects : 0;
        has_whole_datapath |= file->is_used && file->subjects & DPS_SUBJECT(DATAPATH_FLOWS) &&
                              file->rank > DPS_RANK_PART;
    }
    if (bundle->prefers_openflow && bundle->found & DPS_SUBJECT(FLOWS))
        bundle->wanted &= ~DPS_SUBJECT(DATAPATH_FLOWS);
    DPS_EACH (file, &bundle->files) {
        bool is_covered = file->subjects == DPS_SUBJECT(DATAPATH_FLOWS) &&
                          file->rank == DPS_RANK_PART && has_whole_datapath;
        file->is_used &= dps_bundle_wants(bundle, file) && !is_covered;
    }
    bool ok = weed(&bundle->files, slot_of);
    read_whole_dumps(&bundle->files);
    return ok && weed(&bundle->files, fingerprint_of) && weed(&bundle->files, priorities_of);
}
