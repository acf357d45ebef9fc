"""A folder's chat template, with the names that transformers gives it. It comes with a download, so it is sandboxed."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .._errors import InvalidArgumentError, InvalidFileError
from ._folder import read_json, read_text


class _GenerationBlock(Extension):
    """It marks the assistant's text for training, and means nothing here."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[jinja2.nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes for HTML, and sorts the keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


class ChatTemplate:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        settings = {**read_json(folder / "special_tokens_map.json"), **read_json(folder / "tokenizer_config.json")}
        self._special_tokens = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        file = folder / "chat_template.jinja"
        source = read_text(file) if file.exists() else settings.get("chat_template")
        if isinstance(source, list):
            source = {each.get("name"): each.get("template") for each in source if isinstance(each, dict)}.get(
                "default"
            )
        self._source = source or read_json(folder / "chat_template.json").get("chat_template")

    @property
    def exists(self) -> bool:
        return isinstance(self._source, str)

    def render(self, messages: Sequence[Mapping[str, Any]]) -> str:
        """The conversation, and the start of the assistant's next turn."""
        if not self.exists:
            raise InvalidArgumentError(f"'{self._folder}' has no chat template, so it can only complete text")
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _GenerationBlock]
        )
        environment.filters["tojson"] = _to_json
        environment.globals.update(raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form))
        try:
            template = environment.from_string(self._source)
        except jinja2.TemplateSyntaxError as error:
            raise InvalidFileError(f"line {error.lineno} of the chat template in '{self._folder}': {error}") from None
        try:
            return template.render(
                self._special_tokens, messages=messages, add_generation_prompt=True, tools=None, documents=None
            )
        except Exception as error:  # a template is a program, and can fail in any way
            raise InvalidArgumentError(f"the chat template in '{self._folder}' failed: {error}") from None
