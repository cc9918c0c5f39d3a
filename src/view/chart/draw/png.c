#include "view/chart/draw/png.h"

#include <endian.h>
#include <stdlib.h>
#include <zlib.h>

#define NO_FILTER 0

static void put_word(struct dps_buf *out, uint32_t word)
{
    dps_buf_add(out, &(uint32_t){ htobe32(word) }, sizeof word);
}

static void put_chunk(struct dps_buf *out, const char *type, const struct dps_buf *data)
{
    uLong sum = crc32(0, (const Bytef *)type, 4);
    put_word(out, (uint32_t)data->len);
    dps_buf_puts(out, type);
    dps_buf_append(out, data);
    put_word(out, (uint32_t)(data->len ? crc32(sum, (Bytef *)data->data, (uInt)data->len) : sum));
}

/* Flat colours and text pack best as they are. */
static void put_line(Bytef *line, const uint32_t *pixels, size_t width)
{
    *line++ = NO_FILTER;
    for (size_t x = 0; x < width; x++) {
        *line++ = (Bytef)(pixels[x] >> 16);
        *line++ = (Bytef)(pixels[x] >> 8);
        *line++ = (Bytef)pixels[x];
    }
}

static bool compress_lines(struct dps_buf *data, cairo_surface_t *image, z_stream *stream)
{
    size_t width = (size_t)cairo_image_surface_get_width(image);
    size_t height = (size_t)cairo_image_surface_get_height(image);
    size_t stride = (size_t)cairo_image_surface_get_stride(image) / sizeof(uint32_t);
    const uint32_t *pixels = (const void *)cairo_image_surface_get_data(image);
    size_t room = deflateBound(stream, (1 + 3 * width) * height);
    Bytef *line = malloc(1 + 3 * width);
    bool ok = line && dps_buf_reserve(data, room);
    stream->next_out = (Bytef *)data->data;
    stream->avail_out = (uInt)room;
    for (size_t y = 0; ok && y < height; y++, pixels += stride) {
        put_line(line, pixels, width);
        stream->next_in = line;
        stream->avail_in = (uInt)(1 + 3 * width);
        ok = deflate(stream, Z_NO_FLUSH) == Z_OK;
    }
    ok = ok && deflate(stream, Z_FINISH) == Z_STREAM_END;
    free(line);
    data->len = stream->total_out;
    return ok;
}

void dps_png_put(struct dps_buf *out, cairo_surface_t *image)
{
    cairo_surface_flush(image);
    struct dps_buf data = { 0 };
    dps_buf_puts(out, "\x89PNG\r\n\x1a\n");
    put_word(&data, (uint32_t)cairo_image_surface_get_width(image));
    put_word(&data, (uint32_t)cairo_image_surface_get_height(image));
    dps_buf_add(&data, "\x08\x02\0\0\0", 5); /* RGB of 8 bits each, not interlaced. */
    put_chunk(out, "IHDR", &data);

    dps_buf_clear(&data);
    z_stream stream = { 0 };
    data.failed =
        deflateInit(&stream, Z_BEST_SPEED) != Z_OK || !compress_lines(&data, image, &stream);
    deflateEnd(&stream);
    put_chunk(out, "IDAT", &data);
    dps_buf_free(&data);
    put_chunk(out, "IEND", &(struct dps_buf){ 0 });
}
