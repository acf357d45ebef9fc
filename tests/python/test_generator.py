"""Generator on a tiny model in every form of export, beside a plain f64 reference."""

import collections
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from decoders import CONTEXT, VOCABULARY, WEIGHTS, assert_greedy, decoder, export, logits, prompt_of
from onnx_models import kernels_during

import muster

PADDED = ["optimum", "genai", "operator", "by_length", "merged", "pair"]
GPUS = ["opencl:0", "vulkan:0"]


def generator_of(kind, folder, device="cpu", **config):
    return muster.Generator(export(kind, folder, **config), device)


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    return generator_of("optimum", tmp_path_factory.mktemp("generator"))


@pytest.mark.parametrize("kind", PADDED)
def test_greedy_tokens_take_one_plan_for_each_doubling(kind, tmp_path):
    prompt = prompt_of(230)
    generation = generator_of(kind, tmp_path).generate(prompt, max_new_tokens=300)
    assert generation.finish_reason is None
    tokens, planned_at = [], []
    for token in generation:
        planned_at += [len(prompt) + len(tokens)] * (generation.report["plans"] - len(planned_at))
        tokens.append(token)
    assert_greedy(prompt, tokens)
    assert planned_at == [230, 231, 257, 513]
    report = generation.report
    assert (generation.finish_reason, report["prompt_tokens"], report["new_tokens"]) == ("length", 230, 300)
    assert report["notes"] == [] and report["prompt_seconds"] > 0 and report["new_seconds"] > 0


@pytest.mark.parametrize("length", [1, 256, 257, 530])
@pytest.mark.parametrize("kind", PADDED)
def test_prompts_of_any_number_of_chunks(kind, length, tmp_path):
    prompt = prompt_of(length)
    assert_greedy(prompt, list(generator_of(kind, tmp_path).generate(prompt, max_new_tokens=4)))


@pytest.mark.parametrize(("kind", "reason"), [("strange", "LogSoftmax"), ("no_past", "has no past")])
def test_an_export_that_cannot_be_padded_runs_and_says_why_it_is_slow(kind, reason, tmp_path):
    generator = generator_of(kind, tmp_path)
    generation = generator.generate(prompt_of(260), max_new_tokens=5)
    assert_greedy(prompt_of(260), list(generation))
    (note,) = generation.report["notes"]
    assert reason in note and "slow" in note


@pytest.mark.parametrize("kind", ["optimum", "genai"])
def test_a_step_is_fused_and_copies_no_cache(kind, tmp_path):
    generation = generator_of(kind, tmp_path).generate(prompt_of(5))
    next(generation), next(generation)
    kernels = collections.Counter(kernels_during(lambda: next(generation), tmp_path))
    assert (kernels["attention"], kernels["update_slice"], kernels["layer_norm"]) == (2, 4, 5)
    assert kernels["softmax"] == kernels["concat"] == 0
    assert kernels["copy"] == 2  # the mask, and its tail


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("kind", ["optimum", "genai"])
def test_a_gpu_gives_the_same_tokens_in_one_replay_a_step(kind, device, tmp_path):
    prompts = [prompt_of(250), prompt_of(3)]
    on_gpu, on_cpu = generator_of(kind, tmp_path, device), muster.Generator(tmp_path, "cpu")
    assert on_gpu.device.key == device
    for options in ({}, {"temperature": 0.9, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.3, "seed": 1}):
        expected = on_cpu.generate_batch(prompts, max_new_tokens=10, **options)
        assert on_gpu.generate_batch(prompts, max_new_tokens=10, **options) == expected

    generation = on_gpu.generate(prompts[1])
    next(generation), next(generation)
    with muster.profile(tmp_path / "step.json"):
        next(generation)
    events = json.loads((tmp_path / "step.json").read_text())["traceEvents"]
    names = collections.Counter(event["name"] for event in events if event.get("ph") == "X")
    assert (names["replay"], names["plan"]) == (1, 0)
    assert max([event["args"]["bytes"] for event in events if event.get("cat") == "transfer"], default=0) <= 8 * 256


