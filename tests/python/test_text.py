"""muster.text and its two commands, with a tokenizer that has a token for each byte."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from cli_support import muster, refusal
from decoders import END, START, WEIGHTS, add_tokenizer, embedding_folder, export, saying

from muster import Generator, InvalidArgumentError, InvalidFileError, UnsupportedError
from muster.text import Embedder, TextGenerator

GREETING = "Grüße, 世界 🌈!"
ASKED = len("user: Hi\nassistant: ") + 1


@pytest.fixture(autouse=True)
def with_this_python(monkeypatch):
    """The native command hands these subcommands to the first python3 on the path."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("MUSTER_DEVICES", "cpu")


def talker(folder, text, position, kind="optimum", **options):
    return add_tokenizer(export(kind, folder, **saying(text, position)), **options)


def test_characters_that_span_tokens_come_whole(tmp_path):
    stream = TextGenerator(talker(tmp_path, GREETING, 3)).complete("Hi")
    assert list(stream) == list(GREETING)
    assert (stream.finish_reason, stream.report["prompt_tokens"]) == ("stop", 3)
    assert "".join(TextGenerator(tmp_path).complete("Hi", max_new_tokens=3)) == "Gr\ufffd"


def test_free_text_is_that_of_the_tokens(tmp_path):
    folder = add_tokenizer(export("optimum", tmp_path, suppress_tokens=list(range(128, 300)), max_new_tokens=30))
    tokens = Generator(folder).generate([START, *"ünï".encode()])
    assert "".join(TextGenerator(folder).complete("ünï")) == bytes(tokens).decode()


@pytest.mark.parametrize(
    ("stop", "text"),
    [("ab!", "aab ab"), (["zz", "b ", "ab a"], "aa"), (["xy"], "aab abab! x"), ([ord("!"), "zz"], "aab abab")],
)
def test_stop_strings_are_held_back(stop, text, tmp_path):
    stream = TextGenerator(talker(tmp_path, "aab abab! x", 3)).complete("Hi", stop=stop)
    assert ("".join(stream), stream.finish_reason) == (text, "stop")


def test_a_chat_goes_through_the_template_and_reuses_its_turns(tmp_path):
    model = TextGenerator(talker(tmp_path, "Yes", ASKED))
    messages = [{"role": "user", "content": "Hi"}]
    assert "".join(model.chat(messages)) == "Yes"
    messages += [{"role": "assistant", "content": "Yes"}, {"role": "user", "content": "Why?"}]
    stream = model.chat(messages, max_new_tokens=1)
    list(stream)
    assert stream.report["reused_tokens"] == ASKED + 3


