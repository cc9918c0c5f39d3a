/* What the files behind owners_charge.h share while they charge the flows of one dump. */
#pragma once

#include "ovs/flow/analysis/owners.h"
#include "ovs/flow/analysis/owners_list.h"

/* How the flows of a batch find their owner. */
enum dps_charge_method {
    DPS_CHARGE_TO_OWNER, /* All have the batch's 'owner'. */
    DPS_CHARGE_NO_COOKIE,
    DPS_CHARGE_TO_PORT,     /* A port binding, whose flows in some tables are its port security. */
    DPS_CHARGE_UNHINTED,    /* A logical flow that names no cause. */
    DPS_CHARGE_BY_DATAPATH, /* A logical flow for the equal rules of several switches or routers. */
    DPS_CHARGE_BY_ADDRESS,  /* It is for an address that may be a NAT's or a load balancer's. */
};

/* The flows of one cookie; or, unless that stands for exactly one record, those of them in one
 * table with one priority.  The databases are asked once for all of them. */
struct dps_flow_batch {
    const struct dps_flow *first;
    const struct dps_ovn_record *record; /* In the Southbound database; NULL if it is not known. */
    const char *stage;                   /* NULL unless 'record' is a logical flow. */
    const struct dps_ovn_record *cause;  /* The Northbound's record behind it, or NULL. */
    uint32_t hint;                       /* 0 if it has no stage-hint. */
    enum dps_charge_method method;
    uint32_t owner;
    uint32_t security_owner; /* For DPS_CHARGE_TO_PORT; 0 until a flow needs it. */
};

/* A stage-hint that the Northbound database does not explain. */
struct dps_hint_evidence {
    size_t rank; /* Of the best sign that one of its logical flows has given; the lowest is best. */
    const struct dps_ovn_record *logical;
    const char *stage;
};

struct dps_charge_job {
    struct dps_charges *charges;
    const struct dps_dump *dump;
    const struct dps_ovn *ovn; /* NULL unless it knows some of the dump's cookies. */
    const struct dps_owners *owners;

    DPS_MAP(struct dps_flow_batch) batches;
    DPS_MAP(struct dps_hint_evidence) evidence; /* By hint. */
    DPS_MAP(uint32_t) hint_owners;              /* By hint. */
    DPS_MAP(uint32_t) address_owners;           /* By an IP address as the dump has it. */
    DPS_MAP(uint32_t) local_rules; /* By a datapath's tunnel key and the text of a rule. */
    DPS_MAP(const struct dps_ovn_record *) balancers; /* The Southbound's, by hint. */
    struct dps_intern redirect_ports; /* The names of the ports of type chassisredirect. */
    size_t n_explained_hints;

    struct dps_buf key, name, rule; /* Of the owner that is being added. */
    bool failed;
};

/* A string of a record's external_ids, or "". */
static inline const char *dps_record_id(const struct dps_ovn_record *record, const char *key)
{
    return dps_ovn_lookup(record, "external_ids", key) ?: "";
}

static inline bool dps_record_is(const struct dps_ovn_record *record, const char *table)
{
    return record && !strcmp(record->kind->table, table);
}

/* owners_names.c.  The functions that find or add an owner return its index.  If memory runs out
 * they fail the job and return 0, which is always an owner. */

/* Takes the job's key, name and rule, and empties them.  An empty key stands for name and rule. */
uint32_t dps_add_owner(struct dps_charge_job *job, enum dps_owner_kind kind);

/* The fixed pipeline of the switch or router with that tunnel key, or for 0 the chassis' own. */
uint32_t dps_add_fixed_owner(struct dps_charge_job *job, uint64_t datapath);

/* Puts the name and the rule of a record of either database in the job, and returns its kind. */
enum dps_owner_kind dps_describe_record(struct dps_charge_job *job,
                                        const struct dps_ovn_record *record);

/* Puts a port's name in the job; for one that stands in for a gateway port, that port's. */
void dps_describe_port(struct dps_charge_job *job, const char *name);

/* The port security of the port that is the owner 'port'. */
uint32_t dps_add_security_owner(struct dps_charge_job *job, uint32_t port);

/* Appends the name of the switch or router, or else its tunnel key. */
void dps_put_datapath_name(struct dps_buf *out, const struct dps_ovn *ovn, uint64_t datapath);

/* owners_physical.c */

/* What a logical flow's hint would be for the same object. */
uint32_t dps_hint_for(const struct dps_ovn_record *record);

/* The owner of flows that ovn-controller has made from a record other than a logical flow. */
uint32_t dps_add_physical_owner(struct dps_charge_job *job, struct dps_flow_batch *batch);

uint32_t dps_charge_without_cookie(struct dps_charge_job *job, const struct dps_flow *flow);
uint32_t dps_add_unknown_owner(struct dps_charge_job *job, const struct dps_flow *flow);

/* owners_hints.c */

/* Notes what a logical flow shows of the record that its hint stands for. */
void dps_weigh_hint(struct dps_charge_job *job, uint32_t hint, const struct dps_flow_batch *batch);

/* Like dps_describe_record(), from what dps_weigh_hint() has noted. */
enum dps_owner_kind dps_describe_hint(struct dps_charge_job *job, uint32_t hint);

/* Appends the destination or source that a logical flow of the routing stage is for. */
void dps_put_route_prefix(struct dps_buf *out, const struct dps_ovn_record *logical);

/* owners_logical.c.  Each step is taken for all batches of logical flows before the next. */

void dps_survey_logical_batch(struct dps_charge_job *job, struct dps_flow_batch *batch);
void dps_settle_logical_batch(struct dps_charge_job *job, struct dps_flow_batch *batch);
uint32_t dps_charge_logical_flow(struct dps_charge_job *job, const struct dps_flow_batch *batch,
                                 const struct dps_flow *flow);
