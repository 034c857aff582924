"""Training sets from studies: the recipe, and the run that writes a folder of parts."""

from learn.generation.recipe import Distribution, Recipe
from learn.generation.run import generate_parts

__all__ = ["Distribution", "Recipe", "generate_parts"]
