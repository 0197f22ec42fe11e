"""The HTTP service and its workbench (docs/service.md)."""
