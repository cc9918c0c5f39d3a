/* libdpscope: records a host from within a benchmark, notes in that recording what the benchmark
 * does, and reads recordings.  Build with `pkg-config --cflags --libs dpscope`.
 *
 * Any thread may call any function, but none is for a signal handler.  Arguments are borrowed for
 * the call.  Those that can fail return a negative errno, and say why in 'err', which may be NULL.
 * Later releases only add: functions, flags, kinds, and members at the end of the options and of
 * an item. */
#ifndef DPSCOPE_DPSCOPE_H
#define DPSCOPE_DPSCOPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* One sentence for people.  Its wording may change. */
struct dpscope_error {
    char text[1024];
};

/* The release of the library that is loaded: "1.2.3". */
const char *dpscope_version(void);

/* Recording. */

struct dpscope_recorder;

#define DPSCOPE_RECORDER_FORCE UINT64_C(1) /* The file may exist. */

/* As --arguments: keep the arguments of the caller and of followed processes, with any password in
 * them.  Without it, a recording has only the programs' paths. */
#define DPSCOPE_RECORDER_ARGUMENTS UINT64_C(2)

/* Set 'size', and leave at zero what is to have its default.  The lists in strings are separated
 * by commas, and mean what they do to `dpscope record`. */
struct dpscope_recorder_opts {
    uint64_t size; /* sizeof(struct dpscope_recorder_opts) */
    uint64_t flags;
    uint64_t interval_ns; /* From 1 ms to 24 h; 100 ms by default. */

    const char *sources;     /* As -s, with the same default; "+bpf" adds to that. */
    const char *interfaces;  /* As --interface. */
    const char *namespaces;  /* As --netns. */
    const char *programs;    /* As --bpf. */
    const char *perf_events; /* As -a -e: counted on every CPU. */

    /* Texts, and then NULL.  Follows the processes that have one in their name or command line, in
     * place of the caller and its descendants. */
    const char *const *processes;
};

/* Returns once the first sample is in the file, and goes on in threads of its own.  'opts' may be
 * NULL.  Several recorders may run at once. */
int dpscope_recorder_start(const char *path, const struct dpscope_recorder_opts *opts,
                           struct dpscope_recorder **recorderp, struct dpscope_error *err);

/* Takes a last sample, completes the file and frees the recorder, which may be NULL.  After a
 * failure, such as a full disk, it is freed too and the file has what came before.  In a child of
 * fork() it returns -ESRCH, and the parent's recording goes on. */
int dpscope_recorder_stop(struct dpscope_recorder *recorder, struct dpscope_error *err);

/* Marks and regions.  They go to every recorder that this process is running, if any, and never
 * wait for the disk.  A name is cut to DPSCOPE_MAX_NAME bytes. */

#define DPSCOPE_MAX_NAME 255

struct dpscope_region;

void dpscope_mark(const char *name);

/* Regions may nest, overlap and share a name.  Returns NULL if nothing is being recorded. */
struct dpscope_region *dpscope_region_begin(const char *name);

/* Frees the region, which may be NULL, or another thread's, or have outlasted its recorder. */
void dpscope_region_end(struct dpscope_region *region);

/* The program's own counters.  Every recorder samples them as the metric "app.count".  The first
 * 256 are also read at both ends of each region. */

struct dpscope_counter;

/* Finds the counter of that name, or makes it.  It lasts as long as the process, which can have
 * 4096.  Children that are forked later add to the same counter. */
int dpscope_counter_get(const char *name, struct dpscope_counter **counterp,
                        struct dpscope_error *err);

/* One atomic addition, without a lock.  Does nothing if 'counter' is NULL. */
void dpscope_counter_add(struct dpscope_counter *counter, uint64_t amount);

/* Reading.  Calls on one reader must not overlap. */

struct dpscope_reader;

/* Pass over an item of a kind that you do not know. */
enum dpscope_item_kind {
    DPSCOPE_ITEM_EVENT = 0,
    DPSCOPE_ITEM_COUNTER = 1, /* 'exact.count' is raw and cumulative, and falls if it is reset. */
    DPSCOPE_ITEM_GAUGE = 2,   /* Has 'exact.level'. */
    DPSCOPE_ITEM_FLOAT_GAUGE = 3, /* Has only 'value'. */
};

struct dpscope_label {
    const char *name;
    const char *value;
};

/* One value of a series, or one event.  Only the library makes these. */
struct dpscope_item {
    enum dpscope_item_kind kind;
    const char *name;     /* The metric, or the type of the event. */
    const char *unit;     /* Empty for an event. */
    int64_t time_ns;      /* Unix time. */
    int64_t monotonic_ns; /* For durations: setting the clock does not move it. */

    double value; /* Rounds integers beyond 2^53. */
    union {
        uint64_t count;
        int64_t level;
    } exact;

    /* For an event these are its fields, with numbers in decimal and a label for each item of a
     * list. */
    const struct dpscope_label *labels;
    size_t n_labels;
};

/* 'path' may still be growing.  'names' is NULL for everything, or lists the metrics and the types
 * of event to read, as shell patterns or by their first word: "nic.*_bytes,app,region". */
int dpscope_reader_open(const char *path, const char *names, struct dpscope_reader **readerp,
                        struct dpscope_error *err);

/* Returns 1 and an item, which is valid until the next call of this; or 0 at the end.  Events of
 * the type "warning" come whatever was chosen: their "message" tells what was lost or damaged.
 * A recording of which nothing can be read ends in -ENODATA. */
int dpscope_reader_next(struct dpscope_reader *reader, const struct dpscope_item **itemp,
                        struct dpscope_error *err);

/* Takes NULL. */
void dpscope_reader_close(struct dpscope_reader *reader);

/* The value of the first label of that name, or NULL. */
const char *dpscope_item_label(const struct dpscope_item *item, const char *name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
