#include "analysis/compare/batches.h"

#include <math.h>

#include "base/array.h"

/* A steady drift has an autocorrelation near 1, which would leave no degrees of freedom. */
#define MAX_CORRELATION 0.9

/* A batch is of a program's start or stop if it is this many standard deviations from the middle.
 * That takes MIN_TO_TRIM batches to tell. */
#define OUTLIER_DEVIATIONS 6
#define MIN_TO_TRIM 16

/* A level holds still unless a quarter of its samples differ from the one before by this share. */
#define LEAST_MOVE 0.01

/* A program's start and stop make a level move this often, which is no sign of variation. */
#define START_AND_STOP 5

struct estimate {
    double mean;
    double variance; /* Of the mean; NaN with too few batches. */
    double freedom;  /* The degrees of freedom of that variance. */
};

struct batch {
    float sum, weight;
};

struct dps_batch_list {
    int shift; /* A batch spans two to this power of positions. */
    size_t open;
    double open_sum, open_weight; /* A float would lose the small additions to a long batch. */
    struct batch at[DPS_BATCHES];

    float sample, sample_before; /* The sums at the last two positions. */
    uint64_t n_moves;
};

static void close_batch(struct dps_batch_list *list)
{
    list->at[list->open].sum += (float)list->open_sum;
    list->at[list->open].weight += (float)list->open_weight;
    list->open_sum = list->open_weight = 0;
}

static void widen(struct dps_batch_list *list)
{
    for (size_t i = 0; i < DPS_BATCHES; i++) {
        const struct batch *pair = i < DPS_BATCHES / 2 ? &list->at[2 * i] : NULL;
        list->at[i] =
            pair ? (struct batch){ pair[0].sum + pair[1].sum, pair[0].weight + pair[1].weight }
                 : (struct batch){ 0 };
    }
    list->shift++;
}

static void add_to_list(struct dps_batch_list *list, uint64_t offset, double sum, double weight)
{
    if (offset >> list->shift != list->open) {
        close_batch(list);
        while (offset >> list->shift >= DPS_BATCHES)
            widen(list);
        list->open = offset >> list->shift;
    }
    list->open_sum += sum;
    list->open_weight += weight;
}

/* The zeros so far are taken to have been evenly spaced. */
static bool start_list(struct dps_batches *batches)
{
    batches->list = calloc(1, sizeof *batches->list);
    uint64_t n = DPS_MIN(batches->n_samples, (uint64_t)DPS_BATCHES * 8);
    double step = n > 1 ? (double)(batches->last - batches->first) / (double)(n - 1) : 0;
    for (uint64_t i = 0; batches->list && i < n; i++) {
        uint64_t offset =
            DPS_MIN((uint64_t)((double)i * step), (uint64_t)(batches->last - batches->first));
        add_to_list(batches->list, offset, 0, batches->weight / (double)n);
    }
    return batches->list;
}

/* Several rows may add to one sample, which is complete only when the next one begins. */
static void note_sample(struct dps_batch_list *list, bool is_new, double sum)
{
    if (is_new) {
        list->n_moves +=
            fabsf(list->sample - list->sample_before) > LEAST_MOVE * fabsf(list->sample);
        list->sample_before = list->sample;
        list->sample = 0;
    }
    list->sample += (float)sum;
}

bool dps_batches_add(struct dps_batches *batches, int64_t position, double sum, double weight)
{
    if (sum != 0 && !batches->list && !start_list(batches))
        return false;
    if (!batches->n_samples)
        batches->first = batches->last = position;
    bool is_new = !batches->n_samples || position > batches->last;
    batches->n_samples += is_new;
    batches->last = DPS_MAX(batches->last, position);
    batches->sum += sum;
    batches->weight += weight;
    if (batches->list) {
        add_to_list(batches->list, (uint64_t)(batches->last - batches->first), sum, weight);
        note_sample(batches->list, is_new, sum);
    }
    return true;
}

bool dps_batches_add_unplaced(struct dps_batches *batches, int64_t position, double sum,
                              double weight)
{
    if (sum != 0 && !batches->list && !start_list(batches))
        return false;
    batches->sum += sum;
    batches->weight += weight;
    return dps_batches_add(batches, position, 0, 0);
}

void dps_batches_free(struct dps_batches *batches)
{
    free(batches->list);
    batches->list = NULL;
}

/* Some consecutive batches, about their own mean. */
struct spread {
    double weight, mean;
    double squares, products; /* Of each one's residual with itself, and with the next one's. */
};

static double residual_of(struct batch batch, double mean)
{
    return batch.sum - mean * batch.weight;
}

static struct spread spread_of(const struct batch *batches, size_t n)
{
    struct spread spread = { 0 };
    double sum = 0, previous = 0;
    for (size_t i = 0; i < n; i++) {
        sum += batches[i].sum;
        spread.weight += batches[i].weight;
    }
    spread.mean = sum / spread.weight;
    for (size_t i = 0; i < n; i++) {
        double residual = residual_of(batches[i], spread.mean);
        spread.squares += residual * residual;
        spread.products += residual * previous;
        previous = residual;
    }
    return spread;
}

