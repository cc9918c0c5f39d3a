#include "ovs/flow/session/session.h"

#include "ovs/flow/session/divide.h"
#include "ovs/flow/session/flaws.h"
#include "render/units.h"

static bool is_name_taken(const dps_dumps *inputs, const char *name)
{
    DPS_EACH (input, inputs) {
        if (input->name && !strcmp(input->name, name))
            return true;
    }
    return false;
}

/* Two inputs may be given the same name, and the second then gets "(2)" after it. */
static bool name_input(const dps_dumps *inputs, struct dps_dump *input, struct dps_slice alias)
{
    struct dps_buf name = { 0 };
    dps_buf_put_slice(&name, alias);
    if (!alias.len)
        dps_buf_printf(&name, "%s%s", input->path ? DPS_FILE_LABEL : "", dps_dump_place(input));
    for (size_t len = name.len, n = 2; !name.failed && is_name_taken(inputs, dps_buf_str(&name));
         n++) {
        name.len = len;
        dps_buf_printf(&name, " (%zu)", n);
    }
    input->name = name.failed ? NULL : strdup(dps_buf_str(&name));
    dps_buf_free(&name);
    return input->name;
}

int dps_flow_session_add(struct dps_flow_session *session, struct dps_slice alias, const char *path,
                         struct dps_loaded *text, struct dps_error *err)
{
    if (!dps_array_push(&session->inputs, (struct dps_dump){ .path = path, .loaded = *text })) {
        dps_loaded_free(text);
        return dps_no_memory(err);
    }
    struct dps_dump *input = &session->inputs.at[session->inputs.n - 1];
    if (!name_input(&session->inputs, input, alias) ||
        dps_dump_parse(input, session->progress, err) || !dps_warn_of_flaws(input, session->warn))
        return dps_no_memory(err);
    if (input->flows.n || input->header || !input->has_text)
        return 0;
    return dps_reject(err, -EBADMSG, "%s: there is no %sflow in it", dps_dump_place(input),
                      input->damages.n ? "whole " : "");
}

static enum dps_flow_kind detect_kind(const dps_dumps *inputs)
{
    size_t n_openflow = 0, n_datapath = 0;
    enum dps_flow_kind header = DPS_NO_KIND;
    DPS_EACH (input, inputs) {
        n_openflow += input->n_of_kind[DPS_OPENFLOW];
        n_datapath += input->n_of_kind[DPS_DATAPATH];
        header = header ?: input->header;
    }
    return n_datapath > n_openflow ? DPS_DATAPATH : n_openflow ? DPS_OPENFLOW : header;
}

int dps_flow_session_divide(struct dps_flow_session *session, const char *bridge, bool in_pairs,
                            struct dps_error *err)
{
    enum dps_flow_kind kind = session->kind = session->kind ?: detect_kind(&session->inputs);
    enum dps_flow_kind other = kind == DPS_OPENFLOW ? DPS_DATAPATH : DPS_OPENFLOW;
    DPS_EACH (input, &session->inputs) {
        size_t n_other = input->n_of_kind[other];
        if (!n_other)
            continue;
        if (!input->n_of_kind[kind])
            return dps_reject(err, -EBADMSG, "%s: these are %s flows, not %s flows",
                              dps_dump_place(input), dps_flow_kind_name(other),
                              dps_flow_kind_name(kind));
        dps_warnf(session->warn, NULL,
                  "%s: left out %s %s flow%s; the word '%s' before the view shows those",
                  dps_dump_place(input), dps_human_exact(n_other).text, dps_flow_kind_name(other),
                  dps_plural(n_other), dps_flow_kind_name(other));
        dps_dump_keep_kind(input, kind);
    }
    const struct dps_divide_opts opts = { kind, bridge, in_pairs, session->warn };
    return dps_divide_inputs(&session->inputs, &opts, &session->dumps, err);
}

int dps_flow_session_find_drops(struct dps_flow_session *session, struct dps_error *err)
{
    const struct dps_drop_opts opts = { .ovn = session->ovn };
    int rc = dps_array_reserve(&session->drops, session->dumps.n) ? 0 : dps_no_memory(err);
    DPS_EACH (dump, &session->dumps)
        rc = rc ?: dps_find_drops(&session->drops.at[session->drops.n++], dump, &opts, err);
    return rc;
}

int dps_flow_session_find_owners(struct dps_flow_session *session, const char *regex,
                                 struct dps_error *err)
{
    if (!dps_array_reserve(&session->owners, session->dumps.n))
        return dps_no_memory(err);
    DPS_EACH (dump, &session->dumps) {
        struct dps_owners *owners = &session->owners.at[session->owners.n++];
        const char *place = dump->label ? dump->name : dps_dump_place(dump);
        size_t n_selected = dump->selected.n;
        int rc = dps_owners_make(owners, session->ovn, dump, err);
        if (!rc)
            dps_warn_of_unknown_cookies(place, owners->n_unknown, owners->n_cookies, session->warn);
        if (rc || (regex && (rc = dps_owners_select(owners, dump, regex, err))))
            return rc;
        if (n_selected && !dump->selected.n)
            dps_warnf(session->warn, NULL, "%s: no flow's records match '%s'", place, regex);
    }
    return 0;
}

static void free_dumps(dps_dumps *dumps)
{
    DPS_EACH (dump, dumps)
        dps_dump_free(dump);
    dps_array_free(dumps);
}

void dps_flow_session_free(struct dps_flow_session *session)
{
    free_dumps(&session->dumps);
    free_dumps(&session->inputs);
    DPS_EACH (list, &session->drops)
        dps_drop_list_free(list);
    dps_array_free(&session->drops);
    DPS_EACH (owners, &session->owners)
        dps_owners_free(owners);
    dps_array_free(&session->owners);
}
