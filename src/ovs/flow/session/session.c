#include "ovs/flow/session/session.h"

#include "input/kind.h"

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
        dps_buf_printf(&name, "%s%s", input->path ? DPS_FILE_LABEL : "", input->path ?: "stdin");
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
    dps_reject(err, -EBADMSG, "%s: there is no %sflow in it", dps_dump_place(input),
               input->damages.n ? "whole " : "");
    /* Parsing has changed the text, but not the first bytes of the kinds that are explained. */
    struct dps_slice bytes = { input->loaded.text, input->loaded.len };
    struct dps_input_type type;
    dps_input_classify(bytes, &type, &(struct dps_error){ 0 });
    if (type.kind == DPS_INPUT_FLOW_DUMP || !dps_input_explain(bytes, err))
        dps_error_remedy(
            err, "expected the output of ovs-ofctl dump-flows or ovs-appctl dpctl/dump-flows");
    return -EBADMSG;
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
            dps_warnf(session->warn, NULL, "%.500s: no flow's records match '%s'", place, regex);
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
