/* One run of `record`, `profile`, `diagnose` or `follow`, from the first sample to the summary. */
#pragma once

#include "cli/sources.h"
#include "cli/spool.h"
#include "store/target.h"

struct cli_recorder_opts {
    struct cli_sources *sources;
    struct dps_target_opts target; /* Without a path, no recording is kept. */
    int64_t duration_ns;           /* 0 for no limit. */
    char **command;                /* Empty for none. */
    char **argv;                   /* Our own, which ends with 'command'. */
    bool stdout_taken;             /* By something other than the recording. */
    bool quiet;
    enum cli_color color;

    /* May be NULL.  If not, it gets a spool before the first frame, for 'observe' and 'conclude'
     * to print to.  */
    struct cli_spool **spoolp;
    bool ends_with_stdout; /* The run ends when the spool fails, or when its reader has gone. */

    /* May be NULL.  Called when COMMAND has its pid and the sources are open.  A signal may end
     * us meanwhile.  After a failure nothing runs. */
    int (*beforehand)(void *context, struct dps_error *err);

    /* These may be NULL.  The first gets each frame, and takes the warnings off our hands.  The
     * second is called after the last frame, while the frames' tables are still there. */
    dps_sink_fn *observe;
    int (*conclude)(void *context, const struct dps_origin *origin, struct dps_error *err);

    /* May be NULL.  Called last, with signals still held back; 'recorded' says whether there is a
     * recording.  Returns an exit status, which counts if COMMAND's is 0. */
    int (*afterwards)(void *context, bool recorded);
    void *context;
};

/* Catches the name of a recording in COMMAND's place.  Returns CLI_PROCEED or an exit status. */
int cli_check_command(char **words, const struct cli_command *command);

/* Declares the files of COMMAND and the recording, if any: see cli/same_file.h. */
int cli_recorder_declare_files(const struct cli_recorder_opts *opts, struct dps_error *err);

/* Returns the exit status. */
int cli_recorder_run(const struct cli_recorder_opts *opts);
