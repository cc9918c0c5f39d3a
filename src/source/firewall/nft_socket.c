#include "source/firewall/nft_socket.h"

#include <arpa/inet.h>

int dps_nft_fd(const struct dps_nft_socket *socket)
{
    return socket->netlink.socket ? mnl_socket_get_fd(socket->netlink.socket) : -1;
}

struct nft_answer {
    struct dps_netlink *netlink;
    dps_nft_fn *handle;
    void *context;
};

static void take_message(void *context, const struct nlmsghdr *message)
{
    struct nft_answer *answer = context;
    const struct nfgenmsg *subject = mnl_nlmsg_get_payload(message);
    struct dps_slice body = { (const char *)subject, mnl_nlmsg_get_payload_len(message) };
    if (body.len >= sizeof *subject && !answer->handle(answer->context, subject->nfgen_family,
                                                       dps_slice_skip(body, sizeof *subject)))
        answer->netlink->is_abandoned = true;
}

int dps_nft_ask(struct dps_nft_socket *socket, const struct dps_nft_question *question,
                dps_nft_fn *handle, void *context)
{
    union dps_netlink_request request = { 0 };
    struct nfgenmsg *subject =
        dps_netlink_prepare(&request, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | question->type),
                            question->is_dump, sizeof *subject);
    subject->nfgen_family = question->family;
    if (question->type == NFT_MSG_GETOBJ)
        mnl_attr_put_u32(&request.header, NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER));
    for (const struct dps_nft_name *name = question->names; name->name; name++) {
        if (!mnl_attr_put_strz_check(&request.header, sizeof request, name->type, name->name))
            return -ENAMETOOLONG;
    }
    struct dps_netlink *netlink = &socket->netlink;
    int rc = netlink->socket ? 0
                             : dps_netlink_open_in(netlink, socket->netns, NETLINK_NETFILTER, 0,
                                                   &(struct dps_error){ 0 });
    rc = rc
             ?: dps_netlink_ask(netlink, &request, take_message,
                                &(struct nft_answer){ netlink, handle, context });
    if (rc && rc != -EINTR && rc != -ENOENT)
        dps_netlink_close(netlink);
    return rc;
}

bool dps_nft_next(struct dps_slice *attrs, uint16_t *type, struct dps_slice *payload)
{
    const struct nlattr *attr = (const void *)attrs->at;
    if (!attrs->len || !mnl_attr_ok(attr, (int)attrs->len))
        return false;
    *type = mnl_attr_get_type(attr);
    *payload = (struct dps_slice){ mnl_attr_get_payload(attr), mnl_attr_get_payload_len(attr) };
    *attrs = dps_slice_skip(*attrs, MNL_ALIGN(attr->nla_len));
    return true;
}

struct dps_slice dps_nft_attr(struct dps_slice attrs, uint16_t type)
{
    struct dps_slice payload;
    for (uint16_t found; dps_nft_next(&attrs, &found, &payload);) {
        if (found == type)
            return payload;
    }
    return (struct dps_slice){ 0 };
}

const char *dps_nft_text(struct dps_slice attrs, uint16_t type)
{
    struct dps_slice payload = dps_nft_attr(attrs, type);
    return dps_slice_chr(payload, '\0') ? payload.at : "";
}

uint64_t dps_nft_number(struct dps_slice attrs, uint16_t type)
{
    struct dps_slice payload = dps_nft_attr(attrs, type);
    uint64_t number = 0;
    for (size_t i = 0; payload.len <= sizeof number && i < payload.len; i++)
        number = number << 8 | (uint8_t)payload.at[i];
    return number;
}
