#include "model/roster.h"

void dps_member_free(struct dps_member *member)
{
    dps_row_unref(member->row);
    free(member);
}

static void remove_missing(struct dps_roster *roster, const struct dps_block *block,
                           const struct dps_roster_hooks *hooks)
{
    size_t kept = 0;
    size_t index = 0;
    for (size_t i = 0; i < roster->members.n; i++) {
        struct dps_member *member = roster->members.at[i];
        while (index < block->rows.n && block->rows.at[index]->id < member->row->id)
            index++;
        if (index == kept && index < block->rows.n &&
            block->rows.at[index]->id == member->row->id) {
            roster->members.at[kept++] = member;
            index++;
        } else if (hooks->left) {
            hooks->left(hooks->context, member);
        } else {
            dps_member_free(member);
        }
    }
    roster->members.n = kept;
}

/* New rows come last, so those that stay are the first of the block. */
bool dps_roster_follow(struct dps_roster *roster, const struct dps_block *block,
                       const struct dps_roster_hooks *hooks)
{
    if (roster->generation == block->generation && roster->members.n == block->rows.n)
        return true;
    if (!dps_array_reserve(&roster->members, block->rows.n))
        return false;

    remove_missing(roster, block, hooks);
    while (roster->members.n < block->rows.n) {
        struct dps_member *member = calloc(1, hooks->member_size);
        if (!member)
            return false;
        member->row = dps_row_ref(block->rows.at[roster->members.n]);
        roster->members.at[roster->members.n++] = member;
        hooks->joined(hooks->context, member);
    }
    roster->generation = block->generation;
    return true;
}

void dps_roster_free(struct dps_roster *roster)
{
    for (size_t i = 0; i < roster->members.n; i++)
        dps_member_free(roster->members.at[i]);
    dps_array_free(&roster->members);
}
