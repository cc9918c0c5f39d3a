#include "ovs/flow/analysis/owner_filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct owner_filter_job {
    const struct dps_ovn *ovn;
    pcre2_code *code;
    pcre2_match_data *scratch;
    struct dps_intern cookies;
    DPS_ARRAY(bool) verdicts; /* By cookie. */
    struct dps_buf text;
    bool chosen; /* The flow at hand. */
    int problem; /* Of PCRE2. */
};

static bool matches(struct owner_filter_job *job, uint64_t cookie)
{
    dps_buf_clear(&job->text);
    dps_ovn_quote(job->ovn, cookie, &job->text);
    for (size_t i = 0; i < job->text.len; i++)
        job->text.data[i] = (char)(job->text.data[i] ?: '\n');
    if (job->text.failed)
        job->problem = PCRE2_ERROR_NOMEMORY;
    if (job->problem || !job->text.len)
        return false;
    int found =
        pcre2_match(job->code, (PCRE2_SPTR)job->text.data, job->text.len, 0, 0, job->scratch, NULL);
    job->problem = found < PCRE2_ERROR_NOMATCH ? found : 0;
    return found >= 0;
}

static void judge(void *arg, uint64_t cookie)
{
    struct owner_filter_job *job = arg;
    uint32_t id = dps_intern(&job->cookies, DPS_BYTES_OF(cookie));
    if (id == job->verdicts.n) {
        bool verdict = matches(job, cookie);
        id = dps_array_push(&job->verdicts, verdict) ? id : DPS_NO_ID;
    }
    if (id < job->verdicts.n)
        job->chosen |= job->verdicts.at[id];
    else
        job->problem = PCRE2_ERROR_NOMEMORY;
}

static void narrow(struct owner_filter_job *job, const struct dps_owners *owners,
                   dps_flow_list *flows)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < flows->n && !job->problem; i++) {
        job->chosen = false;
        dps_owners_each(owners, flows->at[i], judge, job);
        if (job->chosen)
            flows->at[n_kept++] = flows->at[i];
    }
    flows->n = n_kept;
}

static int reject(int problem, struct dps_error *err)
{
    PCRE2_UCHAR text[200];
    pcre2_get_error_message(problem, text, sizeof text);
    return dps_reject(err, -EINVAL, "%s", (const char *)text);
}

int dps_select_by_owner(struct dps_dump *dump, const struct dps_owners *owners, const char *regex,
                        struct dps_error *err)
{
    int problem;
    PCRE2_SIZE place;
    struct owner_filter_job job = { owners->ovn,
                                    pcre2_compile((PCRE2_SPTR)regex, PCRE2_ZERO_TERMINATED,
                                                  PCRE2_MULTILINE, &problem, &place, NULL) };
    if (!job.code) {
        reject(problem, err);
        dps_error_remedy(err, "after %zu characters", place);
        return -EINVAL;
    }
    job.scratch = pcre2_match_data_create(1, NULL);
    job.problem = job.scratch ? 0 : PCRE2_ERROR_NOMEMORY;
    narrow(&job, owners, &dump->selected);
    pcre2_match_data_free(job.scratch);
    pcre2_code_free(job.code);
    dps_intern_free(&job.cookies);
    dps_array_free(&job.verdicts);
    dps_buf_free(&job.text);
    return job.problem ? reject(job.problem, err) : 0;
}
