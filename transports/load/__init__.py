"""A bounded, open-loop load generator whose every call is checked against the mesh's promises."""

from .generator import Plan, run_load
from .plot import plot
from .report import Report

__all__ = ["Plan", "Report", "plot", "run_load"]
