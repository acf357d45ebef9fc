from .. import *
from .._errors import *
