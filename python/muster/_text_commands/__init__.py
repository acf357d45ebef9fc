"""`muster generate` and `muster embed`."""

import argparse
import functools
import os
import sys
from typing import NoReturn

from .._errors import Error, ErrorCode, InvalidArgumentError
from .console import tell


class _Parser(argparse.ArgumentParser):
    def __init__(self, name: str, description: str, example: str) -> None:
        formatter = functools.partial(argparse.RawDescriptionHelpFormatter, max_help_position=32, width=120)
        super().__init__(f"muster {name}", None, description, f"Example:\n  {example}", formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        raise InvalidArgumentError(f"{message}; see '{self.prog} --help'")


def _generate_parser() -> _Parser:
    parser = _Parser(
        "generate",
        "Stream a language model's answer. What is not given comes from the folder's generation config.",
        'muster generate smollm "Why is the sky blue?"',
    )
    add = parser.add_argument
    add("folder", help="An export of Optimum or ONNX Runtime GenAI, or its decoder's file")
    add("prompt", nargs="?", help="Without one it chats on a terminal, or reads standard input")
    add("--raw", action="store_true", help="Continue the prompt as it is, without the chat template")
    add("--system", metavar="TEXT", help="The chat's system message")
    add("--max-new-tokens", type=int, metavar="N", help="The longest answer")
    add("--temperature", type=float, metavar="T", help="Sample at this temperature; 0 takes the likeliest token")
    add("--top-k", type=int, metavar="K", help="Sample among the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="Sample among the likeliest tokens that add up to P")
    add("--repetition-penalty", type=float, metavar="R", help="Above 1, make tokens that have come less likely")
    add("--seed", type=int, metavar="N", help="Repeat a sample")
    add("--stop", action="append", metavar="TEXT", help="End before this text; may be repeated")
    return parser


def _embed_parser() -> _Parser:
    parser = _Parser(
        "embed",
        "Turn each line of a file into a vector. What is not given comes from sentence-transformers' settings.",
        "muster embed minilm sentences.txt -o vectors.npy",
    )
    add = parser.add_argument
    add("folder", help="With model.onnx and tokenizer.json, or the model's file in it")
    add("text_file", help="UTF-8, or - for standard input")
    add("-o", "--out", required=True, help="A .npy, .npz, .safetensors, .csv or .jsonl file, with a row for each line")
    add("--pool", choices=["cls", "mean"], help="Take the first token's vector, or the mean of all")
    add("--normalize", action=argparse.BooleanOptionalAction, help="Scale each vector to length 1")
    add("--max-length", type=int, metavar="N", help="Truncate lines to so many tokens")
    return parser


def _dispatch(name: str, words: list[str]) -> None:
    parser = _generate_parser() if name == "generate" else _embed_parser()
    parser.add_argument(
        "--devices", default="auto", metavar="LIST", help="Device keys, such as cpu or cuda:0 (default: auto)"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="The most that a run may use")
    parser.add_argument(
        "--precision", default="standard", metavar="LEVEL", help="One of strict, standard (the default) and fast"
    )
    parser.add_argument(
        "--cache", metavar="FOLDER", help="Keep the CPU's packed weights there, for later runs to share"
    )
    parser.add_argument("--json", action="store_true", help="Print the result as JSON")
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
