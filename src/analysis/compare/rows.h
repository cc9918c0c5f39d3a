/* Adds the rows of one run's frames to the series that have their names. */
#pragma once

#include "analysis/compare/series.h"
#include "metric/frame.h"

/* Start with { pairing, side }. */
struct dps_compare_rows {
    struct dps_pairing *pairing;
    enum dps_side side;

    int64_t start_ns;
    DPS_MAP(struct dps_compare_table) tables;
    DPS_MAP(struct dps_parted_histograms) histograms;
    struct dps_buf labels;
};

void dps_compare_rows_add(struct dps_compare_rows *rows, const struct dps_frame *frame);
void dps_compare_rows_finish(struct dps_compare_rows *rows);
void dps_compare_rows_free(struct dps_compare_rows *rows);

/* The label of a namespace, without what another run would not share. */
const char *dps_compare_netns(const char *label);
