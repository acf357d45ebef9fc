"""Muster's exceptions: one base, and for each code a subclass that is also the builtin that Python code expects."""

from enum import IntEnum
from typing import ClassVar


class ErrorCode(IntEnum):
    """What kind of thing went wrong, numbered as in C and C++."""

    INVALID_ARGUMENT = 1
    INVALID_FILE = 2
    UNSUPPORTED = 3
    IO = 4
    OUT_OF_MEMORY = 5
    DEVICE_UNAVAILABLE = 6
    INTERNAL = 7
    DEVICE_LOST = 8
    DEVICE_ERROR = 9
    INVALID_STATE = 10
    CANCELLED = 11


class Error(Exception):
    """The base of Muster's errors. The message names the op or file, and the offending value."""

    code: ClassVar[ErrorCode]

    def __str__(self) -> str:
        """Names come from files, and tracebacks go to terminals: what could steer one is escaped."""
        text = super().__str__()
        return "".join(char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text)


class InvalidArgumentError(Error, ValueError):
    """A shape, element type, name or value that the call cannot take."""

    code = ErrorCode.INVALID_ARGUMENT


class InvalidFileError(Error, ValueError):
    """A file that is damaged, or is not what it was given as."""

    code = ErrorCode.INVALID_FILE


class UnsupportedError(Error, NotImplementedError):
    """Valid input that Muster does not implement."""

    code = ErrorCode.UNSUPPORTED


class FileAccessError(Error, OSError):
    """The system refused to open, read or write a file."""

    code = ErrorCode.IO


class OutOfMemoryError(Error, MemoryError):
    """The work did not fit. The device is still usable."""

    code = ErrorCode.OUT_OF_MEMORY


class DeviceUnavailableError(Error, RuntimeError):
    """There is no such device, or it cannot be used."""

    code = ErrorCode.DEVICE_UNAVAILABLE


class InternalError(Error, RuntimeError):
    """A fault in Muster itself."""

    code = ErrorCode.INTERNAL


class DeviceLostError(Error, RuntimeError):
    """The device failed, and can do no more work."""

    code = ErrorCode.DEVICE_LOST


class DeviceError(Error, RuntimeError):
    """A driver call failed. The device may still work."""

    code = ErrorCode.DEVICE_ERROR


class InvalidStateError(Error, RuntimeError):
    """The call cannot be made now: after a shutdown, during a capture, or it would deadlock."""

    code = ErrorCode.INVALID_STATE


class CancelledError(Error, RuntimeError):
    """The work was cancelled, or reached its timeout."""

    code = ErrorCode.CANCELLED


BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