static struct estimate estimate_of(const struct batch *batches, size_t count)
{
    struct spread spread = spread_of(batches, count);
    if (count < DPS_MIN_BATCHES || !isfinite(spread.squares))
        return (struct estimate){ spread.mean, NAN, NAN };

    /* The correlation of neighbours comes out too low in a short series, and is itself uncertain:
     * we add its bias and half its error.  The batches are then worth as many independent ones as
     * in a first-order autoregression. */
    double n = (double)count;
    double correlation = spread.squares > 0 ? spread.products / spread.squares : 0;
    correlation += (1 + 3 * correlation) / n + 0.5 / sqrt(n);
    correlation = DPS_CLAMP(correlation, 0, MAX_CORRELATION);
    double freedom = DPS_MAX(n * (1 - correlation) / (1 + correlation) - 1, 1);
    double variance = spread.squares * n / freedom / (spread.weight * spread.weight);

    /* The variance is already widened for the correlation.  With one degree of freedom as well, t
     * would be in the hundreds, and a run with phases could not show even a tenfold change. */
    return (struct estimate){ spread.mean, variance, DPS_MAX(freedom, DPS_MIN(n / 4, 3)) };
}

/* Estimates without a program's start and stop: it trims the first and the last quarter up to their
 * innermost batch that is an outlier against the middle half. */
static struct estimate estimate_steady(const struct batch *batches, size_t n)
{
    size_t quarter = n / 4, start = 0, end = n;
    struct spread middle = spread_of(batches + quarter, n - 2 * quarter);
    double limit =
        OUTLIER_DEVIATIONS * OUTLIER_DEVIATIONS * middle.squares / (double)(n - 2 * quarter);
    for (size_t i = 0; i < quarter && n >= MIN_TO_TRIM; i++) {
        double head = residual_of(batches[i], middle.mean);
        double tail = residual_of(batches[n - 1 - i], middle.mean);
        start = head * head > limit ? i + 1 : start;
        end = tail * tail > limit ? n - 1 - i : end;
    }
    return estimate_of(batches + start, end - start);
}

static struct estimate estimate(const struct dps_batches *batches, bool steady)
{
    if (!batches->list || !(batches->weight > 0))
        return (struct estimate){
            dps_batches_mean(batches),
            batches->n_samples >= DPS_MIN_BATCHES && batches->weight > 0 ? 0 : NAN, 1
        };
    struct dps_batch_list list = *batches->list;
    close_batch(&list);
    size_t n = 0;
    for (size_t i = 0; i < DPS_BATCHES; i++) {
        if (list.at[i].sum != 0 || list.at[i].weight != 0)
            list.at[n++] = list.at[i];
    }
    return steady ? estimate_steady(list.at, n) : estimate_of(list.at, n);
}

bool dps_batches_hold_still(const struct dps_batches *batches)
{
    return !batches->list ||
           batches->list->n_moves < DPS_MAX(batches->n_samples / 4, START_AND_STOP);
}

/* The chance of |T| > t for 2 * 'half' degrees of freedom, where 'sine' is t / sqrt(t^2 + those).
 * For an even number of them it is a finite sum. */
static double student_tail(size_t half, double sine)
{
    double sum = 0, term = sine;
    for (size_t k = 1; k <= half; k++) {
        sum += term;
        term *= (1 - sine * sine) * (double)(2 * k - 1) / (double)(2 * k);
    }
    return 1 - sum;
}

static double student_quantile(size_t half, double risk)
{
    double low = 0, high = 1;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(student_tail(half, middle) > risk ? &low : &high) = middle;
    }
    return low * sqrt(2 * (double)half / (1 - low * low));
}

/* Half the width of Welch's interval. */
static double margin_of(struct dps_student *student, struct estimate a, struct estimate b)
{
    double variance = a.variance + b.variance;
    if (!(variance > 0))
        return variance;
    double share = a.variance / variance;
    double freedom = 1 / (share * share / a.freedom + (1 - share) * (1 - share) / b.freedom);

    /* Rounding the freedom down errs on the safe side. */
    size_t half = (size_t)DPS_CLAMP(freedom / 2, 1, DPS_BATCHES);
    if (student->quantiles[half] == 0)
        student->quantiles[half] = student_quantile(half, student->risk);
    return student->quantiles[half] * sqrt(variance);
}

/* Both runs of a program start and stop, which is no variation between them, but would drown any
 * change.  So the margin may also be one that takes in all of the steady parts' interval. */
double dps_batches_margin(const struct dps_batches *a, const struct dps_batches *b,
                          struct dps_student *student)
{
    double whole = margin_of(student, estimate(a, false), estimate(b, false));
    struct estimate steady_a = estimate(a, true), steady_b = estimate(b, true);
    double shift = dps_batches_mean(b) - dps_batches_mean(a) - (steady_b.mean - steady_a.mean);
    double steady = margin_of(student, steady_a, steady_b) + fabs(shift);
    return steady < whole ? steady : whole;
}
