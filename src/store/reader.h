/* Reads a recording as a stream of frames, in memory that does not depend on its length.  Damage is
 * reported and passed over. */
#pragma once

#include "metric/frame.h"
#include "store/files.h"

struct dps_reader;

/* What the part that has been read since the last seek was like. */
struct dps_reader_health {
    uint64_t n_damaged; /* Stretches that could not be read. */
    bool finished;      /* It ends with the mark of a recorder that stopped cleanly. */
};

/* 'path' is a file, the directory of a rotating recording, or "-" for stdin.  'warn' is told of
 * each damaged stretch, every time that it is passed. */
int dps_reader_open(const char *path, dps_warn_fn *warn, void *context, struct dps_reader **readerp,
                    struct dps_error *err);
/* dps_reader_open() for files that are open, which it takes over in any case. */
int dps_reader_adopt(dps_files *files, dps_warn_fn *warn, void *context,
                     struct dps_reader **readerp, struct dps_error *err);
void dps_reader_close(struct dps_reader *reader);

/* Returns 1 and the next frame, which is valid until the next call; or 0 at the end.  Frames come
 * in order of time, except that a slow source's may come late.  The end is -ENODATA if the whole
 * recording has given neither a sample nor an event. */
int dps_reader_next(struct dps_reader *reader, const struct dps_frame **framep,
                    struct dps_error *err);

/* Whether any frame that it has given, before or after a seek, has a sample and not only events. */
bool dps_reader_has_samples(const struct dps_reader *reader);

/* Fails with -ENODATA, and says why what has been read holds no sample. */
int dps_reader_fail_empty(const struct dps_reader *reader, struct dps_error *err);

bool dps_reader_seekable(const struct dps_reader *reader);

/* Goes to the last key point before 'target', or else to the beginning. */
int dps_reader_seek(struct dps_reader *reader, struct dps_instant target, struct dps_error *err);

/* Finds the first and the last instant of a seekable recording, and goes to the beginning.  Warns
 * of nothing, and fails as dps_reader_next() does. */
int dps_reader_span(struct dps_reader *reader, struct dps_span *span, struct dps_error *err);

/* The origin of the latest frame's run.  Before any frame, or if it was lost, its strings are
 * empty. */
const struct dps_origin *dps_reader_origin(const struct dps_reader *reader);

struct dps_reader_health dps_reader_health(const struct dps_reader *reader);

/* How far into the recording's bytes we are, from 0 to 1; 0 in a pipe. */
double dps_reader_progress(const struct dps_reader *reader);
