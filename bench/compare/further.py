"""The section that times other families of network, to show whether the speed carries over to them."""

from .catalog import FURTHER
from .options import Options
from .speed import compare_speed


def run(options: Options) -> bool:
    return compare_speed("Further networks", [(1, entry) for entry in options.chosen(FURTHER)], options)
