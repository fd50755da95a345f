"""One colour for each kind of agent, in every figure."""

from lib.plots import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY

_COLOURS = {
    "random": GREY,
    "rule": ORANGE,
    "forest": GREEN,
    "one step": SKY,
    "one step, exact ties": GREY,
    "two steps": GREEN,
    "memory alone": RED,
    "three steps and memory": PINK,
    "people": "black",
    "selfish": RED,
    "conditional_cooperator": ORANGE,
    "supervised": GREEN,
}


def colour(name: object) -> str:
    """Any other name is taken for the network."""
    return _COLOURS.get(str(name), BLUE)
