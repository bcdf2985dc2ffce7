"""What a rows.py file needs to describe its rows."""

from .model import Case, Command, Figures, Program, Row, Side
from .process import BenchError

__all__ = ["BenchError", "Case", "Command", "Figures", "Program", "Row", "Side"]
