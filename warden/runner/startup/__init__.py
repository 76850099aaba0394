"""A folder that plans get on PYTHONPATH. It must hold no Python module but `sitecustomize`."""
