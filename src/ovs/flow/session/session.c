#include "ovs/flow/session/session.h"

#include "input/kind.h"
#include "ovs/db/interfaces.h"
#include "ovs/flow/bridge/bridges.h"
#include "ovs/flow/bundle/path.h"

static bool is_name_taken(const dps_dumps *inputs, const char *name)
{
    DPS_EACH (input, inputs) {
        if (input->name && !input->is_member && !strcmp(input->name, name))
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

/* Appends 'fresh', and takes its text over.  NULL if memory ran out. */
static struct dps_dump *add_input(struct dps_flow_session *session, struct dps_dump fresh)
{
    if (dps_array_push(&session->inputs, fresh))
        return &session->inputs.at[session->inputs.n - 1];
    dps_loaded_free(&fresh.loaded);
    return NULL;
}

static int read_database(struct dps_dump *input, struct dps_error *err)
{
    if (!(input->interfaces = calloc(1, sizeof *input->interfaces)))
        return dps_no_memory(err);
    dps_interfaces_init(input->interfaces, &(struct dps_ovsdb_keys){ 0 });
    int rc = dps_ovsdb_read_text(&input->interfaces->db, dps_loaded_slice(&input->loaded), err)
                 ?: dps_interfaces_list(input->interfaces, err);
    dps_loaded_free(&input->loaded);
    if (rc) {
        input->interfaces->all.n = 0;
        dps_error_prefix(err, dps_dump_place(input));
    }
    return rc;
}

static int parse_input(struct dps_flow_session *session, struct dps_dump *input,
                       struct dps_error *err)
{
    if (dps_ovsdb_kind_of_file(dps_loaded_slice(&input->loaded)) == DPS_OVSDB_VSWITCH)
        return read_database(input, err);
    if (dps_dump_parse(input, session->progress, err) || !dps_warn_of_flaws(input, session->warn))
        return dps_no_memory(err);
    input->has_dump = input->flows.n || input->header || (!input->has_text && !input->is_member);
    return 0;
}

int dps_flow_session_add_bundle(struct dps_flow_session *session, struct dps_slice alias,
                                const char *path, struct dps_error *err)
{
    struct dps_dump *input =
        add_input(session, (struct dps_dump){ .path = path, .is_bundle = true });
    return input && name_input(&session->inputs, input, alias) ? 0 : dps_no_memory(err);
}

int dps_flow_session_add_member(struct dps_flow_session *session, const char *path,
                                struct dps_slice bridge, struct dps_loaded *text,
                                struct dps_error *err)
{
    struct dps_dump *input =
        add_input(session, (struct dps_dump){ .loaded = *text, .is_member = true });
    if (!input || !(input->path = input->name = strdup(path)) ||
        (bridge.len && !(input->bridge = strndup(bridge.at, bridge.len))))
        return dps_no_memory(err);
    int rc = parse_input(session, input, err);
    if (rc && rc != -ENOMEM)
        dps_warnf(session->warn, NULL, "%s; it is left out", err->text);
    return rc == -ENOMEM ? rc : 0;
}

static bool make_member(struct dps_dump *input)
{
    struct dps_slice name = dps_slice_of(input->name);
    struct dps_member_path path = { .bridge = name };
    if (!input->path || dps_slice_eat(&name, DPS_FILE_LABEL))
        dps_member_path_read(&path, dps_slice_after_last(name, '/'));
    input->is_member = input->is_joined = true;
    input->has_guessed_bridge = path.has_guessed_bridge;
    return !path.bridge.len || (input->bridge = strndup(path.bridge.at, path.bridge.len));
}

int dps_flow_session_join_bundle(struct dps_flow_session *session, struct dps_error *err)
{
    size_t n_bundles = 0;
    DPS_EACH (input, &session->inputs)
        n_bundles += input->is_bundle;
    if (n_bundles != 1)
        return 0;
    dps_dumps joined = { 0 };
    if (!dps_array_reserve(&joined, session->inputs.n))
        return dps_no_memory(err);
    bool ok = true;
    DPS_EACH (input, &session->inputs) {
        if (input->is_bundle || input->is_member)
            joined.at[joined.n++] = *input;
    }
    DPS_EACH (input, &session->inputs) {
        if (!input->is_bundle && !input->is_member) {
            ok &= make_member(input);
            joined.at[joined.n++] = *input;
        }
    }
    dps_array_free(&session->inputs);
    session->inputs = joined;
    return ok ? 0 : dps_no_memory(err);
}

/* Returns 1 if an input without flows tells something else of a bridge, and 0 if not. */
static int has_listings(struct dps_dump *input, struct dps_error *err)
{
    struct dps_bridges bridges;
    int rc = dps_bridges_read(&bridges, input, 1, err) ?: bridges.listings.list.n > 0;
    dps_bridges_free(&bridges);
    return rc;
}

int dps_flow_session_add(struct dps_flow_session *session, struct dps_slice alias, const char *path,
                         struct dps_loaded *text, struct dps_error *err)
{
    struct dps_dump *input = add_input(session, (struct dps_dump){ .path = path, .loaded = *text });
    if (!input || !name_input(&session->inputs, input, alias))
        return dps_no_memory(err);
    int rc = parse_input(session, input, err);
    if (rc || input->has_dump || input->interfaces)
        return rc;
    rc = has_listings(input, err);
    if (rc)
        return DPS_MIN(rc, 0);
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
    free_dumps(&session->datapaths);
    DPS_EACH (input, &session->inputs) {
        if (input->interfaces)
            dps_interfaces_free(input->interfaces);
        free(input->interfaces);
    }
    free_dumps(&session->inputs);
    DPS_EACH (list, &session->drops)
        dps_drop_list_free(list);
    dps_array_free(&session->drops);
    DPS_EACH (owners, &session->owners)
        dps_owners_free(owners);
    dps_array_free(&session->owners);
}
