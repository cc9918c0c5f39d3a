/* The VIPs of OVN's load balancers as destinations. */
#include "ovs/flow/endpoint/plan.h"
#include "ovs/flow/parse/pair.h"
#include "render/units.h"

struct vip {
    const struct dps_ovsdb_row *balancer;
    struct dps_address address;
    const char *protocol;
    uint64_t port; /* 0 if it takes all packets for the address. */
};

/* A VIP is ADDRESS, IPV4:PORT or [IPV6]:PORT. */
static bool read_vip(struct vip *vip, const struct dps_ovsdb_row *balancer, struct dps_slice text)
{
    const char *protocol = dps_ovsdb_text(balancer, "protocol");
    *vip = (struct vip){ balancer, .protocol = *protocol ? protocol : "tcp" };
    if (dps_read_address(text, &vip->address))
        return true;
    const char end = dps_slice_eat(&text, "[") ? ']' : ':';
    return dps_read_address(dps_slice_cut(&text, end), &vip->address) &&
           dps_read_u64(dps_slice_skip_any(text, ":"), &vip->port);
}

/* Stops at the first VIP for which 'visit' returns true, and returns its balancer or NULL.  The
 * Southbound database has copies of most balancers, which count only without the originals. */
static const struct dps_ovsdb_row *
each_vip(const struct dps_ovn *ovn, bool (*visit)(void *arg, const struct vip *vip), void *arg)
{
    bool has_any = false;
    for (int is_south = 0; ovn && is_south <= 1 && !has_any; is_south++) {
        DPS_EACH_ROW (balancer, is_south ? &ovn->south : &ovn->north, "Load_Balancer") {
            has_any = true;
            DPS_EACH_KEY (key, dps_ovsdb_get(balancer, "vips")) {
                struct vip vip;
                if (read_vip(&vip, balancer, dps_slice_of(key->text)) && visit(arg, &vip))
                    return balancer;
            }
        }
    }
    return NULL;
}

static bool has_address(void *address, const struct vip *vip)
{
    return dps_address_equal(&vip->address, address);
}

const struct dps_ovsdb_row *dps_find_balancer(const struct dps_ovn *ovn,
                                              const struct dps_address *address)
{
    struct dps_address wanted = *address;
    return each_vip(ovn, has_address, &wanted);
}

static int protocol_of(const struct vip *vip)
{
    return dps_slice_index(dps_slice_of(vip->protocol), DPS_WORD_PROTOCOLS);
}

struct vip_search {
    const struct dps_packet_plan *plan;
    struct dps_slice name;
    struct vip first;
    size_t n;
    struct dps_address other; /* One that differs from the first's, if there is one. */
    struct dps_buf ports;
};

static bool add_if_named(void *arg, const struct vip *vip)
{
    struct vip_search *search = arg;
    if (!dps_slice_is(search->name, dps_ovsdb_text(vip->balancer, "name")))
        return false;
    if (!search->n++)
        search->first = *vip;
    if (!dps_address_equal(&vip->address, &search->first.address))
        search->other = vip->address;
    return false;
}

int dps_aim_at_balancer(struct dps_packet_plan *plan, struct dps_slice name)
{
    struct vip_search search = { plan, name };
    struct dps_packet_words *words = &plan->words;
    each_vip(plan->directory.ovn, add_if_named, &search);
    if (!search.n)
        return 1;
    if (search.other.bits)
        return dps_plan_reject(
            plan, "give one of them", "the load balancer has several VIPs, such as %s and %s",
            dps_format_address(&search.first.address).text, dps_format_address(&search.other).text);
    plan->to.address = search.first.address;
    if (search.n == 1 && search.first.port && protocol_of(&search.first) >= 0 &&
        !words->names_protocol && !words->fields.len) {
        words->protocol = (enum dps_word_protocol)protocol_of(&search.first);
        words->port = search.first.port;
    }
    return 0;
}

static bool serves_packet(void *arg, const struct vip *vip)
{
    struct vip_search *search = arg;
    const struct dps_packet_words *words = &search->plan->words;
    if (!dps_address_equal(&vip->address, &search->plan->to.address))
        return false;
    if (!search->n)
        search->first = *vip;
    if (search->n++ < DPS_MOST_CANDIDATES)
        dps_buf_printf(&search->ports, "%s%.10s:%llu", search->ports.len ? ", " : "", vip->protocol,
                       (unsigned long long)vip->port);
    return !vip->port || (protocol_of(vip) == (int)words->protocol && vip->port == words->port);
}

void dps_note_balancer(struct dps_packet_plan *plan)
{
    const struct dps_packet_words *words = &plan->words;
    /* A port's own address may be a VIP too, as a node's is; and fields may override the port. */
    if (plan->to.port || words->protocol >= DPS_WORD_ARP || words->destination.bits ||
        dps_words_set(words, "tp_dst"))
        return;
    struct vip_search search = { plan };
    if (!each_vip(plan->directory.ovn, serves_packet, &search) && search.n) {
        dps_put_more(&search.ports, search.n, DPS_MIN(search.n, (size_t)DPS_MOST_CANDIDATES));
        dps_plan_note(plan, "%s is a VIP of the load balancer %.200s, but only for %s.",
                      dps_format_address(&plan->to.address).text,
                      dps_ovsdb_text(search.first.balancer, "name"), dps_buf_str(&search.ports));
    }
    plan->failed |= search.ports.failed;
    dps_buf_free(&search.ports);
}