@pytest.mark.parametrize("kind", [*PADDED, "strange", "no_past"])
def test_prompts_of_unequal_length_decode_together_and_stop_apart(kind, tmp_path):
    generator = generator_of(kind, tmp_path)
    prompts = [prompt_of(length, seed) for seed, length in enumerate([7, 250, 1, 7, 31])]
    whole = generator.generate_batch(prompts, max_new_tokens=12)
    for prompt, tokens in zip(prompts, whole, strict=True):
        assert len(tokens) == 12
        assert_greedy(prompt, tokens)
    stop = {whole[1][2], whole[2][0], whole[3][7]}
    expected = [row[: next((i for i, token in enumerate(row) if token in stop), 12)] for row in whole]
    assert generator.generate_batch(prompts, max_new_tokens=12, stop=stop) == expected
    assert generator.generate_batch([]) == []


@pytest.mark.parametrize("kind", ["heard_merged", "heard_pair"])
def test_an_encoders_inputs_reach_every_step(kind, tmp_path):
    generator = generator_of(kind, tmp_path, decoder_start_token_id=9)
    heard = np.array([prompt_of(6, seed) for seed in range(3)])
    means = WEIGHTS["table"][heard].mean(1)
    generation = generator.generate([], inputs={"input_ids": heard[:1]}, max_new_tokens=20)
    assert_greedy([9], list(generation), means[0])
    assert generation.report["plans"] == 2
    # The same prompt again must not reuse a cache that has heard something else.
    assert_greedy([9], list(generator.generate([9], inputs={"input_ids": heard[1]}, max_new_tokens=5)), means[1])

    prompts = [[9, 1], [9], [9, 2]]
    batch = generator.generate_batch(prompts, inputs={"input_ids": heard}, max_new_tokens=6)
    for prompt, tokens, mean in zip(prompts, batch, means, strict=True):
        assert_greedy(prompt, tokens, mean)
    with pytest.raises(ValueError, match="has an encoder, so `inputs` must give its 'input_ids'"):
        generator.generate([9])
    with pytest.raises(ValueError, match="has 3 rows, but needs one for each of 2 prompts"):
        generator.generate_batch(prompts[:2], inputs={"input_ids": heard})


@pytest.mark.parametrize("kind", ["optimum", "genai", "merged", "strange"])
def test_a_conversation_reuses_its_prefix_and_a_branch_leaves_it_whole(kind, tmp_path):
    generator = generator_of(kind, tmp_path)

    def reused_by(prompt):
        generation = generator.generate(prompt, max_new_tokens=6)
        tokens = list(generation)
        assert_greedy(prompt, tokens)
        return generation.report["reused_tokens"], [*prompt, *tokens]

    reused, first = reused_by(prompt_of(60))
    assert reused == 0
    assert reused_by([*first[:50], *prompt_of(3)])[0] == 50
    reused, second = reused_by([*first, *prompt_of(4)])
    assert reused == len(first) - 1
    assert reused_by(second[:-3])[0] == len(second) - 4
    for seed in range(1, 5):
        reused_by(prompt_of(9, seed))
    assert reused_by(second)[0] == 0


def test_a_generation_that_is_dropped_midway_leaves_its_prefix(tmp_path):
    generator = generator_of("optimum", tmp_path)
    next(generator.generate(prompt_of(20)))
    generation = generator.generate(prompt_of(20), max_new_tokens=3)
    assert_greedy(prompt_of(20), list(generation))
    assert generation.report["reused_tokens"] == 19


def test_threads_share_a_generator_and_a_prefix(generator):
    prompts = [[*prompt_of(40), *prompt_of(seed % 3, seed)] for seed in range(12)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda prompt: list(generator.generate(prompt, max_new_tokens=15)), prompts))
    for prompt, tokens in zip(prompts, results, strict=True):
        assert_greedy(prompt, tokens)


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(1, 0, 1), (0.7, 5, 1), (1.5, 0, 0.3), (2, 30, 0.5)])
def test_samples_follow_the_distribution(generator, temperature, top_k, top_p):
    row = logits([5, 6])[-1] / temperature
    order = np.argsort(-row)[: top_k or None]
    chances = np.exp(row[order]) / np.exp(row[order]).sum()
    chances[np.cumsum(chances) - chances >= top_p] = 0
    expected = np.zeros(VOCABULARY)
    expected[order] = 2000 * chances / chances.sum()

    options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "max_new_tokens": 1, "seed": 7}
    counts = np.bincount(np.ravel(generator.generate_batch([[5, 6]] * 2000, **options)), minlength=VOCABULARY)
    assert not counts[expected == 0].any()
    assert np.all(np.abs(counts - expected) <= 4.5 * np.sqrt(expected) + 2)


