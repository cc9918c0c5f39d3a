#include "source/instance.h"

/* diagnose puts changes and losses on one timeline, so it wants them seen this soon. */
#define DIAGNOSIS_PERIOD_NS (100 * DPS_MS)

static void share(struct dps_source *source, const struct dps_source_opts *opts,
                  struct dps_source_shared *shared)
{
    const struct dps_source_class *class = source->class;
    source->sample.trouble = &shared->board;
    source->sample.netns_finder = shared->finder;
    source->trouble.wants_flows = class->follows_trouble;
    source->wakes_for_trouble = class->follows_trouble && (opts->diagnoses || !class->by_default);
    source->shortest_period_ns =
        DPS_MIN(class->slow_period_ns, opts->diagnoses ? DIAGNOSIS_PERIOD_NS : INT64_MAX);
    if (!class->netns_state_size && !class->follows_trouble)
        return;
    dps_trouble_join(&shared->board, &source->trouble);
    if (class->netns_state_size && dps_netns_is_all(&opts->namespaces))
        source->slots.finder = shared->finder;
    source->slots.board = &shared->board;
    source->slots.is_rationed = opts->diagnoses;
    source->slots.is_slow = class->slow_period_ns != 0;
    source->slots.hears_trouble = opts->explains_losses;
}

static int start(struct dps_source *source, const struct dps_source_opts *opts,
                 struct dps_error *err)
{
    const struct dps_source_class *class = source->class;
    struct dps_sample *sample = &source->sample;
    if (class->netns_state_size && !dps_netns_slots_open(&source->slots, &opts->namespaces))
        return dps_no_memory(err);
    for (size_t i = 0; i < class->n_tables; i++) {
        sample->blocks[i].table = &class->tables[i];
        sample->keyed[i].block = &sample->blocks[i];
    }
    source->frame = (struct dps_frame){ .source = class->name, .blocks = source->block_list };
    source->state = calloc(1, class->state_size ?: 1);
    if (!source->state)
        return dps_no_memory(err);

    int rc = class->open ? class->open(source->state, opts, sample, err) : 0;
    for (size_t i = 0; i < class->n_tables; i++) {
        if (!(sample->unread_tables & DPS_BIT(i)))
            source->block_list[source->frame.n_blocks++] = &sample->blocks[i];
    }
    return rc;
}

int dps_source_open(const struct dps_source_class *class, const struct dps_source_opts *opts,
                    struct dps_source **sourcep, struct dps_error *err)
{
    return dps_source_open_among(class, opts, NULL, sourcep, err);
}

int dps_source_open_among(const struct dps_source_class *class, const struct dps_source_opts *opts,
                          struct dps_source_shared *shared, struct dps_source **sourcep,
                          struct dps_error *err)
{
    struct dps_source *source = calloc(1, sizeof *source);
    if (!source)
        return dps_no_memory(err);
    source->class = class;
    source->slots = (struct dps_netns_slots){ &source->sample.namespaces, class->netns_state_size,
                                              class->close_netns };
    if (shared)
        share(source, opts, shared);
    int rc = start(source, opts, err);
    if (rc) {
        dps_source_close(source);
        return rc;
    }
    *sourcep = source;
    return 0;
}

void dps_source_close(struct dps_source *source)
{
    if (!source)
        return;
    struct dps_sample *sample = &source->sample;
    if (source->state)
        dps_netns_slots_close(&source->slots);
    if (source->state && source->class->close)
        source->class->close(source->state);
    for (size_t i = 0; i < source->class->n_tables; i++) {
        dps_keyed_free(&sample->keyed[i]);
        dps_block_free(&sample->blocks[i]);
    }
    dps_netns_slots_free(&source->slots);
    dps_trouble_leave(&source->trouble);
    dps_array_free(&sample->dropped);
    dps_buf_free(&sample->events);
    free(source->state);
    free(source);
}

static void note_failure(struct dps_source *source, struct dps_error *err)
{
    dps_error_prefix(err, source->class->name);
    if (strcmp(err->text, source->last_failure.text) != 0)
        dps_event_warn(&source->sample.events, err->text);
    source->last_failure = *err;
}

bool dps_source_read(struct dps_source *source)
{
    struct dps_sample *sample = &source->sample;
    /* Events from open() go out with the first frame. */
    if (source->frame.time_ns)
        dps_buf_clear(&sample->events);
    for (size_t i = 0; i < source->class->n_tables; i++)
        dps_block_begin(&sample->blocks[i]);
    sample->previous_ns = source->frame.time_ns;
    struct dps_intern troubled;
    dps_trouble_take(&source->trouble, &troubled, &sample->dropped);
    dps_netns_slots_begin(&source->slots, &troubled, sample->previous_ns, sample->is_last);
    dps_intern_free(&troubled);
    sample->time_ns = dps_now_ns();

    struct dps_error err;
    int rc = source->class->read(source->state, sample, &err);
    if (rc)
        note_failure(source, &err);
    else
        source->last_failure.text[0] = '\0';

    dps_netns_slots_end(&source->slots);
    for (size_t i = 0; i < source->class->n_tables; i++)
        dps_block_end(&sample->blocks[i]);
    source->frame.time_ns = sample->time_ns;
    source->frame.events =
        dps_cursor_over(sample->events.data, sample->events.failed ? 0 : sample->events.len);
    return !rc && !sample->events.failed;
}

int dps_source_probe(const struct dps_source_class *class, struct dps_error *err)
{
    const struct dps_source_opts opts = { .probe = true };
    struct dps_source *source = NULL;
    int rc = dps_source_open(class, &opts, &source, err);
    dps_source_close(source);
    return rc;
}