def test_a_model_that_encodes_text_answers_it(tmp_path):
    folder = add_tokenizer(
        export("heard_merged", tmp_path, decoder_start_token_id=END, suppress_tokens=list(range(128, 300)))
    )
    tokens = Generator(folder).generate([END], inputs={"input_ids": [[START, *b"Hi"]]}, max_new_tokens=9)
    assert "".join(TextGenerator(folder).complete("Hi", max_new_tokens=9)) == bytes(tokens).decode()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("\n{% for %}", "line 2 of the chat template"),
        (None, "has no chat template"),
    ],
)
def test_a_template_is_sandboxed_and_its_failures_are_named(template, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        TextGenerator(talker(tmp_path, "", 0, template=template)).chat([{"role": "user", "content": "Hi"}])


def test_a_template_file_has_what_transformers_offers_and_users_text_stays_text(tmp_path):
    template = "{% for m in messages %}{% generation %}{{ m | tojson }}{% endgeneration %}{% break %}{% endfor %}"
    (talker(tmp_path, "", 0) / "chat_template.jinja").write_text(template, encoding="utf-8-sig")
    message = {"role": "user", "content": "<é> {{ 7 * 7 }}"}
    stream = TextGenerator(tmp_path).chat([message, message])
    assert stream.report["prompt_tokens"] == len(json.dumps(message, ensure_ascii=False).encode())


def test_generate_streams_reads_a_pipe_and_gives_json(tmp_path):
    talker(tmp_path, GREETING, ASKED)
    assert muster("generate", tmp_path, "Hi").stdout == GREETING + "\n"
    assert (
        muster("generate", tmp_path, input="\ufeffHi\r\n", env=os.environ | {"LC_ALL": "C"}).stdout == GREETING + "\n"
    )
    result = json.loads(
        muster("generate", tmp_path, "--json", "--raw", "x" * (ASKED - 1), "--max-new-tokens", 2).stdout
    )
    assert (result["text"], result["finish_reason"], result["new_tokens"]) == ("Gr", "length", 2)
    sampled = [
        muster("generate", tmp_path, "Hi", "--raw", "--temperature", 2, "--seed", seed).stdout for seed in (1, 1, 2)
    ]
    assert sampled[0] == sampled[1] != sampled[2]


def test_generate_refuses_what_it_cannot_do(tmp_path):
    assert "has no tokenizer.json" in refusal("generate", export("optimum", tmp_path), "Hi")
    add_tokenizer(tmp_path)
    assert "the prompt is empty" in refusal("generate", tmp_path, "")
    assert "the prompt is empty" in refusal("generate", tmp_path, input="")
    assert "801 tokens, but the model's context is 700" in refusal("generate", tmp_path, "x" * 800, "--raw")
    assert "not valid Unicode" in refusal("generate", tmp_path, os.fsdecode(b"caf\xe9"))
    assert "see 'muster generate --help'" in refusal("generate", tmp_path, "Hi", "--seed", "x")
    (tmp_path / "tokenizer.json").write_text("{}")
    assert "is no tokenizer" in refusal("generate", tmp_path, "Hi")


def test_without_the_extra_the_commands_say_what_to_install(tmp_path):
    (tmp_path / "tokenizers.py").write_text("raise ModuleNotFoundError(name='tokenizers')")
    for variables in ({"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}, {"PATH": str(tmp_path)}):
        assert "pip install 'muster-runtime[text]'" in refusal(
            "embed", "a", "b", "-o", "c.npy", env=os.environ | variables
        )
    # The current folder may be a download.
    assert "there is no folder" in refusal("embed", "a", "tokenizers.py", "-o", "c.npy", cwd=tmp_path)


def test_a_chat_on_a_terminal_keeps_its_turns_escapes_control_characters_and_ends_at_ctrl_c(tmp_path):
    talker(tmp_path, "a\x1b[2Jb", ASKED)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "muster", "generate", tmp_path, "--max-new-tokens", "9"]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "dumb"}
    ) as chat:
        os.close(theirs)

        def until_the_prompt():
            seen = b""
            while not seen.endswith(b"> "):
                seen += os.read(ours, 1000)
            return seen.decode()

        until_the_prompt()
        os.write(ours, b"Hi\n")
        assert r"a\x1b[2Jb" in until_the_prompt()
        os.write(ours, b"x" * 690 + b"\n")
        assert f"the prompt has {ASKED + 7 + 7 + 690 + 11} tokens" in until_the_prompt()
        while chat.poll() is None:  # one that comes just before the read is not noticed
            chat.send_signal(signal.SIGINT)
            try:
                chat.wait(2)
            except subprocess.TimeoutExpired:
                continue
        assert chat.returncode == 130
    os.close(ours)