def test_a_seed_repeats_whatever_was_reused(generator):
    def sample(seed, prompt=300):
        return list(generator.generate(prompt_of(prompt), temperature=1.5, seed=seed, max_new_tokens=20))

    assert sample(3) == sample(3) != sample(4)
    assert sample(None) != sample(None)
    assert generator.generate_batch([prompt_of(300), prompt_of(2)], temperature=1.5, seed=3, max_new_tokens=20) == [
        sample(3),
        sample(4, 2),
    ]


@pytest.mark.parametrize(
    "options", [{"temperature": 0, "top_k": 5}, {"top_k": 1}, {"top_p": 0}, {"temperature": 1e-30}]
)
def test_the_limits_of_sampling_are_greedy(generator, options):
    assert_greedy([1], list(generator.generate([1], max_new_tokens=8, **options)))


def test_the_repetition_penalty_counts_the_prompt_and_each_token_once(generator):
    def penalised(row, before):
        row[before] = np.where(row[before] < 0, row[before] * 1.7, row[before] / 1.7)
        return row

    prompt = [3, 3, 3, *prompt_of(240)]
    assert_greedy(prompt, list(generator.generate(prompt, repetition_penalty=1.7, max_new_tokens=30)), adjust=penalised)


def test_the_folders_config_applies_until_it_is_overridden(generator, tmp_path):
    plain = list(generator.generate([1, 2], max_new_tokens=9))

    def with_config(options=None, **config):
        generation = generator_of("optimum", tmp_path, **config).generate([1, 2], **options or {})
        return list(generation), generation.finish_reason

    assert with_config(eos_token_id=[plain[4], 9999]) == (plain[:4], "stop")
    assert with_config({"stop": ()}, eos_token_id=plain[0], max_length=11, temperature=5.0) == (plain, "length")
    assert with_config({"max_new_tokens": 3}, max_length=4) == (plain[:3], "length")
    assert with_config({"max_new_tokens": 0}) == ([], "length")
    assert with_config({"temperature": 0}, do_sample=True, max_new_tokens=9)[0] == plain
    assert with_config({"seed": 1}, do_sample=True, temperature=5.0, max_new_tokens=9)[0] != plain
    assert len(with_config(eos_token_id=plain[0], min_new_tokens=3, max_new_tokens=3)[0]) == 3
    assert len(with_config()[0]) == CONTEXT - 2

    forced, _ = with_config(forced_decoder_ids=[[2, None], [3, 77]], max_new_tokens=5)
    assert forced[:2] == [plain[0], 77]
    assert_greedy([1, 2, *forced[:2]], forced[2:])

    def suppressed(row, before):
        row[plain[1 if len(before) > 2 else 0 : 6]] = -np.inf
        return row

    tokens, _ = with_config(suppress_tokens=[*plain[1:6], 9999], begin_suppress_tokens=[plain[0]], max_new_tokens=30)
    assert_greedy([1, 2], tokens, adjust=suppressed)
    assert generator_of("optimum", tmp_path, num_beams=4).generate([1]).report["notes"] == [
        "the config's num_beams of 4 is not applied"
    ]


