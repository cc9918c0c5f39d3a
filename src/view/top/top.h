/* The full-screen view. */
#pragma once

#include "view/top/session.h"

/* Returns when the user quits, or a signal asks us to. */
int dps_top_run(const struct dps_top_opts *opts, struct dps_error *err);
