import contextlib
import io
import sys
from argparse import Namespace
from typing import Any

from .._errors import InvalidArgumentError
from ..text import TextGenerator, TextStream
from .console import as_json, harmless, tell

_OPTIONS = ("max_new_tokens", "temperature", "top_k", "top_p", "repetition_penalty", "seed", "stop")


class _Conversation:
    def __init__(self, arguments: Namespace) -> None:
        self._model = TextGenerator(
            arguments.folder, arguments.devices, arguments.threads, arguments.precision, arguments.cache
        )
        self._options: dict[str, Any] = {name: getattr(arguments, name) for name in _OPTIONS}
        self._as_json = arguments.json
        self._chats = self._model.has_chat_template and not arguments.raw
        if arguments.system is not None and not self._chats:
            raise InvalidArgumentError("--system needs a chat template")
        self._messages = [] if arguments.system is None else [{"role": "system", "content": arguments.system}]
        self._told: set[str] = set()

    def answer(self, prompt: str) -> None:
        if not prompt:
            raise InvalidArgumentError("the prompt is empty")
        asked = [*self._messages, {"role": "user", "content": prompt}]
        model, pieces = self._model, []
        stream = model.chat(asked, **self._options) if self._chats else model.complete(prompt, **self._options)
        try:
            for piece in stream:
                pieces.append(piece)
                if not self._as_json:
                    print(harmless(piece) if sys.stdout.isatty() else piece, end="", flush=True)
        finally:
            # An answer that was interrupted counts as far as it was seen.
            self._messages = [*asked, {"role": "assistant", "content": "".join(pieces)}]
        self._conclude(stream, "".join(pieces))

    def _conclude(self, stream: TextStream, text: str) -> None:
        result = {"text": text, "finish_reason": stream.finish_reason, "device": self._model.generator.device.key}
        print(as_json(**result, **stream.report) if self._as_json else "", flush=True)
        for note in stream.report["notes"]:
            if note not in self._told:
                tell("note", note)
        self._told.update(stream.report["notes"])


def _chat(conversation: _Conversation) -> None:
    """Ctrl-C ends an answer. At the prompt, it or Ctrl-D ends the chat."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  (input() then edits lines)
    while True:
        try:
            if not sys.stdout.isatty():
                print("> ", end="", file=sys.stderr, flush=True)
            prompt = input("> " if sys.stdout.isatty() else "")
        except EOFError:
            return print(file=sys.stderr)
        try:
            if prompt.strip():
                conversation.answer(prompt)
        except KeyboardInterrupt:
            print(file=sys.stderr)
        except InvalidArgumentError as error:
            tell("error", str(error))


def _piped_prompt() -> str:
    try:
        return io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig").read().removesuffix("\n")
    except UnicodeDecodeError:
        raise InvalidArgumentError("standard input is not UTF-8 text") from None


def generate(arguments: Namespace) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    conversation = _Conversation(arguments)
    if arguments.prompt is None and sys.stdin.isatty():
        _chat(conversation)
    else:
        conversation.answer(_piped_prompt() if arguments.prompt is None else arguments.prompt)
