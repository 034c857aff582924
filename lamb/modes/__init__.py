"""The guided modes of a layered plate, from exact elasticity."""