def mean_vectors(texts, length=None, normalize=True):
    vectors = np.array([WEIGHTS["table"][[START, *text.encode()][:length]].mean(0) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if normalize else vectors


TEXTS = ["", "One", *("Long, 世界 " * (n % 7) + str(n) for n in range(2100))]


def test_vectors_follow_the_folders_settings_and_keep_their_order(tmp_path):
    embedder = Embedder(embedding_folder(tmp_path))
    np.testing.assert_allclose(embedder.embed(iter(TEXTS)), mean_vectors(TEXTS), atol=1e-6)
    assert (embedder.embed([]).shape, embedder.embed("One").shape) == ((0, 32), (32,))
    np.testing.assert_allclose(
        Embedder(tmp_path, normalize=False).embed(TEXTS[:9]), mean_vectors(TEXTS[:9], None, False), atol=1e-6
    )

    embedder = Embedder(embedding_folder(tmp_path, max_seq_length=4, do_lower_case=True))
    with pytest.warns(match="1 of the texts were truncated to 4 tokens"):
        np.testing.assert_allclose(embedder.embed(["One", "Four"]), mean_vectors(["one", "four"], 4), atol=1e-6)
    assert embedder.truncated == [1]

    for pooling in ({"pooling_mode": "cls"}, {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}):
        vectors = Embedder(embedding_folder(tmp_path, pooling, ["Pooling"])).embed(["One"])
        np.testing.assert_array_equal(vectors, WEIGHTS["table"][[START]])


def test_settings_that_are_missing_or_unknown_are_not_guessed(tmp_path):
    with pytest.raises(InvalidArgumentError, match="does not say how to pool"):
        Embedder(add_tokenizer(export("embedder", tmp_path)))
    np.testing.assert_allclose(Embedder(tmp_path, "mean").embed(["One"]), mean_vectors(["One"], None, False), atol=1e-6)
    with pytest.raises(InvalidArgumentError, match="not 'pooling_mode_max_tokens'"):
        Embedder(embedding_folder(tmp_path, {"pooling_mode_max_tokens": True}))
    with pytest.raises(UnsupportedError, match="a Dense module"):
        Embedder(embedding_folder(tmp_path, modules=["Pooling", "Dense"]))
    (tmp_path / "modules.json").write_text("[")
    with pytest.raises(InvalidFileError, match=r"modules\.json' is not valid JSON"):
        Embedder(tmp_path)


@pytest.mark.parametrize(
    ("out", "read"),
    [
        ("v.npy", np.load),
        ("v.npz", lambda path: np.load(path)["embeddings"]),
        ("v.safetensors", lambda path: safetensors.numpy.load_file(path)["embeddings"]),
    ],
)
def test_embed_writes_a_row_for_each_line(out, read, tmp_path):
    (tmp_path / "lines.txt").write_bytes("\r\n".join(TEXTS).encode("utf-8-sig"))
    result = muster(
        "embed", embedding_folder(tmp_path, max_seq_length=80), "lines.txt", "-o", out, "--json", cwd=tmp_path
    )
    np.testing.assert_allclose(read(tmp_path / out), mean_vectors(TEXTS, 80), atol=1e-6)
    too_long = [line for line, text in enumerate(TEXTS, 1) if len(text.encode()) >= 80]
    assert json.loads(result.stdout)["truncated_lines"] == too_long != []
    assert "truncated to 80 tokens" in result.stderr


def test_embed_says_that_blank_lines_get_rows(tmp_path):
    words = ["embed", embedding_folder(tmp_path), "-", "-o", tmp_path / "v.npy"]
    assert "blank" not in muster(*words, input="One\nTwo\n").stderr
    assert "blank lines, which get rows too: 2, from line 2" in muster(*words, input="One\n \nTwo\n\n").stderr
    assert len(np.load(tmp_path / "v.npy")) == 4


@pytest.mark.parametrize(("length", "quoted"), [("12", '"12"'), (float("nan"), "NaN")])
def test_a_length_that_is_no_number_is_refused_and_not_ignored(length, quoted, tmp_path):
    with pytest.raises(InvalidFileError, match=f"config.json' needs a number for max_seq_length, not {quoted}"):
        Embedder(embedding_folder(tmp_path, max_seq_length=length))


def test_embed_writes_tables_with_each_line_as_text(tmp_path):
    lines = ["=1+1", 'a, "b"', "", "é"]
    for out in ("v.csv", "v.jsonl"):
        muster("embed", embedding_folder(tmp_path), "-", "-o", tmp_path / out, input="\n".join(lines))
    header, *rows = csv.reader((tmp_path / "v.csv").read_text().splitlines())
    objects = [json.loads(line) for line in (tmp_path / "v.jsonl").read_text().splitlines()]
    assert [header[0], *(row[0] for row in rows)] == ["text", "'=1+1", *lines[1:]]
    assert [each["text"] for each in objects] == lines
    for vectors in ([row[1:] for row in rows], [each["outputs"]["embeddings"] for each in objects]):
        np.testing.assert_allclose(np.float32(vectors), mean_vectors(lines), atol=1e-6)


def test_embed_reads_a_pipe_over_several_devices(tmp_path):
    words = ["embed", embedding_folder(tmp_path), "-", "-o", tmp_path / "v.npy", "--devices", "cpu,opencl:0"]
    muster(*words, input="\n".join(TEXTS[:50]) + "\n")
    np.testing.assert_allclose(np.load(tmp_path / "v.npy"), mean_vectors(TEXTS[:50]), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("one\ncafé".encode("cp1252"), "v.npy", "line 2 of 'lines.npy' is not UTF-8"),
        ("one".encode("utf-16-le"), "v.npy", "line 1 of 'lines.npy' is not UTF-8"),
        (b"", "v.npy", "has no lines"),
        (b"one", "lines.npy", "would overwrite"),
        (b"one", "model.onnx", "must name a .npy"),
        (b"one", "absent/v.npy", "cannot write"),
    ],
)
def test_embed_refuses_bad_files_and_loses_nothing(content, out, message, tmp_path):
    (embedding_folder(tmp_path) / "lines.npy").write_bytes(content)
    (tmp_path / "v.npy").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    assert message in refusal("embed", ".", "lines.npy", "-o", out, cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == before
