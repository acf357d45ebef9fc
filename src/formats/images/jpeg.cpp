#include <array>
#include <cstdio>  // jpeglib.h uses FILE without including it
#include <memory>

#include "formats/images/decoders.hpp"

#include <jpeglib.h>
// This depends on what jpeglib.h defines.
#include <jerror.h>

namespace muster::formats {
namespace {

/// Encoders write about ten. Each is a pass over the whole image, however few bytes it takes.
constexpr int max_scans = 500;

[[noreturn]] void on_error(j_common_ptr decoder) {
    if (decoder->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    std::array<char, JMSG_LENGTH_MAX> message{};
    decoder->err->format_message(decoder, message.data());
    fail(ErrorCode::invalid_file, "cannot be decoded: {}", message.data());
}

/// libjpeg only warns when pixels are lost, and paints them grey. Its other warnings are about harmless quirks.
void on_message(j_common_ptr decoder, int /*level*/) {
    const int code = decoder->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) {
        on_error(decoder);
    }
}

void on_progress(j_common_ptr decoder) {
    expect(reinterpret_cast<j_decompress_ptr>(decoder)->input_scan_number <= max_scans,
           "has more progressive scans than the limit of {}", max_scans);
}

std::string find_exif(const jpeg_decompress_struct& decoder) {
    for (const jpeg_marker_struct* marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
        const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
        if (contents.starts_with(exif_prefix)) return std::string(contents.substr(exif_prefix.size()));
    }
    return {};
}

}  // namespace

StoredImage decode_jpeg(Bytes bytes, int64_t pixel_limit) {
    jpeg_error_mgr errors{};
    jpeg_progress_mgr progress{.progress_monitor = on_progress};
    jpeg_decompress_struct decoder{};
    decoder.err = jpeg_std_error(&errors);
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&decoder,
                                                                                            &jpeg_destroy_decompress);
    jpeg_create_decompress(&decoder);
    decoder.progress = &progress;
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&decoder, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&decoder, TRUE);

    const bool is_cmyk = decoder.out_color_space == JCS_CMYK;
    Image image{{decoder.image_height, decoder.image_width}, decoder.num_components == 1 ? 1 : 3};
    check_pixel_limit(image.size, pixel_limit);
    if (!is_cmyk && image.channels == 3) decoder.out_color_space = JCS_RGB;
    jpeg_start_decompress(&decoder);

    std::vector<std::uint8_t> cmyk(is_cmyk ? size_t{4} * decoder.image_width : 0);
    for (int64_t y = 0; y < image.size.height; ++y) {
        std::uint8_t* target = grown_to_row(image, y);
        JSAMPROW row = is_cmyk ? cmyk.data() : target;
        jpeg_read_scanlines(&decoder, &row, 1);
        // Files with Adobe's marker store the paper left white.
        if (is_cmyk) cmyk_to_rgb(cmyk, decoder.saw_Adobe_marker != 0, target);
    }
    return {std::move(image), find_exif(decoder)};
}

}  // namespace muster::formats
