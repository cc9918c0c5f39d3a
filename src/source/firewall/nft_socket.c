#include "source/firewall/nft_socket.h"

#include <arpa/inet.h>
#include <unistd.h>

bool dps_nft_is_loaded(void)
{
    if (!access("/sys/module/nf_tables/initstate", F_OK) || access("/proc/modules", F_OK))
        return true;
    /* A built-in nf_tables has no directory of its own, but the list of such modules names it. */
    static _Atomic int is_built_in = -1;
    if (is_built_in < 0) {
        struct dps_buf text = { 0 }, release = { 0 };
        dps_proc_readf(&release, "/proc/sys/kernel/osrelease");
        struct dps_slice line = dps_buf_slice(&release);
        line = dps_slice_cut(&line, '\n');
        is_built_in =
            !dps_proc_readf(&text, "/lib/modules/%.*s/modules.builtin", DPS_SLICE_ARGS(line)) &&
            dps_slice_find(dps_buf_slice(&text), "/nf_tables.ko");
        dps_buf_free(&text);
        dps_buf_free(&release);
    }
    return is_built_in;
}

int dps_nft_fd(const struct dps_nft_socket *socket)
{
    return socket->netlink.socket ? mnl_socket_get_fd(socket->netlink.socket) : -1;
}

static int send_question(struct dps_nft_socket *socket, const struct dps_nft_question *question)
{
    union {
        struct nlmsghdr header;
        char bytes[4 * NFT_NAME_MAXLEN];
    } request = { 0 };
    struct nlmsghdr *header = mnl_nlmsg_put_header(request.bytes);
    header->nlmsg_type = (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | question->type);
    header->nlmsg_flags = NLM_F_REQUEST | (question->is_dump ? NLM_F_DUMP : 0);
    struct nfgenmsg *subject = mnl_nlmsg_put_extra_header(header, sizeof *subject);
    subject->nfgen_family = question->family;
    if (question->type == NFT_MSG_GETOBJ)
        mnl_attr_put_u32(header, NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER));
    for (const struct dps_nft_name *name = question->names; name->name; name++) {
        if (!mnl_attr_put_strz_check(header, sizeof request, name->type, name->name))
            return -ENAMETOOLONG;
    }
    return mnl_socket_sendto(socket->netlink.socket, header, header->nlmsg_len) < 0 ? -errno : 0;
}

static int receive_answer(struct dps_nft_socket *socket, bool is_dump, dps_nft_fn *handle,
                          void *context)
{
    _Alignas(struct nlmsghdr) char reply[32768];
    bool was_interrupted = false;
    for (int len; (len = (int)mnl_socket_recvfrom(socket->netlink.socket, reply, sizeof reply)) > 0;) {
        for (struct nlmsghdr *message = (void *)reply; mnl_nlmsg_ok(message, len);
             message = mnl_nlmsg_next(message, &len)) {
            /* A status and a struct nfgenmsg both take four bytes. */
            struct dps_slice body = { mnl_nlmsg_get_payload(message),
                                      mnl_nlmsg_get_payload_len(message) };
            int status;
            if (body.len < sizeof status)
                return -EBADMSG;
            memcpy(&status, body.at, sizeof status);
            was_interrupted |= message->nlmsg_flags & NLM_F_DUMP_INTR;
            if (message->nlmsg_type < NLMSG_MIN_TYPE)
                return status < 0 ? status : was_interrupted ? -EINTR : 0;
            if (!handle(context, (uint8_t)body.at[0], dps_slice_skip(body, sizeof status)))
                return -ECANCELED;
            if (!is_dump)
                return 0;
        }
    }
    return errno == EINTR ? -EIO : -errno;
}

int dps_nft_ask(struct dps_nft_socket *socket, const struct dps_nft_question *question,
                dps_nft_fn *handle, void *context)
{
    int rc = 0;
    if (!socket->netlink.socket) {
        rc = dps_netlink_open_in(&socket->netlink, socket->netns, NETLINK_NETFILTER, 0,
                                 &(struct dps_error){ 0 });
    }
    rc = rc ?: send_question(socket, question);
    rc = rc ?: receive_answer(socket, question->is_dump, handle, context);

    /* Only closing the socket ends a dump that is under way. */
    if (rc && rc != -EINTR && rc != -ENOENT)
        dps_netlink_close(&socket->netlink);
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