def test_genais_config_names_the_file_and_the_size_of_a_head(tmp_path):
    model = decoder("genai")
    for past in model.graph.input[2:]:
        past.type.tensor_type.shape.dim[3].dim_param = "kv_cache_dim"
    onnx.save(model, tmp_path / "weights.onnx")
    decoder_settings = {"filename": "weights.onnx", "head_size": 8}
    config = {
        "model": {"context_length": 12, "eos_token_id": [7, 8], "decoder": decoder_settings},
        "search": {"top_k": 3},
    }
    (tmp_path / "genai_config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    generator = muster.Generator(tmp_path, "cpu")
    assert (generator.context_length, generator.stop_tokens) == (12, [7, 8])
    tokens = list(generator.generate([1, 2], stop=()))
    assert len(tokens) == 10
    assert_greedy([1, 2], tokens)


def test_a_folder_with_several_decoders_lists_them(tmp_path):
    with pytest.raises(ValueError, match=r"has no model\.onnx"):
        muster.Generator(tmp_path)
    export("by_length", tmp_path, max_new_tokens=2)
    for variant in ("q4", "fp16"):
        os.link(tmp_path / "onnx/model.onnx", tmp_path / f"onnx/model_{variant}.onnx")
    assert len(list(muster.Generator(tmp_path, "cpu").generate([1]))) == 2
    (tmp_path / "onnx/model.onnx").unlink()
    with pytest.raises(ValueError, match=r"name one of these files: onnx/model_fp16\.onnx, onnx/model_q4\.onnx"):
        muster.Generator(tmp_path)
    assert len(list(muster.Generator(tmp_path / "onnx/model_q4.onnx", "cpu").generate([1]))) == 2
    with pytest.raises(OSError, match="absent"):
        muster.Generator(tmp_path / "absent")


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "line 1"), ("[]", "holds no JSON object"), ('{"top_k": "many"}', 'a whole number for top_k, not "many"')],
)
def test_a_bad_config_is_named(text, message, tmp_path):
    (export("optimum", tmp_path) / "generation_config.json").write_text(text)
    with pytest.raises(muster.InvalidFileError, match=rf"generation_config\.json.*{message}"):
        muster.Generator(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "the prompt is empty"),
        ([1] * (CONTEXT + 1), {}, f"has 701 tokens, but the model's context is {CONTEXT}"),
        ([VOCABULARY], {}, "the token 300, but the vocabulary has only 300"),
        ([-1], {}, "the token -1"),
        ("text", {}, "must be a list of token ids"),
        ([1.5], {}, "a token id"),
        ([1], {"temperature": float("nan")}, "temperature"),
        ([1], {"top_p": 1.5}, "top_p"),
        ([1], {"top_k": -1}, "top_k"),
        ([1], {"repetition_penalty": 0}, "repetition_penalty"),
        ([1], {"max_new_tokens": -1}, "max_new_tokens"),
        ([1], {"timeout": -1}, "timeout"),
    ],
)
def test_bad_arguments_are_refused_at_once(generator, prompt, options, message):
    with pytest.raises((muster.InvalidArgumentError, TypeError), match=message):
        generator.generate(prompt, **options)


def test_logits_that_are_not_numbers_are_an_error(tmp_path):
    model = decoder("optimum")
    (head,) = (weight for weight in model.graph.initializer if weight.name == "head")
    head.raw_data = np.where(np.arange(VOCABULARY) == 17, np.nan, WEIGHTS["head"]).astype(np.float32).tobytes()
    onnx.save(model, tmp_path / "model.onnx")
    for options in ({}, {"temperature": 1}):
        with pytest.raises(ValueError, match="logits are NaN after 2 tokens"):
            list(muster.Generator(tmp_path, "cpu").generate([1, 2], **options))


def test_cancelling_and_timeouts_end_a_generation_between_tokens(generator):
    token = muster.CancelToken()
    generation = generator.generate([1], cancel=token)
    next(generation)
    token.cancel()
    with pytest.raises(muster.CancelledError):
        next(generation)
    with pytest.raises(muster.CancelledError):
        generator.generate_batch([[1], [2]], cancel=token)
    generation = generator.generate([1], timeout=0.05)
    time.sleep(0.06)
    with pytest.raises(muster.CancelledError, match=r"timeout of 0\.05 s"):
        next(generation)


def test_ctrl_c_stops_a_loop_in_c_and_the_generation_can_go_on(generator):
    assert threading.current_thread() is threading.main_thread()
    generation = generator.generate([4], max_new_tokens=40)
    tokens = [next(generation)]
    signals = map(os.kill, [os.getpid()], [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        list(zip(signals, generation, strict=False))
    assert generation.report["new_tokens"] == 1
    assert_greedy([4], [*tokens, *generation])
