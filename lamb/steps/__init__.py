"""Thick steps in the section, which plate theory alone scatters wrongly from."""
