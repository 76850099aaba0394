"""A folder that plans get on PYTHONPATH. Each module but `sitecustomize` needs a name that no project would use."""
