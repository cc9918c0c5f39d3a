#include "store/scanner.h"

#include <inttypes.h>
#include <unistd.h>

#define SMALLEST_READ ((size_t)32 << 10)
#define LARGEST_READ ((size_t)4 << 20)

void dps_scanner_start(struct dps_scanner *scanner, const struct dps_file *file, uint64_t offset)
{
    *scanner = (struct dps_scanner){ .file = file, .offset = offset, .window = scanner->window };
    dps_buf_clear(&scanner->window);
}

void dps_scanner_free(struct dps_scanner *scanner)
{
    dps_buf_free(&scanner->window);
}

static size_t available(const struct dps_scanner *scanner)
{
    return scanner->window.len - scanner->used;
}

static const char *here(const struct dps_scanner *scanner)
{
    return scanner->window.data + scanner->used;
}

static void advance(struct dps_scanner *scanner, size_t len)
{
    scanner->offset += len;
    scanner->used += DPS_MIN(len, available(scanner));
}

static ssize_t read_more(struct dps_scanner *scanner, size_t len)
{
    struct dps_buf *window = &scanner->window;
    dps_buf_drop(window, scanner->used);
    scanner->used = 0;
    if (!dps_buf_reserve(window, len))
        return -ENOMEM;

    const struct dps_file *file = scanner->file;
    char *into = window->data + window->len;
    ssize_t n = file->seekable ? pread(file->fd, into, len, (off_t)(scanner->offset + window->len))
                               : read(file->fd, into, len);
    if (n < 0)
        return -errno;
    window->len += (size_t)n;
    return n;
}

/* Whether the next 'len' bytes exist.  It reads in steps, so a false length allocates little. */
static bool fill(struct dps_scanner *scanner, size_t len)
{
    while (available(scanner) < len && !scanner->read_error) {
        size_t missing = len - available(scanner);
        ssize_t n = read_more(scanner, DPS_CLAMP(missing, SMALLEST_READ, LARGEST_READ));
        if (n == 0)
            break;
        if (n < 0 && n != -EINTR)
            scanner->read_error = (int)n;
    }
    return available(scanner) >= len;
}

static int check_reads(const struct dps_scanner *scanner, struct dps_error *err)
{
    if (!scanner->read_error)
        return 0;
    return dps_fail(err, scanner->read_error, "cannot read %s", scanner->file->name);
}

int dps_scanner_identify(struct dps_scanner *scanner, struct dps_error *err)
{
    fill(scanner, DPS_FILE_HEADER_BYTES + DPS_RECORD_HEADER_BYTES);
    int rc = check_reads(scanner, err);
    if (rc)
        return rc;
    struct dps_file_header header;
    return dps_file_identify(scanner->file->name, here(scanner), available(scanner), &header, err);
}

static bool at_file_header(struct dps_scanner *scanner)
{
    struct dps_file_header header;
    return fill(scanner, DPS_FILE_HEADER_BYTES) && dps_file_header_unpack(here(scanner), &header);
}

static bool at_record_header(struct dps_scanner *scanner, struct dps_record_header *header)
{
    return fill(scanner, DPS_RECORD_HEADER_BYTES) &&
           dps_record_header_unpack(here(scanner), header);
}

/* Steps over at least one byte, to the next header of either kind.  False if there is none. */
static bool skip_to_header(struct dps_scanner *scanner)
{
    struct dps_record_header header;
    for (advance(scanner, 1); fill(scanner, 1);) {
        const char *hit = memchr(here(scanner), DPS_SYNC[0], available(scanner));
        advance(scanner, hit ? (size_t)(hit - here(scanner)) : available(scanner));
        if (hit && (at_file_header(scanner) || at_record_header(scanner, &header)))
            return true;
        if (hit)
            advance(scanner, 1);
    }
    return false;
}

static void scan_garbage(struct dps_scanner *scanner, struct dps_find *find)
{
    size_t left = available(scanner);
    bool stump = left < DPS_RECORD_HEADER_BYTES &&
                 !memcmp(here(scanner), DPS_SYNC, DPS_MIN(left, DPS_SYNC_BYTES));
    skip_to_header(scanner);
    find->kind = stump ? DPS_FOUND_STUMP : DPS_FOUND_DAMAGE;
}

static void scan_record(struct dps_scanner *scanner, struct dps_find *find)
{
    size_t size = DPS_RECORD_HEADER_BYTES + (size_t)find->record.length;
    bool whole = fill(scanner, size);
    find->bytes = here(scanner) + DPS_RECORD_HEADER_BYTES;
    if (whole && dps_crc(find->bytes, find->record.length) == find->record.payload_crc) {
        find->kind = DPS_FOUND_RECORD;
        advance(scanner, size);
        return;
    }

    /* If bytes are missing from this record, the next one starts inside it.  Looking inside a bad
     * record that is itself inside one could take quadratic time. */
    if (whole && scanner->offset < scanner->suspect_end)
        advance(scanner, size - 1);
    scanner->suspect_end = DPS_MAX(scanner->suspect_end, find->offset + size);
    bool more = skip_to_header(scanner);
    find->kind = whole || more ? DPS_FOUND_DAMAGE : DPS_FOUND_STUMP;
}

int dps_scanner_next(struct dps_scanner *scanner, struct dps_find *find, struct dps_error *err)
{
    *find = (struct dps_find){ .offset = scanner->offset };
    if (!fill(scanner, 1)) {
        find->kind = DPS_FOUND_END;
    } else if (at_file_header(scanner)) {
        find->kind = DPS_FOUND_HEADER;
        find->bytes = here(scanner);
        advance(scanner, DPS_FILE_HEADER_BYTES);
    } else if (!at_record_header(scanner, &find->record)) {
        scan_garbage(scanner, find);
    } else if (find->record.length > DPS_MAX_CHUNK_BYTES) {
        return dps_reject(err, -E2BIG, "%s: the record at byte %" PRIu64 " is over %zu MiB",
                          scanner->file->name, find->offset, DPS_MAX_CHUNK_BYTES >> 20);
    } else {
        scan_record(scanner, find);
    }
    find->size = scanner->offset - find->offset;
    return check_reads(scanner, err);
}

static bool is_key(const struct dps_record_header *header)
{
    return header->type == DPS_RECORD_CHUNK && header->flags & DPS_CHUNK_KEY;
}

int dps_scanner_next_key(struct dps_scanner *scanner, struct dps_find *find, struct dps_error *err)
{
    for (;;) {
        struct dps_record_header header;
        while (at_record_header(scanner, &header) && !is_key(&header))
            advance(scanner, DPS_RECORD_HEADER_BYTES + (size_t)header.length);

        int rc = dps_scanner_next(scanner, find, err);
        if (rc || find->kind == DPS_FOUND_END || find->kind == DPS_FOUND_RECORD)
            return rc;
    }
}
