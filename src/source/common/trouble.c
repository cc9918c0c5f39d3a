#include "source/common/trouble.h"

/* More flows than this between two reads are a flood, and their namespaces still count. */
#define MAX_FLOWS 4096
#define MAX_TROUBLED_NAMESPACES 16384

static void clear(struct dps_trouble_news *news)
{
    dps_intern_free(&news->namespaces);
    dps_intern_free(&news->flows);
}

void dps_trouble_post(struct dps_trouble_board *board, const struct dps_dropped_flow *flow)
{
    if (!board)
        return;
    /* The bytes are the key, so the padding must be zeros. */
    struct dps_dropped_flow key;
    memset(&key, 0, sizeof key);
    key.netns = flow->netns;
    key.cause = flow->cause;
    key.ifindex = flow->ifindex;
    key.out_ifindex = flow->out_ifindex;
    key.family = flow->family;
    key.protocol = flow->protocol;
    key.source_port = flow->source_port;
    key.destination_port = flow->destination_port;
    key.source = flow->source;
    key.destination = flow->destination;

    pthread_mutex_lock(&board->lock);
    for (struct dps_trouble_reader *reader = board->readers; reader; reader = reader->next) {
        struct dps_trouble_news *news = &reader->news;
        if (news->namespaces.keys.n < MAX_TROUBLED_NAMESPACES)
            dps_intern(&news->namespaces, DPS_BYTES_OF(key.netns));
        if (reader->wants_flows && news->flows.keys.n < MAX_FLOWS)
            dps_intern(&news->flows, DPS_BYTES_OF(key));
    }
    pthread_mutex_unlock(&board->lock);
}

void dps_trouble_join(struct dps_trouble_board *board, struct dps_trouble_reader *reader)
{
    pthread_mutex_lock(&board->lock);
    reader->board = board;
    reader->next = board->readers;
    board->readers = reader;
    pthread_mutex_unlock(&board->lock);
}

void dps_trouble_leave(struct dps_trouble_reader *reader)
{
    if (!reader->board)
        return;
    pthread_mutex_lock(&reader->board->lock);
    struct dps_trouble_reader **link = &reader->board->readers;
    while (*link != reader)
        link = &(*link)->next;
    *link = reader->next;
    pthread_mutex_unlock(&reader->board->lock);
    clear(&reader->news);
}

bool dps_trouble_is_waiting(struct dps_trouble_reader *reader)
{
    if (!reader->board)
        return false;
    pthread_mutex_lock(&reader->board->lock);
    bool is_waiting = reader->news.namespaces.keys.n != 0;
    pthread_mutex_unlock(&reader->board->lock);
    return is_waiting;
}

void dps_trouble_take(struct dps_trouble_reader *reader, struct dps_intern *namespaces,
                      dps_dropped_flows *flows)
{
    struct dps_trouble_news news = { 0 };
    if (reader->board) {
        pthread_mutex_lock(&reader->board->lock);
        news = reader->news;
        reader->news = (struct dps_trouble_news){ 0 };
        pthread_mutex_unlock(&reader->board->lock);
    }
    *namespaces = news.namespaces;
    flows->n = 0;
    DPS_EACH (key, &news.flows.keys) {
        if (dps_array_reserve(flows, flows->n + 1))
            memcpy(&flows->at[flows->n++], key->at, sizeof *flows->at);
    }
    dps_intern_free(&news.flows);
}
