"""A node's cores, drawn as the hardware holds them.

`grouping` nests the cores, `layout` fits them to a size, `occupancy` says who holds each, `tiles`
and `captions` turn that into lines, and `widget` adds a cursor.
"""

from widgets.core_map.widget import CoreMap

__all__ = ["CoreMap"]
