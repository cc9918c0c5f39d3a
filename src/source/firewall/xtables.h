/* The matches and targets of iptables, which both its legacy tables and iptables-nft hold as the
 * kernel's structs. */
#pragma once

#include "source/firewall/rule.h"

void dps_xtables_match(struct dps_firewall_rule *rule, const char *name, unsigned revision,
                       struct dps_slice bytes);
void dps_xtables_target(struct dps_firewall_rule *rule, const char *name, struct dps_slice bytes);

/* Adds the verdict of a rule that gives packets to one of 'n' queues in user space. */
void dps_rule_decide_queue(struct dps_firewall_rule *rule, unsigned first, unsigned n, bool bypass);

/* Adds a limit of 'rate' for each 'seconds'. */
void dps_rule_say_limit(struct dps_firewall_rule *rule, bool is_over, uint64_t rate,
                        const char *unit, uint64_t seconds);
