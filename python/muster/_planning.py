"""Where work should go: measured rates, predicted times and batch plans."""

from ._core import best_device, calibrate, fastest_device, plan_batch, predict_seconds, rank_devices

__all__ = ["best_device", "calibrate", "fastest_device", "plan_batch", "predict_seconds", "rank_devices"]
