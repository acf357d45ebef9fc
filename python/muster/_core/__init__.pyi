# The native module is flat. Its declarations are spread over this folder by topic.

from .devices import *
from .generator import *
from .memory import *
from .model import *
from .planning import *
from .pool import *
from .tensor import *
from .tracing import *

__version__: str

def simd_target() -> str: ...
