#include <webp/demux.h>

#include <memory>

#include "formats/images/decoders.hpp"

namespace muster::formats {
namespace {

std::string exif_chunk(const WebPDemuxer* file) {
    WebPChunkIterator found{};
    if (WebPDemuxGetChunk(file, "EXIF", 1, &found) == 0) return {};
    std::string exif(found.chunk.bytes, found.chunk.bytes + found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
    return exif;
}

}  // namespace

// A still image is an animation of one frame.
StoredImage decode_webp(Bytes bytes, int64_t pixel_limit) {
    const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
    WebPBitstreamFeatures features{};
    expect(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK, "is a truncated or damaged WebP image");
    const Extent size{features.height, features.width};
    check_pixel_limit(size, pixel_limit);

    const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                     &WebPAnimDecoderDelete);
    std::uint8_t* rgba = nullptr;
    int milliseconds = 0;
    expect(decoder && WebPAnimDecoderGetNext(decoder.get(), &rgba, &milliseconds) != 0,
           "is a truncated or damaged WebP image");
    return {without_alpha(size, rgba), exif_chunk(WebPAnimDecoderGetDemuxer(decoder.get()))};
}

}  // namespace muster::formats
