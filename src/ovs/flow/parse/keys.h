/* The vocabulary of flows: every field and action that we know, and how its value is written. */
#pragma once

#include "ovs/flow/parse/layout.h"
#include "ovs/flow/scan.h"

enum dps_value_type {
    /* Single values.  Text that is not what its type says counts as a word. */
    DPS_WORD, /* A number if it reads as one, or else a string. */
    DPS_STRING,
    DPS_FLAG,
    DPS_PORT,  /* A decimal number, or a name without its quotes. */
    DPS_FLAGS, /* A word such as +est-new, new|trk or 0x21/0x3f. */
    DPS_INT,
    DPS_MASKED,
    DPS_DECIMAL, /* Seconds or per cent. */
    DPS_IP,
    DPS_ADDRESS, /* An IP address that never has a mask. */
    DPS_MAC,

    /* What the forms below are decoded to. */
    DPS_OBJECT,
    DPS_LIST,

    DPS_FORM_ACTIONS,
    DPS_FORM_BUNDLE,
    DPS_FORM_CONTROLLER,
    DPS_FORM_ENCAP,
    DPS_FORM_GENEVE,
    DPS_FORM_GRE,
    DPS_FORM_KEYS, /* Fields of a datapath match. */
    DPS_FORM_LEARN,
    DPS_FORM_LOAD,
    DPS_FORM_NAT,
    DPS_FORM_NUMBERS,
    DPS_FORM_OUTPUT,
    DPS_FORM_PKT_LARGER,
    DPS_FORM_SET_FIELD,
    DPS_FORM_SUBFIELD, /* Or a number. */
    DPS_FORM_TUPLE,    /* Members by their position. */
};

/* What a key means to the code that reads, groups or follows flows. */
enum dps_flow_role {
    DPS_FLOW_ROLE_NONE,

    /* These may occur once in a flow. */
    DPS_FLOW_ROLE_COOKIE,
    DPS_FLOW_ROLE_DURATION,
    DPS_FLOW_ROLE_TABLE,
    DPS_FLOW_ROLE_PACKETS,
    DPS_FLOW_ROLE_BYTES,
    DPS_FLOW_ROLE_UFID,
    DPS_FLOW_ROLE_PRIORITY,
    DPS_FLOW_ROLE_RECIRC_ID,
    DPS_FLOW_ROLE_IN_PORT,

    DPS_FLOW_ROLE_INFO, /* Anything else about a flow that is no part of its match. */
    DPS_FLOW_ROLE_PROTOCOL,
    DPS_FLOW_ROLE_ETH_TYPE,
    DPS_FLOW_ROLE_IP_PROTO,

    DPS_FLOW_ROLE_OUTPUT,
    DPS_FLOW_ROLE_RESERVED_PORT,
    DPS_FLOW_ROLE_DROP,
    DPS_FLOW_ROLE_GROUP, /* Any other way to send a packet to ports. */
    DPS_FLOW_ROLE_UPCALL,
    DPS_FLOW_ROLE_RESUBMIT,
    DPS_FLOW_ROLE_GOTO,
    DPS_FLOW_ROLE_RECIRC,
    DPS_FLOW_ROLE_CT,
    DPS_FLOW_ROLE_CT_CLEAR,
    DPS_FLOW_ROLE_MOVE, /* Its arguments are only fields, and no values. */
};

struct dps_flow_key {
    /* Separated by blanks, the usual one first.  A # stands for each number below 'count'. */
    const char *names;
    enum dps_value_type type;
    unsigned bits;
    enum dps_flow_role role;
    const struct dps_flow_key *members; /* Ends with an empty one. */
    unsigned count;
    unsigned eth_type, ip_proto; /* What the name of a protocol stands for. */
    const char *flags;           /* The names of its bits, the lowest first. */

    /* Only in the fields of OpenFlow. */
    unsigned at;   /* The position of its lowest bit in a packet; 0 if it is no part of one. */
    int stride;    /* From the position of one number of a family to that of the next. */
    unsigned kept; /* If not 0, the only bits of a value that a switch keeps. */
    enum dps_prerequisite needs;

    /* Only in the actions of OpenFlow. */
    enum dps_action_type action;
    const char *sets; /* The field that an action such as mod_dl_src writes. */
};

#define DPS_MEMBERS(...)                     \
    .members = (const struct dps_flow_key[]) \
    {                                        \
        __VA_ARGS__,                         \
        {                                    \
            0                                \
        }                                    \
    }

#define DPS_TUNNEL_OPTION_BITS 992
#define DPS_VLAN_PRESENT 0x1000

#define DPS_CT_STATES "new est rel rpl inv trk snat dnat"
#define DPS_TCP_FLAGS "fin syn rst psh ack urg ece cwr ns"

enum dps_vocabulary {
    DPS_OPENFLOW_FIELDS,
    DPS_OPENFLOW_ACTIONS, /* In any case. */
    DPS_DATAPATH_FIELDS,
    DPS_DATAPATH_ACTIONS,
    DPS_N_VOCABULARIES,
};

extern const struct dps_flow_key dps_openflow_fields[], dps_openflow_actions[];
extern const struct dps_flow_key dps_datapath_fields[], dps_datapath_actions[];

/* One of the names of a key. */
struct dps_keyword {
    const struct dps_flow_key *key;
    const struct dps_keyword *usual; /* The canonical name, which all names of one field share. */
    uint8_t number;                  /* Within a family such as reg#. */
    uint8_t len;
    char text[38];
};

/* NULL for a word that we do not know. */
const struct dps_keyword *dps_keyword_find(enum dps_vocabulary vocabulary, struct dps_slice word);
const struct dps_keyword *dps_keyword_find_any_case(enum dps_vocabulary vocabulary,
                                                    struct dps_slice word);

/* All names of a vocabulary; the list ends with one that has no key. */
const struct dps_keyword *dps_keywords_of(enum dps_vocabulary vocabulary);

/* Whether 'word' is the start of a name but not all of it, as if it had been cut short. */
bool dps_keyword_starts_with(enum dps_vocabulary vocabulary, struct dps_slice word);

const struct dps_flow_key *dps_member_find(const struct dps_flow_key *members,
                                           struct dps_slice word);

/* Whether two words are names of one OpenFlow field, as dl_src and eth_src are. */
static inline bool dps_are_same_field(struct dps_slice a, struct dps_slice b)
{
    const struct dps_keyword *first = dps_keyword_find(DPS_OPENFLOW_FIELDS, a);
    const struct dps_keyword *second = first ? dps_keyword_find(DPS_OPENFLOW_FIELDS, b) : NULL;
    return second && first->usual == second->usual;
}

static inline enum dps_flow_role dps_flow_role_of(const struct dps_keyword *name)
{
    return name ? name->key->role : DPS_FLOW_ROLE_NONE;
}

static inline bool dps_flow_role_is_info(enum dps_flow_role role)
{
    return (role >= DPS_FLOW_ROLE_COOKIE && role <= DPS_FLOW_ROLE_UFID) ||
           role == DPS_FLOW_ROLE_INFO;
}

/* ovs-vswitchd prints a datapath field that only the kernel knows by its number, as key32(...). */
static inline bool dps_is_kernel_key(struct dps_slice key)
{
    return dps_slice_eat(&key, "key") && dps_slice_is_digits(key);
}
