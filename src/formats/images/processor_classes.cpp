#include "formats/images/preprocessor_config.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace muster::formats {
namespace {

constexpr std::string_view usual_settings = R"({
    "do_resize": true, "size": 224, "default_to_square": true, "resample": 2,
    "do_center_crop": false, "crop_size": null,
    "do_rescale": true, "rescale_factor": 0.00392156862745098, "do_normalize": true,
    "do_pad": false, "pad_size": null})";

constexpr std::string_view halves = R"({"image_mean": 0.5, "image_std": 0.5})";
constexpr std::string_view imagenet = R"({"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})";
constexpr std::string_view openai = R"({"image_mean": [0.48145466, 0.4578275, 0.40821073],
                                        "image_std": [0.26862954, 0.26130258, 0.27577711]})";

constexpr std::string_view like_clip =
    R"({"default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 224})";
constexpr std::string_view like_mobilenet =
    R"({"size": 256, "default_to_square": false, "do_center_crop": true, "crop_size": 224})";
constexpr std::string_view like_detr = R"({"size": {"shortest_edge": 800, "longest_edge": 1333}, "max_size": 1333,
                                           "default_to_square": false, "do_center_crop": null, "do_pad": true})";

// tests/torch/test_preprocessing.py checks each against transformers.
constexpr ProcessorClass processor_classes[] = {
    {"Beit", "beit data2vec-vision", halves, R"({"resample": 3, "crop_size": 224})"},
    {"Bit", "bit dinov2 focalnet hiera", openai, like_clip},
    {"Blip", "blip blip-2 instructblip", openai, R"({"size": 384, "resample": 3})"},
    {"ChineseCLIP", "chinese_clip", openai, like_clip},
    {"CLIP", "clip aimv2 aimv2_vision_model altclip git groupvit metaclip_2 mlcd", openai, like_clip},
    {"ConditionalDetr", "conditional_detr", imagenet, like_detr},
    {"ConvNext", "convnext convnextv2 cvt regnet resnet", halves,
     R"({"size": 384, "default_to_square": false, "resample": 3, "crop_pct": 0.875})"},
    {"DeformableDetr", "deformable_detr", imagenet, like_detr},
    {"DeiT", "deit", halves, R"({"size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224})"},
    {"Detr", "detr table-transformer", imagenet, like_detr},
    {"DINOv3ViT", "dinov3_vit", imagenet, "{}"},
    {"DPT", "dpt depth_anything", halves, R"({"size": 384, "resample": 3, "do_center_crop": null})"},
    {"EfficientNet", "efficientnet align", halves,
     R"({"size": 346, "resample": 3, "crop_size": 289, "rescale_offset": false, "include_top": true})"},
    {"Flava", "flava", openai, R"({"resample": 3, "do_center_crop": true, "crop_size": 224})"},
    {"GroundingDino", "grounding-dino", imagenet, like_detr},
    {"LayoutLMv3", "layoutlmv3", halves, "{}"},
    {"Levit", "levit", imagenet, like_clip},
    {"MobileNetV1", "mobilenet_v1", halves, like_mobilenet},
    {"MobileNetV2", "mobilenet_v2", halves, like_mobilenet},
    {"MobileViT", "mobilevit mobilevitv2", halves,
     R"({"default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 256, "do_normalize": null,
         "do_flip_channel_order": true})"},
    {"OwlViT", "owlvit", openai, R"({"size": 768, "resample": 3, "crop_size": 768})"},
    {"PoolFormer", "poolformer", imagenet,
     R"({"default_to_square": false, "resample": 3, "do_center_crop": true, "crop_size": 224, "crop_pct": 0.9})"},
    {"Pvt", "pvt pvt_v2", imagenet, R"({"resample": 3})"},
    {"RTDetr", "rt_detr", imagenet,
     R"({"size": [640, 640], "default_to_square": false, "do_center_crop": null, "do_normalize": false})"},
    {"Segformer", "segformer upernet", imagenet, R"({"size": 512, "do_center_crop": null})"},
    {"Siglip", "siglip", halves, R"({"size": [224, 224], "default_to_square": false, "resample": 3})"},
    {"ViT", "vit clipseg dinat ijepa mgp-str swiftformer swin swinv2 trocr vit_mae vit_msn", halves, "{}"},
};

template <class Matches>
const ProcessorClass* find_class(const Matches& matches) {
    const auto* found = std::ranges::find_if(processor_classes, matches);
    return found == std::end(processor_classes) ? nullptr : found;
}

}  // namespace

Json ProcessorClass::defaults() const {
    Json all = Json::parse(usual_settings);
    all.merge_patch(Json::parse(statistics));
    all.merge_patch(Json::parse(settings));
    return all;
}

const ProcessorClass* find_processor_class(std::string_view name) {
    const std::string_view stem = name.substr(0, std::min(name.find("ImageProcessor"), name.find("FeatureExtractor")));
    return find_class([&](const ProcessorClass& known) { return known.name == stem; });
}

const ProcessorClass* processor_class_for(std::string_view model_type) {
    return find_class(
        [&](const ProcessorClass& known) { return std::ranges::count(split(known.model_types, ' '), model_type) > 0; });
}

}  // namespace muster::formats
