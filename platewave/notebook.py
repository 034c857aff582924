"""Lets a notebook show our figures, which are made without pyplot and its global state."""

import sys
from functools import partial


def show_figures() -> None:
    ipython = sys.modules.get("IPython")
    if ipython and (shell := ipython.get_ipython()):
        from IPython.core.pylabtools import print_figure

        pictures = shell.display_formatter.formatters["image/png"]
        if "matplotlib.figure.Figure" not in pictures:
            pictures.for_type("matplotlib.figure.Figure", partial(print_figure, fmt="png"))
