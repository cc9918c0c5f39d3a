/* Turns the entries of uncompressed chunks back into frames.  The bytes are untrusted. */
#pragma once

#include "metric/frame.h"

struct dps_decoder;

/* Returns NULL if memory ran out. */
struct dps_decoder *dps_decoder_new(void);
void dps_decoder_free(struct dps_decoder *decoder);

/* Gets ready for another run, as after a new connection.  A table that comes again keeps its
 * address, and its rows are all new. */
void dps_decoder_renew(struct dps_decoder *decoder);

/* Starts on a chunk, whose bytes are borrowed until the next call of this. */
void dps_decoder_load(struct dps_decoder *decoder, const char *bytes, size_t len);

/* Returns 1 and the next frame, or 0 at the chunk's end.  -EBADMSG gives up the rest of the chunk,
 * but later ones can be loaded.  -E2BIG means a limit of format.h; -ENOMEM is fatal. */
int dps_decoder_next(struct dps_decoder *decoder, const struct dps_frame **framep);

/* The latest run's origin, or NULL until a chunk has had one.  It lasts as the decoder does. */
const struct dps_origin *dps_decoder_origin(const struct dps_decoder *decoder);

/* How many blocks were left out of their frames so far, because they build on something lost. */
uint64_t dps_decoder_orphans(const struct dps_decoder *decoder);
