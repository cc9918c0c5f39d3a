/* Questions to nf_tables, and the attributes of its answers, whose numbers are big-endian. */
#pragma once

#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "source/common/netlink.h"

/* Opens itself when it is first asked.  A question loads nf_tables if the kernel lacks it. */
struct dps_nft_socket {
    const struct dps_netns *netns;
    struct dps_netlink netlink;
};

/* Attributes of 'type' that name things.  The list ends with a NULL 'name'. */
struct dps_nft_name {
    uint16_t type;
    const char *name;
};

/* False gives the dump up.  The attributes of the message are the contents of 'attrs'. */
typedef bool dps_nft_fn(void *context, uint8_t family, struct dps_slice attrs);

struct dps_nft_question {
    uint8_t type, family; /* NFT_MSG_GET* and NFPROTO_*. */
    bool is_dump;
    struct dps_nft_name names[3];
};

/* Returns a negative errno: -ECANCELED if 'handle' gave up, and -EINTR if the dump is complete but
 * the ruleset changed meanwhile. */
int dps_nft_ask(struct dps_nft_socket *socket, const struct dps_nft_question *question,
                dps_nft_fn *handle, void *context);

/* -1 while it is closed. */
int dps_nft_fd(const struct dps_nft_socket *socket);

/* Takes the next attribute off 'attrs', and gives its payload.  False at the end. */
bool dps_nft_next(struct dps_slice *attrs, uint16_t *type, struct dps_slice *payload);

/* An attribute's payload, text or number.  One that is absent or unfit gives a NULL 'at', "" or 0.
 */
struct dps_slice dps_nft_attr(struct dps_slice attrs, uint16_t type);
const char *dps_nft_text(struct dps_slice attrs, uint16_t type);
uint64_t dps_nft_number(struct dps_slice attrs, uint16_t type);
