"""Writes reports and data cards. A report is one HTML file that needs no network or script."""

from .page import write_report

__all__ = ["write_report"]
