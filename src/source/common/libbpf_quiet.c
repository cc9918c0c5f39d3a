#include "source/common/libbpf_quiet.h"

#include <bpf/libbpf.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static libbpf_print_fn_t print;

void dps_libbpf_quiet_begin(void)
{
    pthread_mutex_lock(&lock);
    print = libbpf_set_print(NULL);
}

void dps_libbpf_quiet_end(void)
{
    libbpf_set_print(print);
    pthread_mutex_unlock(&lock);
}
