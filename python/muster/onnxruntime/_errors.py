"""ONNX Runtime's exceptions, which like its own have no common base."""

from .._errors import Error, ErrorCode


class Fail(Exception):
    """A run failed, or was terminated."""


class InvalidArgument(Exception):
    """An input or a name does not suit the model."""


class NoSuchFile(Exception):
    """The model or its external data cannot be opened."""


class RuntimeException(Exception):
    """Memory ran out, or Muster has a fault."""


class InvalidProtobuf(Exception):
    """The file is damaged, or is no model."""


class NotImplemented(Exception):
    """The model or a setting needs what Muster lacks."""


class EPFail(Exception):
    """A device failed."""


class InvalidGraph(Exception):
    """Never raised, like the next three; programs name them in order to catch them."""


class NoModel(Exception): ...


class EngineError(Exception): ...


class ModelLoaded(Exception): ...


_STATUS = {
    Fail: "1 : FAIL",
    InvalidArgument: "2 : INVALID_ARGUMENT",
    NoSuchFile: "3 : NO_SUCHFILE",
    RuntimeException: "6 : RUNTIME_EXCEPTION",
    InvalidProtobuf: "7 : INVALID_PROTOBUF",
    NotImplemented: "9 : NOT_IMPLEMENTED",
    EPFail: "11 : EP_FAIL",
}

_KINDS = {
    ErrorCode.INVALID_FILE: InvalidProtobuf,
    ErrorCode.UNSUPPORTED: NotImplemented,
    ErrorCode.IO: NoSuchFile,
    ErrorCode.OUT_OF_MEMORY: RuntimeException,
    ErrorCode.INTERNAL: RuntimeException,
    ErrorCode.DEVICE_UNAVAILABLE: EPFail,
    ErrorCode.DEVICE_LOST: EPFail,
    ErrorCode.DEVICE_ERROR: EPFail,
}


def status(kind: type[Exception], message: str) -> Exception:
    return kind(f"[ONNXRuntimeError] : {_STATUS[kind]} : {message}")


def translated(error: Error) -> Exception:
    if error.code == ErrorCode.CANCELLED:
        return status(Fail, "Exiting due to terminate flag being set to true.")
    is_bad_index = error.code == ErrorCode.INVALID_ARGUMENT and "out of range" in str(error)
    return status(InvalidArgument if is_bad_index else _KINDS.get(error.code, Fail), str(error))
