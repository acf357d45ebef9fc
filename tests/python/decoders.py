"""One tiny language model, in f64 NumPy and in each of the forms that exporters write."""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_models import as_array

VOCABULARY, WIDTH, HEADS, KEY_HEADS, HEAD, LAYERS, CONTEXT = 300, 32, 4, 2, 8, 2, 700
ANGLES = np.arange(CONTEXT)[:, None] * 100.0 ** -np.linspace(0, 1, HEAD // 2)
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
INT64, FLOAT, BOOL = onnx.TensorProto.INT64, onnx.TensorProto.FLOAT, onnx.TensorProto.BOOL


def _weights():
    random = np.random.default_rng(0)
    shapes = {"q": (WIDTH, WIDTH), "k": (WIDTH, KEY_HEADS * HEAD), "v": (WIDTH, KEY_HEADS * HEAD), "o": (WIDTH, WIDTH)}
    shapes |= {"gate": (WIDTH, 40), "up": (WIDTH, 40), "down": (40, WIDTH)}
    shapes = {f"{name}{layer}": shape for layer in range(LAYERS) for name, shape in shapes.items()}
    shapes |= {"table": (VOCABULARY, WIDTH), "head": (WIDTH, VOCABULARY)}
    weights = {name: (0.3 * random.standard_normal(shape)).astype(np.float32) for name, shape in shapes.items()}
    # Some are exactly f16, some bf16, and one all but for a single element.
    weights["up0"] = weights["up0"].astype(np.float16).astype(np.float32)
    for name in ("q0", "down1", "head"):
        weights[name] = (weights[name].view(np.uint32) & 0xFFFF0000).view(np.float32)
    weights["head"][-1, -1] = 4 / 3
    return weights


WEIGHTS = _weights()


def logits(tokens, heard=0.0):
    """For every position, with no cache. `heard` is an encoder's part, which is added to the embeddings."""
    w = {name: weight.astype(np.float64) for name, weight in WEIGHTS.items()}
    count = len(tokens)
    cos, sin = np.cos(ANGLES[:count]), np.sin(ANGLES[:count])

    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    def heads(x):
        return np.repeat(x.reshape(count, -1, HEAD).transpose(1, 0, 2), WIDTH // x.shape[1], 0)

    def rotated(x):
        first, second = np.split(x, 2, -1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    x = w["table"][list(tokens)] + heard
    for n in range(LAYERS):
        query, key, value = (heads(norm(x) @ w[f"{name}{n}"]) for name in "qkv")
        scores = np.exp(rotated(query) @ rotated(key).transpose(0, 2, 1) / np.sqrt(HEAD)) * np.tri(count)
        x = x + (scores / scores.sum(-1, keepdims=True) @ value).transpose(1, 0, 2).reshape(count, -1) @ w[f"o{n}"]
        gate = norm(x) @ w[f"gate{n}"]
        x = x + (gate / (1 + np.exp(-gate)) * (norm(x) @ w[f"up{n}"])) @ w[f"down{n}"]
    return norm(x) @ w["head"]


def assert_greedy(prompt, tokens, heard=0.0, adjust=lambda row, before: row):
    """Each token is the likeliest after those before it, to within rounding."""
    every = [*prompt, *tokens]
    for position, row in enumerate(logits(every[:-1], heard)[len(prompt) - 1 :], len(prompt)):
        row = adjust(row.copy(), every[:position])
        assert row[every[position]] > row.max() - 1e-4, position


def prompt_of(length, seed=0):
    return np.random.default_rng([length, seed]).integers(0, VOCABULARY, length).tolist()


class Graph:
    """graph.Add(x, 1.0) adds a node, and gives the name of its result. What is no name becomes a constant."""

    def __init__(self, prefix=""):
        self.nodes, self.prefix = [], prefix

    def __getattr__(self, operator):
        def add(*inputs, out=None, domain="", **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            outputs = [
                name or f"{self.prefix}node{len(self.nodes)}" for name in ([out] if not isinstance(out, list) else out)
            ]
            self.nodes.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
            return outputs[0]

        return add

    def constant(self, value):
        return self.Constant(value=numpy_helper.from_array(as_array(value)))

    def size(self, x, axis):
        return self.Gather(self.Shape(x), axis)

    def shape(self, *sizes):
        return self.Concat(*(self.Unsqueeze(size, [0]) for size in sizes), axis=0)

    def model(self, inputs, outputs, weights=(), opset=18):
        initializers = [numpy_helper.from_array(WEIGHTS[name], name) for name in weights]
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(
            helper.make_graph(self.nodes, "test", inputs, outputs, initializers), opset_imports=opsets, ir_version=10
        )


def declared(name, shape=None, element=FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def _mask(g, style, past, total):
    """[batch or 1, 1, new, total], added to the scores."""
    keys = g.Range(0, total, 1)
    is_seen = g.Unsqueeze(g.LessOrEqual(keys, g.Unsqueeze(g.Range(past, total, 1), [1])), [0, 1])
    if style != "by_length":
        rows = g.Reshape(g.Range(0, g.size("input_ids", 0), 1), [-1, 1, 1, 1])
        places = g.Add(keys, g.Mul(rows, g.size("attention_mask", 1)))
        is_seen = g.And(is_seen, g.Gather(g.Reshape(g.Cast("attention_mask", to=BOOL), [-1]), places))
    return g.Where(is_seen, 0.0, -np.inf)


def _attention(g, style, n, parts, mask, positions, has_past):
    pasts = [f"past_key_values.{n}.{part}" for part in ("key", "value")]
    presents = [f"{g.prefix}present.{n}.{part}" for part in ("key", "value")]
    tables = [turn(ANGLES).astype(np.float32) for turn in (np.cos, np.sin)]
    if style == "genai":
        last = g.Cast(g.Sub(g.ReduceSum("attention_mask", [1], keepdims=0), [1]), to=onnx.TensorProto.INT32)
        total = g.Cast(g.size("attention_mask", 1), to=onnx.TensorProto.INT32)
        options = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS, "do_rotary": 1, "domain": "com.microsoft"}
        return g.GroupQueryAttention(*parts, *pasts, last, total, *tables, out=["", *presents], **options)

    query, key, value = (g.Transpose(g.Reshape(part, [0, 0, -1, HEAD]), perm=[0, 2, 1, 3]) for part in parts)
    cos, sin = (g.Unsqueeze(g.Gather(np.tile(table, 2), positions), [1]) for table in tables)
    query, key = (
        g.Add(g.Mul(x, cos), g.Mul(g.Concat(g.Neg(g.Slice(x, [4], [8], [3])), g.Slice(x, [0], [4], [3]), axis=-1), sin))
        for x in (query, key)
    )
    if style == "operator":
        result = g.Attention(query, key, value, mask, *pasts, out=["", *presents])
    else:
        heads = []
        for past, fresh, present in zip(pasts, (key, value), presents, strict=True):
            g.Concat(*([past, fresh] if has_past else [fresh]), axis=-2, out=present)
            batch, length = g.size(present, 0), g.size(present, 2)
            repeats = g.Expand(g.Unsqueeze(present, [2]), g.shape(batch, KEY_HEADS, HEADS // KEY_HEADS, length, HEAD))
            heads.append(g.Reshape(repeats, g.shape(batch, HEADS, length, HEAD)))
        scores = g.Add(g.Mul(g.MatMul(query, g.Transpose(heads[0], perm=[0, 1, 3, 2])), HEAD**-0.5), mask)
        weights = g.Exp(g.LogSoftmax(scores, axis=-1)) if style == "strange" else g.Softmax(scores, axis=-1)
        result = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), heads[1])
    return g.Reshape(g.Transpose(result, perm=[0, 2, 1, 3]), [0, 0, -1])


def _layers(g, style, has_past=True, hears=False):
    def norm(x):
        return g.Mul(x, g.Div(1.0, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))))

    past = g.size("past_key_values.0.key", 2) if has_past else g.constant(0)
    total = g.Add(past, g.size("input_ids", 1))
    positions = g.Unsqueeze(g.Range(past, total, 1), [0]) if style == "by_length" else "position_ids"
    mask = None if style == "genai" else _mask(g, style, past, total)
    x = g.Gather("table", "input_ids")
    if hears and has_past:
        x = g.Add(x, "past_key_values.0.encoder.key")
        g.Identity(np.zeros((0, 1, WIDTH), np.float32), out=f"{g.prefix}present.0.encoder.key")
    elif hears:
        x = g.Add(x, g.ReduceMean("encoder_hidden_states", [1], out=f"{g.prefix}present.0.encoder.key"))
    for n in range(LAYERS):
        normed = norm(x)
        attended = _attention(
            g, style, n, [g.MatMul(normed, f"{name}{n}") for name in "qkv"], mask, positions, has_past
        )
        x = g.Add(x, g.MatMul(attended, f"o{n}"))
        normed = norm(x)
        gate = g.MatMul(normed, f"gate{n}")
        x = g.Add(x, g.MatMul(g.Mul(g.Mul(gate, g.Sigmoid(gate)), g.MatMul(normed, f"up{n}")), f"down{n}"))
    g.MatMul(norm(x), "head", out=f"{g.prefix}logits")
    return g


def decoder(style, past="always", hears=False):
    """Styles: Optimum's with a mask and positions, or with positions "by_length" of the past; GenAI's; ONNX's
    "operator"; and a "strange" one that cannot be padded. It has a past "always", "never", or by a "branch"."""
    inputs = [declared("input_ids", ["batch", "new"], INT64)]
    inputs += [declared("attention_mask", ["batch", "all"], INT64)] * (style != "by_length")
    inputs += [declared("position_ids", ["batch", "new"], INT64)] * (style not in ("by_length", "genai"))
    inputs += [declared("encoder_hidden_states", ["batch", "heard", WIDTH])] * (hears and past != "always")
    if past != "never":
        inputs += [declared(f"past_key_values.{name}", ["batch", KEY_HEADS, "past", HEAD]) for name in CACHES]
        inputs += [declared("past_key_values.0.encoder.key", ["batch", "one", WIDTH])] * hears
    names = ["logits", *(f"present.{name}" for name in CACHES), *["present.0.encoder.key"] * hears]
    outputs = [declared("logits", ["batch", "new", VOCABULARY]), *map(declared, names[1:])]
    if past != "branch":
        return _layers(Graph(), style, past == "always", hears).model(
            inputs, outputs, WEIGHTS, 23 if style == "operator" else 18
        )

    def branch(prefix, has_past):
        nodes = _layers(Graph(prefix), style, has_past, hears).nodes
        return helper.make_graph(nodes, prefix, [], [declared(prefix + name) for name in names])

    g = Graph()
    g.If("use_cache_branch", out=names, then_branch=branch("then/", True), else_branch=branch("else/", False))
    return g.model([*inputs, declared("use_cache_branch", [1], BOOL)], outputs, WEIGHTS)


def encoder():
    """Each token's row of the table, and nonsense for padding."""
    g = Graph()
    rows = g.Gather("table", "input_ids")
    mask = g.Cast(g.Unsqueeze("attention_mask", [2]), to=FLOAT)
    g.Add(rows, g.Mul(g.Sub(1.0, mask), 100.0), out="last_hidden_state")
    inputs = [declared(name, ["batch", "length"], INT64) for name in ("input_ids", "attention_mask")]
    return g.model(inputs, [declared("last_hidden_state", ["batch", "length", WIDTH])], ["table"])


def _without_presents(model):
    del model.graph.output[1:]
    return model


EXPORTS = {
    "optimum": lambda: {"model": decoder("optimum")},
    "genai": lambda: {"model": decoder("genai")},
    "operator": lambda: {"model": decoder("operator")},
    "by_length": lambda: {"onnx/model": decoder("by_length")},
    "merged": lambda: {"decoder_model_merged": decoder("optimum", "branch")},
    "pair": lambda: {"decoder_model": decoder("optimum", "never"), "decoder_with_past_model": decoder("optimum")},
    "strange": lambda: {"model": decoder("strange")},
    "no_past": lambda: {"model": _without_presents(decoder("optimum", "never"))},
    "heard_merged": lambda: {"encoder_model": encoder(), "decoder_model_merged": decoder("by_length", "branch", True)},
    "heard_pair": lambda: {
        "encoder_model": encoder(),
        "decoder_model": decoder("by_length", "never", True),
        "decoder_with_past_model": decoder("by_length", "always", True),
    },
    "embedder": lambda: {"model": encoder()},
}


def export(kind, folder, **generation_config):
    for name, model in EXPORTS[kind]().items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        onnx.save(model, folder / f"{name}.onnx")
    (folder / "config.json").write_text(json.dumps({"max_position_embeddings": CONTEXT}))
    (folder / "generation_config.json").write_text(json.dumps(generation_config))
    return folder


def _byte_characters():
    """How byte-level tokenizers spell each byte."""
    others = iter(range(256, 512))
    return [chr(byte if 33 <= byte <= 126 or (byte >= 161 and byte != 173) else next(others)) for byte in range(256)]


START, END = 256, 257
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "


def add_tokenizer(folder, template=TEMPLATE):
    """A token for each byte, START and END, and words up to the vocabulary's size. A text begins with START."""
    words = [*_byte_characters(), "<s>", "</s>", *(f"w{n}" for n in range(END + 1, VOCABULARY))]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    single = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [{"id": token, "content": words[token], **flags} for token in (START, END)],
        "pre_tokenizer": by_bytes,
        "decoder": by_bytes,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [START], "tokens": ["<s>"]}},
        },
        "model": {"type": "BPE", "vocab": {word: token for token, word in enumerate(words)}, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>", "chat_template": template}))
    return folder


def saying(text, position):
    """A generation config that forces these bytes from a position on, and then END."""
    tokens = [*(text.encode() if isinstance(text, str) else text), END]
    return {"forced_decoder_ids": list(enumerate(tokens, position)), "eos_token_id": END}


def embedding_folder(folder, pooling=None, modules=("Transformer", "Pooling", "Normalize"), **settings):
    add_tokenizer(export("embedder", folder))
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in modules]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "Pooling").mkdir(exist_ok=True)
    (folder / "Pooling/config.json").write_text(json.dumps(pooling or {"pooling_mode_mean_tokens": True}))
    (folder / "sentence_bert_config.json").write_text(json.dumps(settings))
    return folder
