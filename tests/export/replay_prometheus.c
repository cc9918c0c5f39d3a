/* replay-prometheus RECORDING MAX_SERIES: a STAND-IN for `serve --metrics` that takes its frames
 * from a recording.  It prints the page after each tick, and an empty line after each page. */
#include <stdio.h>

#include "export/prometheus/prometheus.h"
#include "store/reader.h"

static void warn(void *context, const char *message)
{
    fprintf(stderr, "%s\n", message);
}

static int replay(struct dps_reader *reader, struct dps_prometheus *prometheus,
                  struct dps_error *err)
{
    const struct dps_frame *frame;
    struct dps_buf page = { 0 };
    int rc;
    while ((rc = dps_reader_next(reader, &frame, err)) > 0) {
        dps_prometheus_add(prometheus, frame);
        if (!(frame->flags & DPS_FRAME_ENDS_TICK))
            continue;
        dps_buf_clear(&page);
        if ((rc = dps_prometheus_render(prometheus, DPS_FULL_AUDIENCE, frame->time_ns, &page, err)))
            break;
        puts(dps_buf_str(&page));
    }
    dps_buf_free(&page);
    return rc;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct dps_reader *reader = NULL;
    struct dps_prometheus *prometheus = NULL;
    struct dps_error err;
    int rc = dps_reader_open(argv[1], warn, NULL, &reader, &err)
                 ?: dps_prometheus_new(strtoul(argv[2], NULL, 10), &prometheus, &err)
                 ?: replay(reader, prometheus, &err);
    if (rc)
        warn(NULL, err.text);
    dps_prometheus_free(prometheus);
    dps_reader_close(reader);
    return rc ? 1 : 0;
}
