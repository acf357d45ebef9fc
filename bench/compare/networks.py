"""The PyTorch network behind each entry of the catalog."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import transformers
from torch import Tensor, nn
from torchvision import models
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from .unets import BilinearUNet, TransposedUNet


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module]
    # Networks without published weights are randomised. Each names a block without which its output must differ.
    block: str | None = None


class FirstOutput(nn.Module):
    """Gives a Hugging Face model with one input a plain tensor as its result."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Any:
        return self.model(x)[0]


class TextEncoder(FirstOutput):
    def forward(self, ids: Tensor, mask: Tensor, types: Tensor | None = None) -> Any:  # type: ignore[override]
        extra = {} if types is None else {"token_type_ids": types}
        return self.model(input_ids=ids, attention_mask=mask, **extra)[0]


def vit() -> nn.Module:
    return FirstOutput(transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"))


def swin() -> nn.Module:
    """Swin-T's blocks and shifted windows, narrower and shallower."""
    return models.SwinTransformer([4, 4], embed_dim=48, depths=[2, 2, 2], num_heads=[3, 6, 12], window_size=[7, 7])


def transformer_encoder() -> nn.Module:
    layer = nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def bert() -> nn.Module:
    config = transformers.BertConfig(
        vocab_size=500, hidden_size=64, num_hidden_layers=2, num_attention_heads=4, intermediate_size=128
    )
    return TextEncoder(transformers.BertModel(config, add_pooling_layer=False))


def distilbert() -> nn.Module:
    config = transformers.DistilBertConfig(
        vocab_size=500, dim=48, n_layers=2, n_heads=4, hidden_dim=96, attn_implementation="eager"
    )
    return TextEncoder(transformers.DistilBertModel(config))


def whisper_encoder() -> nn.Module:
    """Whisper-tiny's encoder, on two seconds of sound."""
    config = transformers.WhisperConfig(
        d_model=384, encoder_layers=4, encoder_attention_heads=6, encoder_ffn_dim=1536, max_source_positions=100
    )
    return FirstOutput(WhisperEncoder(config))


NETWORKS = {
    "resnet18": Network(lambda: timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)),
    "resnet50": Network(lambda: timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True)),
    "vit": Network(vit),
    "mobilenetv2": Network(models.mobilenet_v2, "features.9.conv"),
    "densenet121": Network(models.densenet121, "features.denseblock2.denselayer3"),
    "efficientnet_b0": Network(models.efficientnet_b0, "features.4.1.block"),
    "convnext_tiny": Network(models.convnext_tiny, "features.5.3.block"),
    "mobilenetv3": Network(models.mobilenet_v3_small, "features.5.block"),
    "shufflenetv2": Network(models.shufflenet_v2_x0_5, "stage3.2.branch2"),
    "regnet_y": Network(models.regnet_y_400mf, "trunk_output.block3.block3-2.f"),
    "swin": Network(swin, "features.3.1.attn"),
    "unet_transposed": Network(TransposedUNet, "middle"),
    "unet_bilinear": Network(BilinearUNet, "middle"),
    "transformer_encoder": Network(transformer_encoder, "layers.0.linear2"),
    "bert": Network(bert, "model.encoder.layer.0.attention.self.query"),
    "distilbert": Network(distilbert, "model.transformer.layer.0.attention.q_lin"),
    "unet_256": Network(TransposedUNet, "middle"),
    "whisper_tiny_encoder": Network(
        lambda: FirstOutput(transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder)
    ),
    "whisper_encoder": Network(whisper_encoder, "model.layers.1.self_attn.q_proj"),
}
NETWORKS |= {f"{name}_224": NETWORKS[name] for name in ("densenet121", "efficientnet_b0", "convnext_tiny", "regnet_y")}
