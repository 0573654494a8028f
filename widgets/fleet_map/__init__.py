"""Every node as a cell, coloured by how full it is, with a plan's changes marked."""

from widgets.fleet_map.widget import FleetMap

__all__ = ["FleetMap"]
