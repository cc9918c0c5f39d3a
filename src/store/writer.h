/* Writes frames to a recording.  Compressing and writing happen on a thread of its own, a little
 * more often than once a second, so that a slow disk never delays sampling. */
#pragma once

#include "metric/frame.h"
#include "store/target.h"

struct dps_writer;

/* Creates the recording, but deletes nothing yet.  The caller must block or ignore SIGPIPE and
 * SIGXFSZ. */
int dps_writer_open(const struct dps_target_opts *opts, const struct dps_origin *origin,
                    struct dps_writer **writerp, struct dps_error *err);

/* Never waits for the disk.  If that falls far behind, frames are dropped, and a warning in the
 * recording counts them.  After a failure it does nothing. */
void dps_writer_add(struct dps_writer *writer, const struct dps_frame *frame);

/* Writes all that has been added, and waits for that. */
int dps_writer_flush(struct dps_writer *writer, struct dps_error *err);

/* Says that the start has succeeded.  The thread then deletes what 'force' replaces, and the old
 * segments that are not needed. */
void dps_writer_confirm(struct dps_writer *writer);

/* Asks for the rest and the end mark to be written, without waiting. */
void dps_writer_finish(struct dps_writer *writer);

/* After dps_writer_finish(): waits for it, and returns the status. */
int dps_writer_wait(struct dps_writer *writer, struct dps_error *err);

/* Becomes readable when the writer has finished or failed. */
int dps_writer_done_fd(const struct dps_writer *writer);

/* The failure so far, if any.  The recording then holds all that came before it. */
int dps_writer_status(struct dps_writer *writer, struct dps_error *err);

struct dps_writer_totals {
    uint64_t n_bytes; /* Those of deleted segments included. */
    uint64_t n_lost_frames;
};

struct dps_writer_totals dps_writer_totals(struct dps_writer *writer);

/* Finishes, waits and frees.  'take_back' is for a start that has failed: it removes what was
 * written, and puts back what was to be replaced. */
void dps_writer_close(struct dps_writer *writer, bool take_back);
