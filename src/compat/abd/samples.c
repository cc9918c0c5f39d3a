#include "compat/abd/samples.h"

struct dps_abd_entry *dps_abd_samples_add(struct dps_abd_samples *samples, size_t index,
                                          int64_t unix_ns, const struct dps_slice *labels)
{
    struct dps_abd_stream *stream = &samples->streams[index];
    size_t n_words = dps_abd_entry_words(index);
    if (!dps_array_reserve(&stream->words, stream->words.n + n_words))
        return NULL;
    uint32_t row = DPS_NO_ID;
    if (labels) {
        struct dps_abd_object *object =
            dps_map_add(&stream->objects, *labels, (struct dps_abd_object){ 0 });
        if (!object)
            return NULL;
        object->last_ns = DPS_MAX(object->last_ns, unix_ns);
        row = (uint32_t)(object - stream->objects.at);
    }
    uint64_t *words = memset(&stream->words.at[stream->words.n], 0, n_words * sizeof *words);
    stream->is_unsorted |= stream->words.n && (int64_t) * (words - n_words) > unix_ns;
    stream->words.n += n_words;
    samples->first_ns = samples->last_ns ? DPS_MIN(samples->first_ns, unix_ns) : unix_ns;
    samples->last_ns = DPS_MAX(samples->last_ns, unix_ns);

    struct dps_abd_entry *entry = (struct dps_abd_entry *)words;
    entry->unix_ns = unix_ns;
    entry->row = row;
    return entry;
}

static int compare_entries(const void *a, const void *b)
{
    const struct dps_abd_entry *left = a, *right = b;
    return DPS_COMPARE(left->unix_ns, right->unix_ns) ?: DPS_COMPARE(left->row, right->row);
}

void dps_abd_samples_sort(struct dps_abd_samples *samples)
{
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        struct dps_abd_stream *stream = &samples->streams[i];
        size_t n_words = dps_abd_entry_words(i);
        if (stream->is_unsorted)
            qsort(stream->words.at, stream->words.n / n_words, n_words * sizeof(uint64_t),
                  compare_entries);
    }
}

static bool is_ebpf(size_t stream)
{
    return stream == DPS_ABD_PROGRAMS || stream == DPS_ABD_HOLDERS;
}

static bool are_equal(const struct dps_abd_stream *a, const struct dps_abd_stream *b)
{
    return a->words.n == b->words.n &&
           !memcmp(a->words.at, b->words.at, a->words.n * sizeof(uint64_t));
}

bool dps_abd_samples_belong(const struct dps_abd_samples *run, const struct dps_abd_samples *more)
{
    /* The files of one monitor have the very same start.  The other monitor has its own. */
    bool shares_start = false;
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        for (size_t j = 0; j < DPS_ABD_N_STREAMS; j++) {
            const struct dps_abd_stream *ours = &run->streams[i], *theirs = &more->streams[j];
            if (!ours->words.n || !theirs->words.n)
                continue;
            if ((i == j && !are_equal(ours, theirs)) ||
                (is_ebpf(i) == is_ebpf(j) && ours->start_ns != theirs->start_ns))
                return false;
            shares_start |= ours->start_ns && ours->start_ns == theirs->start_ns;
        }
    }
    return shares_start || (more->first_ns <= run->last_ns && run->first_ns <= more->last_ns);
}

void dps_abd_samples_merge(struct dps_abd_samples *run, struct dps_abd_samples *more)
{
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        if (!run->streams[i].words.n) {
            struct dps_abd_stream empty = run->streams[i];
            run->streams[i] = more->streams[i];
            more->streams[i] = empty;
        }
    }
    run->first_ns = run->last_ns ? DPS_MIN(run->first_ns, more->first_ns) : more->first_ns;
    run->last_ns = DPS_MAX(run->last_ns, more->last_ns);
}

void dps_abd_samples_free(struct dps_abd_samples *samples)
{
    for (size_t i = 0; i < DPS_ABD_N_STREAMS; i++) {
        dps_map_free(&samples->streams[i].objects);
        dps_array_free(&samples->streams[i].words);
    }
}
