#include "source/follow/filter.h"

#include <stddef.h>

int dps_packet_filter_new(const char *text, struct dps_packet_filter **filterp,
                          struct dps_error *err)
{
    *filterp = NULL;
    return 0;
}
void dps_packet_filter_free(struct dps_packet_filter *filter)
{
}
bool dps_packet_filter_names_port(const struct dps_packet_filter *filter, uint16_t port)
{
    return false;
}
int dps_packet_filter_install(const struct dps_packet_filter *filter, struct bpf_object *object,
                              const struct btf *kernel, struct dps_error *err)
{
    return 0;
}
