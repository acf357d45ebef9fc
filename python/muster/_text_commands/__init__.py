"""`muster generate` and `muster embed`."""

import argparse
import os
import sys
from typing import NoReturn

from .._errors import Error, ErrorCode, InvalidArgumentError
from .console import tell


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidArgumentError(f"{message}; see '{self.prog} --help'")


def _generate_parser() -> _Parser:
    parser = _Parser(
        "muster generate",
        description="Stream a language model's answer. With no prompt it chats on a terminal, or reads standard input.",
        epilog="What is not given comes from the folder's generation config.",
    )
    parser.add_argument("folder", help="an export of Optimum or ONNX Runtime GenAI, or its decoder's file")
    parser.add_argument("prompt", nargs="?")
    parser.add_argument("--raw", action="store_true", help="continue the prompt as it is, without the chat template")
    parser.add_argument("--system", metavar="TEXT", help="the chat's system message")
    parser.add_argument("--max-new-tokens", type=int, metavar="N")
    parser.add_argument("--temperature", type=float, metavar="T", help="0 takes the likeliest token")
    parser.add_argument("--top-k", type=int, metavar="K")
    parser.add_argument("--top-p", type=float, metavar="P")
    parser.add_argument("--repetition-penalty", type=float, metavar="R")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--stop", action="append", metavar="TEXT", help="end before this; may be repeated")
    return parser


def _embed_parser() -> _Parser:
    parser = _Parser(
        "muster embed",
        description="Turn each line of a text file into a vector.",
        epilog="What is not given comes from sentence-transformers' settings in the folder.",
    )
    parser.add_argument("folder", help="with model.onnx and tokenizer.json, or the model's file in it")
    parser.add_argument("text_file", help="UTF-8, or - for standard input")
    parser.add_argument(
        "-o", "--out", required=True, help="a .npy, .npz or .safetensors file, with a row for each line"
    )
    parser.add_argument("--pool", choices=["cls", "mean"])
    parser.add_argument("--normalize", action=argparse.BooleanOptionalAction, help="scale each vector to length 1")
    parser.add_argument("--max-length", type=int, metavar="N", help="tokens of a line that count")
    return parser


def _dispatch(name: str, words: list[str]) -> None:
    parser = _generate_parser() if name == "generate" else _embed_parser()
    parser.add_argument("--devices", default="auto", metavar="LIST", help="such as cpu or cuda:0 (default: auto)")
    parser.add_argument("--threads", type=int, metavar="N")
    parser.add_argument("--precision", choices=["strict", "standard", "fast"], default="standard")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments = parser.parse_intermixed_args(words)
    # Only now, so that help needs no extra.
    if name == "generate":
        from .generate import generate

        generate(arguments)
    else:
        from .embed import embed

        embed(arguments)


def main(words: list[str]) -> int:
    """Takes the subcommand and its arguments, and gives the exit status."""
    try:
        _dispatch(words[0], words[1:])
        sys.stdout.flush()
    except ModuleNotFoundError as error:
        tell("error", str(error))
        return 2
    except Error as error:
        tell("error", str(error))
        return 2 if error.code <= ErrorCode.IO or error.code == ErrorCode.DEVICE_UNAVAILABLE else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again as it exits
    except OSError as error:
        tell("error", str(error))
        return 1
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    return 0
