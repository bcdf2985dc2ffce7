"""What a rows.py file needs to describe its rows."""

from .model import Case, Figures, Program, Row, Side
from .process import BenchError

__all__ = ["BenchError", "Case", "Figures", "Program", "Row", "Side"]
