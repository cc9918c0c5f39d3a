#include "ovs/flow/bundle/copies.h"

#include "base/map.h"

/* The files of one collection are written within this time. */
#define LONGEST_COLLECTION_S 600

bool dps_file_is_better(const struct dps_bundle_file *a, const struct dps_bundle_file *b)
{
    int order = DPS_COMPARE(a->rank > DPS_RANK_EMPTY, b->rank > DPS_RANK_EMPTY)
                    ?: DPS_COMPARE(b->is_shared, a->is_shared)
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

/* Two bridges may have the same flows, but nobody dumps them in two ways.  So files that start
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

/* Finds the best of the used files that have one key, and holds each other one against it. */
static bool weed(dps_bundle_files *files, bool by_fingerprint)
{
    DPS_MAP(struct dps_bundle_file *) winners = { 0 };
    bool ok = true;
    for (int round = 0; round < 2; round++) {
        DPS_EACH (file, files) {
            if (!file->is_used || (by_fingerprint && (!file->fingerprint || file->has_commands)))
                continue;
            const uint64_t print[] = { file->subjects, file->fingerprint };
            struct dps_bundle_file **best =
                dps_map_add(&winners, by_fingerprint ? DPS_BYTES_OF(print) : file->slot, file);
            ok &= !!best;
            if (!best || *best == file)
                continue;
            if (round)
                (by_fingerprint ? replace_if_copy : replace)(*best, file);
            else if (dps_file_is_better(file, *best))
                *best = file;
        }
    }
    dps_map_free(&winners);
    return ok;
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
    return weed(&bundle->files, false) && weed(&bundle->files, true);
}
