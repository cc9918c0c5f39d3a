#include "preload/counting.h"

#include "preload/release.h"

/* The outlook of a counter whose query DOCA 2.2 and 2.5 refuse. */
static enum spy_outlook refused(void)
{
    return spy_release.family <= 'C' ? SPY_UNCOUNTED : SPY_DOUBTFUL;
}

enum spy_outlook spy_entry_outlook(const struct spy_owner_info *pipe, enum spy_counting own,
                                   uint64_t list_bit)
{
    bool by_pipe = pipe->counting == SPY_COUNTS_OWN || pipe->counting_lists & list_bit;
    bool by_entry = own == SPY_COUNTS_OWN;
    if (pipe->type == SPY_PIPE_ACL)
        return by_pipe ? refused() : SPY_UNCOUNTED;

    /* A control pipe is no template for its entries, so the entry's monitor decides.  Whether the
     * pipe's has any effect is not known. */
    bool is_unknown = pipe->counting == SPY_COUNTS_UNKNOWN;
    if (pipe->type == SPY_PIPE_CONTROL && own)
        return by_entry ? SPY_NEW : SPY_UNCOUNTED;
    if (pipe->type == SPY_PIPE_CONTROL)
        return by_pipe || is_unknown ? SPY_DOUBTFUL : SPY_UNCOUNTED;

    /* Otherwise the pipe's monitor decides, whatever the entry's says. */
    if (by_pipe)
        return SPY_NEW;
    if (is_unknown)
        return by_entry ? SPY_NEW : SPY_DOUBTFUL;
    if (!by_entry || pipe->counting == SPY_COUNTS_SHARED)
        return SPY_UNCOUNTED;
    return pipe->type == SPY_PIPE_ORDERED_LIST ? SPY_DOUBTFUL : refused();
}

enum spy_outlook spy_miss_outlook(const struct spy_owner_info *pipe, bool has_fwd_miss,
                                  bool by_global_flag)
{
    bool is_refused = pipe->type == SPY_PIPE_ACL || pipe->type == SPY_PIPE_CONTROL ||
                      !has_fwd_miss || (by_global_flag && pipe->is_root);
    return is_refused ? refused() : SPY_NEW;
}
