"""The mesh inside a program, on trio or asyncio."""

from .links import NodeLink
from .mesh import Mesh, open_mesh

__all__ = ["Mesh", "NodeLink", "open_mesh"]
