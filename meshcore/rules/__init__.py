"""Every rule of the mesh, once. No await, no clock, no SQL: time and state come in as arguments.

A `check_` function raises a Refusal and changes nothing.
"""
