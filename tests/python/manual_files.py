"""Small files under the names that the manual's examples use. The models have the real ones' inputs and outputs."""

import numpy as np
from cli_support import ROOT, noise, save_model, value
from decoders import VOCABULARY, add_tokenizer, embedding_folder, export
from onnx import helper
from onnx_models import floats

TOKEN_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]

# Ray itself is run by tests/ray. This much of it gives the manual's predictor one batch.
RAY = """
import types
import numpy as np

ObjectRef = type(None)
is_initialized = bool


class Dataset(dict):
    def map_batches(self, kind, fn_constructor_args, fn_constructor_kwargs, **resources):
        return Dataset(kind(*fn_constructor_args, **fn_constructor_kwargs)(self))

    def write_parquet(self, path):
        assert {name: column.shape[:-1] for name, column in self.items()} == {"id": (), "last_hidden_state": (2,)}


def read_parquet(path):
    tokens = np.ones((2, 5), "int64")
    return Dataset(id=np.arange(2), input_ids=tokens, attention_mask=tokens, token_type_ids=tokens)


data = types.SimpleNamespace(read_parquet=read_parquet, ActorPoolStrategy=dict)
"""


def save_image_model(path, output, shape):
    """Its output is a mixture of the mean colours, with `shape` for each image."""
    nodes = [
        helper.make_node("GlobalAveragePool", ["input"], ["means"]),
        helper.make_node("Flatten", ["means"], ["colours"]),
        helper.make_node("MatMul", ["colours", "weight"], ["mixed"]),
        helper.make_node("Reshape", ["mixed", "shape"], [output]),
    ]
    weights = {"weight": floats(3, int(np.prod(shape))), "shape": np.array([-1, *shape])}
    save_model(nodes, [value("input", ["batch", 3, 224, 224])], [value(output, ["batch", *shape])], weights, path)


def save_text_model(path, names, vocabulary=2):
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    inputs = [value(name, ["batch", "sequence"], "int64") for name in names]
    outputs = [value("last_hidden_state", ["batch", "sequence", 4])]
    save_model(nodes, inputs, outputs, {"table": floats(vocabulary, 4)}, path)


def begin(folder):
    """What a guide may take for granted."""
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "ray.py").write_text(RAY)


def fetch(words, folder):
    """In place of a guide's download or export, whose last word is the folder that it makes."""
    made = folder / words[-1]
    if "download" not in words:
        add_tokenizer(export("optimum", made, max_new_tokens=9))
        return
    (made / "onnx").mkdir(parents=True)
    for name in words:
        if name.endswith(".onnx"):
            save_text_model(made / name, TOKEN_INPUTS, VOCABULARY)
    if "tokenizer.json" in words:
        add_tokenizer(made)


def fill(folder):
    """With all that the reference's examples name."""
    begin(folder)
    save_image_model(folder / "resnet18.onnx", "logits", [1000])
    save_image_model(folder / "dinov2.onnx", "last_hidden_state", [2, 4])
    (folder / "imagenet.txt").write_text("".join(f"thing {number}\n" for number in range(1000)))
    (folder / "photos").mkdir()
    for seed, name in enumerate(["photo.jpg", "photos/a.jpg", "photos/b.png"]):
        noise(64, 48, seed).save(folder / name)
    np.save(folder / "input.npy", np.zeros((1, 3, 224, 224), "float32"))
    np.save(folder / "batch.npy", np.zeros((8, 3, 224, 224), "float32"))

    add_tokenizer(export("optimum", folder / "smollm", max_new_tokens=9))
    embedding_folder(folder / "minilm")
    (folder / "sentences.txt").write_text("One.\nTwo.\n")

    save_text_model(folder / "bert.onnx", TOKEN_INPUTS[:2])
    save_text_model(folder / "minilm.onnx", TOKEN_INPUTS)
    tokens = np.ones((2, 5), "int64")
    np.save(folder / "ids.npy", tokens)
    np.save(folder / "mask.npy", tokens)
    np.savez(folder / "tokens.npz", **dict.fromkeys(TOKEN_INPUTS, tokens))
