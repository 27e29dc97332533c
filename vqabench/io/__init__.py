"""Bytes to records, and safe writes. Nothing here knows a task or a tool."""
